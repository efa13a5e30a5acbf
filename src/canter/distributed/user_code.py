"""The user's own code, on its way to a machine that doesn't share the caller's disk."""

import importlib.metadata
import os
import site
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple, Self

import canter
from canter.envs.inherit import inherit, module_files, parent_state
from canter.envs.naming import mirrored
from canter.errors import InputError


class UserCode(NamedTuple):
    version: str
    sources: dict[str, bytes]
    """By path, each Python file that is loaded and isn't part of an installation."""
    folders: list[str]
    """Where the caller looks for modules, apart from installations."""
    working_folder: str
    parent: bytes

    @classmethod
    def pack(cls) -> Self:
        packages = *site.getsitepackages(), site.getusersitepackages()
        own = str(Path(canter.__file__).parent) + os.sep
        installed = sysconfig.get_path("stdlib"), *packages, own
        files = {file for name, file in module_files().items() if name != "__main__"}
        paths = (Path(x).absolute() for x in files if not x.startswith(installed))
        sources = {str(x): x.read_bytes() for x in paths if x.suffix == ".py" and x.is_file()}
        folders = [str(Path(x).absolute()) for x in sys.path if not str(x).startswith(installed)]
        version = importlib.metadata.version("canter")
        return cls(version, sources, folders, str(Path.cwd()), parent_state())

    def unpack(self) -> None:
        """Write the files into this process's mirror, and work there as the caller would."""
        if (found := importlib.metadata.version("canter")) != self.version:
            raise InputError(
                f"A node of the cluster has Canter {found}, and this machine {self.version}. "
                "Install the same version everywhere."
            )
        for path, source in self.sources.items():
            mirrored(path).parent.mkdir(parents=True, exist_ok=True)
            mirrored(path).write_bytes(source)
        mirrored(self.working_folder).mkdir(parents=True, exist_ok=True)
        os.chdir(mirrored(self.working_folder))
        folders = [str(mirrored(x)) for x in self.folders]
        # The script's folder leads, as for the caller. The rest hide no package that is whole here.
        sys.path[:] = dict.fromkeys([*folders[:1], *sys.path, *folders[1:]])
        importlib.invalidate_caches()
        inherit(self.parent)

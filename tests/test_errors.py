import importlib.metadata
import json
import shlex
import sys
from pathlib import Path

import pytest

from canter.errors import install_command

PIP, UV = (
    [sys.executable, "-m", "pip", "install"],
    ["uv", "pip", "install", "--python", sys.executable],
)
GIT = {"url": "file:///clone", "vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("installer", "origin", "words"),
    [
        ("pip", {"url": "HERE/my%20clone", "dir_info": {}}, [*PIP, "HERE/my clone[play]"]),
        (
            "uv",
            {"url": "HERE/my%20clone", "dir_info": {"editable": True}},
            [*UV, "-e", "HERE/my clone[play]"],
        ),
        ("uv", GIT, [*UV, "canter[play] @ git+file:///clone@abc"]),
        ("pip", {"url": "HERE/deleted.whl", "archive_info": {}}, [*PIP, "canter[play]==7.0"]),
        ("pip", None, [*PIP, "canter[play]==7.0"]),
    ],
    ids=["clone", "editable", "git", "deleted wheel", "index"],
)
def test_an_extra_is_installed_the_way_that_canter_was(monkeypatch, installer, origin, words):
    record, here = Path("canter-7.0.dist-info"), Path.cwd()
    record.mkdir(), Path("my clone").mkdir()
    (record / "METADATA").write_text("Name: canter\nVersion: 7.0\n")
    (record / "INSTALLER").write_text(installer + "\n")
    if origin:
        (record / "direct_url.json").write_text(json.dumps(origin).replace("HERE", here.as_uri()))
    monkeypatch.setattr(
        importlib.metadata, "distribution", lambda _: importlib.metadata.Distribution.at(record)
    )
    assert shlex.split(install_command("play")) == [x.replace("HERE", str(here)) for x in words]

import subprocess
import sys

import pytest

import canter


@pytest.mark.parametrize(
    "arguments",
    [["-c", "import canter"], ["-m", "canter", "--help"], ["-m", "canter", "train", "--help"]],
    ids=" ".join,
)
def test_jax_is_not_imported_until_it_is_needed(arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "canter" in imported
    assert not imported & {"jax", "jaxlib", "equinox", "optax"}


def test_every_public_name_loads():
    names = dir(canter)
    assert {"train", "resume", "load", "evaluate", "make_envs", "PPO"} <= set(names)
    assert [getattr(canter, name).__name__ for name in names] == names


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'trian'"):
        _ = canter.trian

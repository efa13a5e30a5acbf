"""Every test runs in a folder of its own, and shares one compilation cache inside the checkout."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
os.environ.setdefault("CANTER_CACHE_DIR", str(ROOT / ".pytest_cache" / "canter"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Processes that a test starts can import the sample environments too.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


@pytest.fixture
def spare_copies():
    """Keep the checks that `_no_spare_copies` leaves out."""


@pytest.fixture(autouse=True)
def _no_spare_copies(request, monkeypatch):
    """These checks hash each of the user's modules, and here every test module is one."""
    if "spare_copies" not in request.fixturenames:
        monkeypatch.setattr("canter.envs.layout.require_separate", lambda *_: None)
        monkeypatch.setattr("canter.envs.sameness.modules_behind", lambda _: ())

"""Episodes recorded from the original hybrid environments, where they are at hand."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[3] / "shared" / "traces"


def episodes(name):
    if not FOLDER.is_dir():
        pytest.skip("the recorded traces are not beside this repository")
    found = [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]
    assert found
    return found

"""Every command, spec and program in the manual runs, for a few steps."""

import re
import runpy
import shlex
import subprocess
import sys

import pytest

import canter
from canter import api
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FEW_STEPS = 256


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for kind, text in found if kind == language]


def each(language, wanted):
    return [
        pytest.param(text, id=f"{page.stem}-{i}")
        for page in PAGES
        for i, text in enumerate(blocks(page, language))
        if wanted(text)
    ]


@pytest.fixture
def briefly(monkeypatch):
    def train(*args, train=api.train, **settings):
        brief = {"steps": FEW_STEPS, "num_envs": 4, "evaluation": {"episodes": 2}, "workers": 0}
        return train(*args, **settings | brief)

    monkeypatch.setattr(api, "train", train)


@pytest.mark.slow
@pytest.mark.parametrize("text", each("python", lambda text: "import canter" in text))
def test_a_documented_program_runs(text, briefly, tmp_path):
    (tmp_path / "example.py").write_text(text)
    assert runpy.run_path("example.py", run_name="__main__")["canter"] is canter


@pytest.mark.slow
@pytest.mark.parametrize("text", each("yaml", lambda text: text.startswith("env:")))
def test_a_documented_spec_trains(text, briefly, tmp_path):
    (tmp_path / "spec.yaml").write_text(text)
    assert canter.train("spec.yaml").result.env_steps >= FEW_STEPS


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", each("", lambda text: re.search(r"(^|uv run )canter ", text, re.M))
)
def test_a_documented_command_runs(text):
    for command in re.findall(r"(?:^|uv run )canter ([^#\n]*)", text, re.MULTILINE):
        words = shlex.split(command)
        if words[0] in ("train", "resume"):
            words += ["--steps", str(FEW_STEPS), "--set", "evaluation.episodes=2"]
        done = subprocess.run([sys.executable, "-m", "canter", *words], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def test_the_reference_of_settings_is_current():
    generate = runpy.run_path(str(ROOT / "docs" / "generate.py"))
    assert all(path.read_text() == text for path, text in generate["pages"]().items())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_their_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text(errors="replace")
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]
        assert not heading or heading in anchors

"""The manual is true: its examples run, and what is generated is current."""

import ast
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib

import jsonschema
import pytest
import typer

import canter
from canter import api
from canter.algorithms.names import ALGORITHMS, PRESETS
from canter.cli import app
from canter.request import Request
from canter.training.spec_file import to_values
from canter.training.yaml_text import parse_yaml
from canter.transforms.names import TRANSFORMS
from tests.conftest import ROOT

DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]
SPECS = sorted([*ROOT.glob("specs/**/*.yaml"), *ROOT.glob("examples/**/*.yaml")])
FEW_STEPS = 256


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for kind, text in found if kind in languages]


def each(language, wanted=bool):
    return [
        pytest.param(text, id=f"{page.stem}-{i}")
        for page in PAGES
        for i, text in enumerate(blocks(page, language))
        if wanted(text)
    ]


def commands(text):
    return [shlex.split(x) for x in re.findall(r"(?:^|uv run )canter ([^#\n]*)", text, re.M)]


@pytest.fixture
def briefly(monkeypatch):
    def train(*args, train=api.train, **settings):
        brief = {"steps": FEW_STEPS, "num_envs": 4, "evaluation": {"episodes": 2}, "workers": 0}
        return train(*args, **settings | brief)

    monkeypatch.setattr(api, "train", train)


@pytest.mark.slow
@pytest.mark.parametrize("text", each("python"))
def test_a_documented_program_runs(text, briefly, tmp_path):
    (tmp_path / "example.py").write_text(text)
    runpy.run_path("example.py", run_name="__main__")


@pytest.mark.slow
@pytest.mark.parametrize("text", each("yaml", lambda text: text.startswith("env:")))
def test_a_documented_spec_trains(text, briefly, tmp_path):
    (tmp_path / "spec.yaml").write_text(text)
    assert canter.train("spec.yaml").result.env_steps >= FEW_STEPS


@pytest.mark.slow
@pytest.mark.parametrize("text", each("", commands))
def test_a_documented_command_runs(text):
    for words in commands(text):
        if words[0] in ("train", "resume"):
            words += ["--steps", str(FEW_STEPS), "--set", "evaluation.episodes=2"]
        done = subprocess.run([sys.executable, "-m", "canter", *words], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_is_not_run_still_parses_and_names_what_exists(page):
    text, group = page.read_text(), typer.main.get_command(app)
    for code in blocks(page, "py"):
        ast.parse(code)
    for name, *words in commands("".join(blocks(page, "sh"))):
        group.commands[name].make_context(name, words)
    assert set(re.findall(r"`canter (\w+)", text)) <= group.commands.keys()
    assert set(re.findall(r"\bcanter\.(\w+)", text)) <= {*dir(canter), "parts"}
    files = re.findall(r"\b(?:benchmarks|examples|specs|tests)/[\w/-]+\.(?:py|yaml|md)", text)
    assert [name for name in files if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_their_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text(errors="replace")
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]
        assert not heading or heading in anchors


def test_the_readme_and_the_site_list_every_page():
    names = {page.name for page in DOCS.glob("*.md")}
    sections = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    assert {name for section in sections for own in section.values() for name in own} == names
    assert set(re.findall(r"docs/([\w-]+\.md)", (ROOT / "README.md").read_text())) == names


def test_what_is_generated_is_current(monkeypatch):
    monkeypatch.syspath_prepend(DOCS)
    files = runpy.run_path(str(DOCS / "generate.py"))["files"]()
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "Run `python docs/generate.py`, and commit what it writes."


def test_each_metric_of_each_algorithm_is_explained_on_a_page():
    text = "".join(page.read_text() for page in PAGES)
    assert [x for cls in ALGORITHMS.values() for x in cls.METRICS if f"`{x}`" not in text] == []


@pytest.mark.slow
def test_the_site_loads_nothing_from_another_host(tmp_path):
    shutil.copytree(DOCS, "docs")
    shutil.copy(ROOT / "zensical.toml", tmp_path)
    subprocess.run([sys.executable, "-m", "zensical", "build"], check=True, capture_output=True)
    pages = list(tmp_path.glob("site/**/*.html"))
    assert len(pages) > len(list(DOCS.glob("*.md")))
    elsewhere = re.compile(r"""<(?!a\b)[^>]*\b(?:src|href)=["']?(?:https?:)?//[^>]*>""")
    assert [tag for page in pages for tag in elsewhere.findall(page.read_text())] == []


@pytest.fixture(scope="module")
def schema():
    values = json.loads((DOCS / "spec.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(values)
    return jsonschema.Draft202012Validator(values)


@pytest.mark.parametrize("file", SPECS, ids=lambda file: file.stem)
def test_the_schema_accepts_a_shipped_spec(file, schema):
    schema.validate(parse_yaml(file.read_bytes(), file.name))


@pytest.mark.parametrize("text", each("yaml"))
def test_the_schema_accepts_a_documented_spec(text, schema):
    schema.validate({"env": "CartPole-v1"} | parse_yaml(text, "the manual"))


@pytest.mark.parametrize("name", [*ALGORITHMS, *PRESETS])
def test_the_schema_accepts_every_key_that_a_run_stores(name, schema):
    bare = [x for x, cls in TRANSFORMS.items() if "required" not in cls.model_json_schema()]
    spec = Request.of({"env": "CartPole-v1", "algorithm": name, "transforms": bare}, {}).spec
    schema.validate(to_values(spec))


@pytest.mark.parametrize(
    "text",
    [
        "{steps: 10}",
        "{env: X, stpes: 10}",
        "{env: X, steps: 1.5}",
        "{env: {id: X, num_envs: 0}}",
        "{env: X, algorithm: ppp}",
        "{env: X, algorithm: {tau: 0.1}}",
        "{env: X, algorithm: {name: rainbow, clip: 0.1}}",
        "{env: X, algorithm: {name: sac, gamma: 2}}",
        "{env: X, algorithm: {network: {memory: rnn}}}",
        "{env: X, transforms: [{name: resize, height: 8}]}",
        "{env: X, transforms: [{name: frame_stack, bins: 8}]}",
    ],
)
def test_the_schema_refuses_what_canter_does(text, schema):
    values = parse_yaml(text, "a test")
    assert not schema.is_valid(values)
    with pytest.raises(canter.InputError):
        Request.of(values, {})

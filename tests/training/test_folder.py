import json
import math
from functools import partial
from pathlib import Path

import pytest

import canter
from canter.lab import scheduler
from canter.lab.pool import InlinePool
from canter.training.folder import RunFolder
from canter.training.spec_file import to_yaml
from tests.training.runs import (
    command,
    contents,
    held,
    release,
    rows,
    simulator,
    small,
    train,
    write,
)
from tests.training.simulators import Paying


def test_a_folder_holds_the_spec_metrics_checkpoints_versions_and_result():
    train(small(steps=32), "a/b")
    assert {path.relative_to("a/b").as_posix() for path in contents("a/b")} - {".lock"} == {
        "spec.yaml",
        "metrics.jsonl",
        "checkpoints/best.safetensors",
        "checkpoints/last.safetensors",
        "versions.json",
        "result.json",
    }
    assert {"python", "canter", "jax"} <= json.loads(Path("a/b/versions.json").read_text()).keys()


def test_unnamed_runs_get_folders_of_their_own_and_resume_takes_the_latest():
    spec = small(Paying, steps=32, seed=3)
    paths = [train(spec, None, resume=resume).path for resume in (False, False, True)]
    assert paths == [Path(f"runs/Paying-ppo-seed3{suffix}") for suffix in ("", "-2", "-2")]


def test_unnamed_runs_that_start_together_get_folders_of_their_own():
    others = []

    def make():
        # Another run begins while this one is still building its environments.
        if not others:
            others.append(None)
            others.append(train(small(make, steps=32), None))
        return Paying()

    run = train(small(make, steps=32), None)
    assert {run.path.name, others[1].path.name} == {"make-ppo-seed0", "make-ppo-seed0-2"}


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("canter/Moving-v0", "canter-Moving-v0"),
        ("../../etc", "etc"),
        ("\x1b[31m<lambda> $(x)\n", "31m-lambda-x"),
        ("迷路-v0", "迷路-v0"),
    ],
)
def test_a_title_becomes_one_plain_folder_name(title, name):
    assert RunFolder.named(title, latest=False).given == Path("runs", name)


@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_with_other_files_is_left_alone(resume):
    Path("run").mkdir()
    Path("run/thesis.tex").write_text("mine")
    with pytest.raises(canter.InputError, match="run exists and isn't empty"):
        train(small(), resume=resume)
    assert contents("run") == {Path("run/thesis.tex"): b"mine"}


def test_a_users_own_spec_file_is_never_written_over():
    Path("project").mkdir()
    Path("project/spec.yaml").write_text(f"# Tuned by hand.\n{json.dumps(small())}")
    Path("project/checkpoints").mkdir()
    before = contents("project")
    with pytest.raises(canter.InputError):
        canter.resume("project")
    assert contents("project") == before


def test_two_runs_cannot_write_one_folder():
    spec = write(small(simulator("Cued", what="wait")))
    with held("train", spec, "--out", "run") as first:
        before = contents("run")
        second = command("train", spec, "--out", "run", "--resume")
        assert contents("run") == before
        release(first)
    assert (second.returncode, second.stderr) == (2, "Error: Another process is training in run.\n")
    assert first.returncode == 0
    assert [row["env_steps"] for row in rows()] == [32, 64, 96, 128]


def test_a_trial_inside_a_running_search_cannot_be_written_by_another():
    search = RunFolder("search")
    with search.locked():
        Path("search/candidate-0").mkdir()
        Path("search/search.json").touch()
        Path("search/candidate-0/trial.json").touch()
        with (
            pytest.raises(canter.InputError, match=r"Another process is training in .*search"),
            search.inside("candidate-0").locked(),
        ):
            pass


@pytest.mark.parametrize(
    "begin", [partial(canter.train, seeds=2), canter.search], ids=["trial", "search"]
)
def test_a_trial_or_a_search_keeps_out_of_a_folder_that_another_has_locked(begin, monkeypatch):
    monkeypatch.setattr(scheduler, "ProcessPool", lambda most: InlinePool())
    with RunFolder("run").locked():
        with pytest.raises(canter.InputError, match="Another process is training in run"):
            begin(small(Paying), out="run", progress=False)
        assert list(contents("run")) == [Path("run/.lock")]


def test_a_spec_that_a_kill_left_alone_frees_its_folder_and_a_users_does_not():
    folder = RunFolder(".")
    Path("spec.yaml").write_bytes(to_yaml({"env": {"id": "A"}, "algorithm": {}}))
    assert folder.is_occupied()
    Path(".lock").touch()
    assert not folder.is_occupied()
    Path("spec.yaml").write_text("env: A")
    assert folder.is_occupied()


def test_an_environment_that_changes_the_working_folder_does_not_move_the_run(
    tmp_path, monkeypatch
):
    Path("elsewhere").mkdir()
    run = train(small(lambda: monkeypatch.chdir(tmp_path / "elsewhere") or Paying(), steps=32))
    assert (tmp_path / "run/result.json").is_file()
    assert list(Path().iterdir()) == []
    assert Path(run).absolute() == tmp_path / "run"


def test_metrics_that_are_not_finite_are_written_as_null():
    RunFolder(".").log({"a": math.nan, "b": -math.inf, "c": 1})
    assert Path("metrics.jsonl").read_text() == '{"a": null, "b": null, "c": 1}\n'


def test_what_is_no_path_is_refused_as_a_run():
    with pytest.raises(canter.InputError, match="Give a run, or the path of a folder, not None"):
        RunFolder(None)

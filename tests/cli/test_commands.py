import importlib.metadata
import json
import re
import shutil
from pathlib import Path

import pytest

from canter.algorithms.names import ALGORITHMS
from canter.tasks.ids import ALL_TASKS
from canter.training.spec_file import read_spec
from tests.training.runs import SIMULATORS, command, contents, simulator, small, train, write

PAYING = small(simulator("Paying", pay=2.5))


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory):
    return train(PAYING, tmp_path_factory.mktemp("finished"))


@pytest.fixture
def finished(finished_once):
    shutil.copytree(finished_once.path, "run")


def table(output):
    return dict(re.findall(r"^(\S.*?)  +(.*)$", output, re.MULTILINE))


def test_train_shows_progress_on_stderr_and_a_table_on_stdout():
    done = command("train", write(PAYING))
    assert done.returncode == 0
    shown = table(done.stdout)
    assert re.fullmatch(r"\d+\.\d s", shown.pop("Time"))
    assert shown == {
        "Mean return": "10",
        "Deviation": "0",
        "Minimum": "10",
        "Maximum": "10",
        "Episodes": "4",
        "Steps": "128",
        "Stopped because": "its steps were done",
        "Policy": "runs/Paying-ppo-seed0 (from step 128)",
    }
    first, *_, last = done.stderr.splitlines()
    assert first.endswith("(4 copies, in process) until 128 steps, in runs/Paying-ppo-seed0")
    assert last.startswith("100%  128 steps")
    assert not {"\x1b", "\r"} & set(done.stdout + done.stderr)


def test_options_override_the_spec(canter):
    options = "--algo ppo --steps 1e2 --seconds 900 --stop-at -3 --seed 7 --workers 0 --out run"
    changes = "--set algorithm.learning_rate=1e-3 --set env.kwargs.pay=-1"
    done = canter("train", write(PAYING | {"workers": 2}), *options.split(), *changes.split())
    assert done.returncode == 0, done.stderr
    spec = read_spec(Path("run/spec.yaml"))
    limits = {key: spec[key] for key in ("steps", "seconds", "stop_at", "seed", "workers")}
    assert limits == {"steps": 100, "seconds": 900, "stop_at": -3, "seed": 7, "workers": 0}
    assert (spec["algorithm"]["learning_rate"], spec["algorithm"]["epochs"]) == (0.001, 2)
    assert table(done.stdout)["Mean return"] == "-4"


def test_setting_a_nested_argument_keeps_its_neighbours(canter):
    spec = write(small(simulator("Described", setting={"a": 1, "b": 2}), steps=32))
    canter("train", spec, "--out", "run", "--set", "env.kwargs.setting.a=3")
    assert read_spec(Path("run/spec.yaml"))["env"]["kwargs"] == {"setting": {"a": 3, "b": 2}}


@pytest.mark.parametrize(
    ("option", "stopped_by"), [(["--seconds", 0.2], "time"), (["--stop-at", 10], "stop_at")]
)
def test_other_limits_end_a_run_with_status_0(canter, option, stopped_by):
    spec = write(PAYING | {"steps": 10**9})
    done = canter("train", spec, *option, "--json")
    assert (done.returncode, json.loads(done.stdout)["stopped_by"]) == (0, stopped_by)


def test_json_is_alone_on_stdout_even_when_the_environment_prints():
    spec = write(small(simulator("Talkative"), workers=1))
    trained = command("train", spec, "--out", "run", "--json")
    stored = json.loads(Path("run/result.json").read_text())
    assert json.loads(trained.stdout) == stored | {"path": "run"}
    played = command("eval", "run", "--episodes", 2, "--json")
    assert json.loads(played.stdout)["returns"] == [4.0, 4.0]
    for done in (trained, played):
        assert all(word in done.stderr for word in ("built", "stepped", "closed"))


def test_a_run_of_a_users_file_resumes_from_another_folder(canter, monkeypatch):
    Path("mine.py").write_text(f"from {SIMULATORS} import Paying\nclass Mine(Paying): pass\n")
    assert canter("train", write(small("mine.py:Mine", steps=32)), "--out", "run").returncode == 0
    monkeypatch.chdir("run")
    done = command("resume", ".", "--steps", 64, "--set", "algorithm.clip=0.125", "--json")
    assert json.loads(done.stdout)["env_steps"] == 64
    assert read_spec(Path("spec.yaml"))["algorithm"]["clip"] == 0.125


def test_eval_plays_the_runs_environment(canter, finished):
    done = canter("eval", "run", "--episodes", 3)
    assert (done.returncode, done.stderr) == (0, "")
    shown = table(done.stdout)
    assert (shown["Mean return"], shown["Episodes"]) == ("10", "3")


def test_eval_plays_another_environment_without_the_runs_arguments(canter, finished):
    done = canter("eval", "run", "--env", f"{SIMULATORS}:Costly", "--json")
    assert json.loads(done.stdout)["returns"] == [-4.0] * 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train spec.json --out run", "run holds a run already. Continue it with --resume"),
        ("train spec.json --out run --resume --seed 1", "another run, which differs in seed."),
        ("resume run --set seed=1", "A run can't change seed once begun."),
        ("resume run --set algorithm.gama=1", "Did you mean 'gamma'?"),
        ("eval run --env CartPole-v1", "The evaluation environment has the observation_space"),
        ("eval run --env CartPol-v1", "Did you mean 'CartPole-v1'?"),
        ("eval run --set episodes=3", "'episodes' is not a setting of EnvSpec"),
        ("eval run --episodes 0", "episodes: Input should be greater than or equal to 1, not 0."),
    ],
)
def test_a_refused_command_leaves_the_run_as_it_was(canter, finished, arguments, message):
    write(PAYING)
    before = contents(".")
    done = canter(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert contents(".") == before


def test_list_names_the_algorithms_and_tasks(canter):
    listed = json.loads(canter("list", "--json").stdout)
    assert (listed["algorithms"], listed["tasks"]) == (list(ALGORITHMS), list(ALL_TASKS))
    done = canter("list")
    assert done.returncode == 0
    assert {*(f"{name}:" for name in ALGORITHMS), *ALL_TASKS} <= set(done.stdout.split())


def test_version_and_help_are_whole(canter):
    assert canter("--version").stdout == f"canter {importlib.metadata.version('canter')}\n"
    commands = canter("-h").stdout.partition("Commands:")[2]
    assert "train" in commands
    assert "..." not in commands


@pytest.mark.parametrize("key", ["env.kwargs.pay", "kwargs.pay"])
def test_eval_changes_the_environment(canter, finished, key):
    done = canter("eval", "run", "--episodes", 1, "--set", f"{key}=1", "--json")
    assert json.loads(done.stdout)["returns"] == [4.0]


def test_eval_can_sample(canter, finished):
    done = canter("eval", "run", "--episodes", 1, "--sample", "--json")
    assert json.loads(done.stdout)["deterministic"] is False


def test_check_reads_a_spec_and_its_changes(canter):
    shown = table(canter("check", write(PAYING), "--set", "env.kwargs.pay=2").stdout)
    assert (shown["Random return"][:2], shown["Problems"]) == ("8 ", "none found")

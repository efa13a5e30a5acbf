import importlib.util
from pathlib import Path

import pytest

from tests.training.runs import SIMULATORS, simulator, small, write

LOUD = "\x1b[2J[red]x[/nothing]"
AS_TEXT = "\\x1b[2J[red]x[/nothing]"


def assert_refused(done, message):
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: ")
    assert done.stderr.count("\n") == 1
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train CartPol-v1", "There is no environment 'CartPol-v1'. Did you mean 'CartPole-v1'?"),
        ("train canter/Movin-v0", "Did you mean 'canter/Moving-v0'?"),
        ("train missing.py:Maze", "There is no file"),
        ("train missing.module:Maze", "There is no module 'missing.module'."),
        (f"train {SIMULATORS}:Payng", "Did you mean 'Paying'?"),
        ("train missing.yaml", "Can't read the spec missing.yaml: No such file"),
        ("train CartPole-v1 --algo pop", "Did you mean 'ppo'?"),
        ("train CartPole-v1 --set algorithm.gama=0.9", "Did you mean 'gamma'?"),
        ("train CartPole-v1 --set algorithm.gamma=2", "algorithm.gamma: Input should be less"),
        ("train CartPole-v1 --set gamma", "--set takes KEY=VALUE"),
        ("train CartPole-v1 --set out=x", "'out' isn't one"),
        ("train CartPole-v1 --set env.kwargs.render_mod=a", "Did you mean 'render_mode'?"),
        ("train canter/CartPole-v1 --set env.kwargs.speed=1", "speed"),
        ("train CartPole-v1 --set evaluation.env=Pendulum-v1", "but the policy's is Box"),
        ("train CartPole-v1 --steps many", "steps: Input should be a valid integer"),
        ("train CartPole-v1 --steps 0 --json", "steps: Input should be greater"),
        ("train CartPole-v1 --seconds -1", "seconds: Input should be greater than 0"),
        ("train CartPole-v1 --stop-at nan", "stop_at: Input should be a finite number"),
        ("train CartPole-v1 --seed -1", "seed: Input should be greater"),
        ("train CartPole-v1 --workers -1", "workers: Input should be greater"),
        ("resume nowhere", "nowhere isn't a run's folder"),
        ("eval nowhere", "nowhere isn't a run's folder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_folder(canter, arguments, message):
    assert_refused(canter(*arguments.split()), message)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("FourValues", "`step` doesn't return five values"),
        ("NoSeed", "`reset` lacks `seed` or `options`"),
    ],
)
def test_the_old_gym_interface_gets_its_cause_and_cure_and_leaves_no_folder(canter, name, cause):
    done = canter("train", f"{SIMULATORS}:{name}", "--out", "run")
    assert done.returncode == 2
    assert f"old `gym` interface: its {cause}. Port it to Gymnasium" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("env", "module", "extra"),
    [
        ("LunarLander-v3", "Box2D", "box2d"),
        ("Hopper-v5", "mujoco", "mujoco"),
        ("ALE/Unregistered-v5", "ale_py", "atari"),
    ],
)
def test_a_missing_extra_gets_the_command_that_installs_it(canter, monkeypatch, env, module, extra):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if name == module else find(name, *rest),
    )
    assert_refused(canter("train", env), f"needs the {extra} extra")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (".", "exists and isn't empty"),
        ("spec.json", "exists and isn't empty"),
        ("spec.json/run", "Can't write to spec.json/run: Not a directory."),
    ],
)
def test_an_output_folder_that_cannot_be_used_is_refused(canter, out, message):
    assert_refused(canter("train", write(small()), "--out", out), message)
    assert list(Path().iterdir()) == [Path("spec.json")]


def test_an_unknown_option_is_bad_input(canter):
    done = canter("train", "CartPole-v1", "--step", 5)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--steps" in done.stderr


def test_an_exception_in_a_users_file_is_shown_with_its_traceback(canter):
    Path("broken.py").write_text("import a_missing_library\n")
    done = canter("train", "broken.py:Maze")
    assert (done.returncode, done.stdout) == (1, "")
    assert 'broken.py", line 1' in done.stderr
    assert done.stderr.endswith("ModuleNotFoundError: No module named 'a_missing_library'\n")
    assert not Path("runs").exists()


def test_ctrl_c_before_training_is_silent(canter):
    Path("slow.py").write_text("raise KeyboardInterrupt\n")
    done = canter("train", "slow.py:Maze")
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_a_users_text_stays_text_in_errors(canter):
    raised = canter("train", write(small(simulator("Shouting", message=LOUD))))
    assert (raised.returncode, f"RuntimeError: {AS_TEXT}" in raised.stderr) == (1, True)
    assert_refused(canter("eval", LOUD), AS_TEXT)


def test_a_users_text_stays_text_in_progress_and_the_table(canter):
    spec = write(small(steps=32, evaluation={"metric": LOUD}))
    done = canter("train", spec, "--out", LOUD)
    assert f"in {AS_TEXT}\n" in done.stderr
    assert f"{AS_TEXT} (from step 32)" in done.stdout
    assert f"Mean of {AS_TEXT}" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr

import importlib.util
import sys

import gymnasium
import pytest

from canter.envs.naming import load_name, name_of
from canter.envs.source import resolve
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from tests.envs.samples import Counter, Port, make, play_solo

FILE = """
from tests.envs.samples import Counter
from beside import LENGTH

class Mine(Counter):
    def __init__(self):
        super().__init__(LENGTH)
        print("a worker may print")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(FILE)
    (tmp_path / "beside.py").write_text("LENGTH = 2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path.resolve()
    for name in ("mine", "beside"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("env", "id_", "borrowed", "num_envs"),
    [
        ("CartPole", "CartPole-v1", False, None),
        ("tests.envs.samples:Counter", "tests.envs.samples:Counter", False, None),
        ("gymnasium:CartPole-v1", "gymnasium:CartPole-v1", False, None),
        ("mpe/simple_spread_v4", "mpe/simple_spread-v4", False, None),
        (Counter, "tests.envs.samples:Counter", False, None),
        (lambda: Counter(), None, False, None),
        ([Counter, Counter], None, False, 2),
        (Counter(), None, True, 1),
        (gymnasium.vector.SyncVectorEnv([Counter] * 3), None, True, 3),
    ],
)
def test_a_source_knows_its_name_and_what_it_fixes(env, id_, borrowed, num_envs):
    source = resolve(env, EnvSpec())
    assert (source.id, source.borrowed, source.num_envs) == (id_, borrowed, num_envs)


@pytest.mark.parametrize("name", ["mine.py:Mine", "mine:Mine"])
def test_a_local_file_gets_a_name_that_works_anywhere_and_runs_in_workers(folder, name):
    assert resolve(name, EnvSpec()).id == name_of(load_name(name)) == f"{folder / 'mine.py'}:Mine"
    with make(name, 2, workers=1) as envs:
        assert [episode.length for episode in play_solo(envs, 2)[1]] == [2, 2]


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("CartPol-v1", {}, "Did you mean 'CartPole-v1'"),
        ("cart pole", {}, "There is no environment"),
        ("classic/tictacto-v3", {}, "Did you mean 'classic/tictactoe-v3'"),
        ("classic/tictactoe-v3", {"episode_ends": "group"}, "turn-based"),
        (Counter, {"groups": "separate"}, "for several agents"),
        ("absent.py:Env", {}, "There is no file"),
        ("absent_package.envs:Env", {}, "There is no module"),
        ("tests.envs.samples:Countr", {}, "Did you mean 'Counter'"),
        (None, {}, "No environment is named"),
        (3, {}, "is not an environment"),
        (lambda: 3, {}, "is not an environment"),
        ([Counter()], {}, "one class or factory for each copy"),
        (Counter(), {"kwargs": {"length": 2}}, "Pass its class"),
        (Counter(), {"restart": True}, "Pass its class"),
        (Counter(), {"timeout_seconds": 5}, "Pass its class"),
        (Counter, {"kwargs": {"lenght": 2}}, "Did you mean 'length'"),
        ("Pendulum-v1", {"kwargs": {"gravity": 2}}, "unexpected keyword argument 'gravity'"),
        (Counter, {"wrappers": ["TimeLimt"]}, "Did you mean 'TimeLimit'"),
        (Counter, {"wrappers": ["TimeLimit"]}, "max_episode_steps"),
    ],
)
def test_wrong_input_names_its_cause(env, settings, message):
    with pytest.raises(InputError, match=message):
        make(env, **settings)


@pytest.mark.parametrize(
    ("name", "extra"),
    [("LunarLander-v3", "box2d"), ("Hopper-v5", "mujoco"), ("sisl/pursuit-v5", "pettingzoo")],
)
def test_a_missing_extra_gives_its_command(monkeypatch, name, extra):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        resolve(name, EnvSpec())


@pytest.mark.parametrize("workers", [0, 1])
def test_each_copy_has_its_own_index(workers):
    with make(Port, 3, workers=workers, first_index=10) as envs:
        assert envs.call("port") == [9010, 9011, 9012]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_factory_that_returns_one_object_is_refused(workers):
    env = Counter()
    with pytest.raises(InputError, match="same environment twice"):
        make(lambda: gymnasium.Wrapper(env), 3, workers=workers)


def test_an_instance_is_one_copy():
    with pytest.raises(InputError, match="num_envs can't be 2"):
        make(Counter(), 2)


def test_a_file_that_exits_as_it_is_imported_is_refused(tmp_path):
    (tmp_path / "script.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match="as it is imported"):
        make(f"{tmp_path / 'script.py'}:Env")

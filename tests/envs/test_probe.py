import os
from pathlib import Path

import pytest

import canter
from canter.envs import layout, probe
from canter.errors import InputError
from tests.envs.samples import STATE, Counter, ModuleState, make, number, play, same

pytestmark = pytest.mark.usefixtures("spare_copies")

CALLS = {"steps": 0}
SCRIPT = """
t = 0

class Mine(Counter):
    def step(self, action):
        global t
        t += 1
        return number(t), 1.0, t >= 4, False, {}

    def reset(self, *, seed=None, options=None):
        global t
        t = 0
        return number(t), {}
"""


class Counting(Counter):
    def step(self, action):
        CALLS["steps"] += 1
        return super().step(action)


class Unseeded(Counting):
    def observe(self):
        return number(os.urandom(1)[0])


class GoalInClass(Counter):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        GoalInClass.goal = self.np_random.random()
        return self.observe(), {}

    def observe(self):
        return number(getattr(self, "goal", 0))


class InArgument(Counter):
    t = property(lambda self: self.state["t"], lambda self, value: self.state.update(t=value))

    def __init__(self, state):
        self.state = state
        super().__init__()


def in_a_script():
    scope = {"__name__": "__main__", "Counter": Counter, "number": number}
    exec(SCRIPT, scope)
    return scope["Mine"]


@pytest.fixture(autouse=True)
def one_cpu(monkeypatch):
    monkeypatch.setattr(layout, "usable_cpus", lambda: 1)
    monkeypatch.setitem(STATE, "t", 0)  # Other tests compare that module with a worker's.


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize("env", [ModuleState, GoalInClass, in_a_script()])
def test_state_that_copies_share_is_refused_by_default(env, copies):
    with pytest.raises(InputError, match="process_per_copy"):
        make(env, copies, workers=None)


@pytest.mark.parametrize(
    "settings",
    [{"workers": 0}, {"workers": 1}, {"restart": True}, {"workers": 1, "timeout_seconds": 30}],
)
def test_state_that_copies_share_is_refused_wherever_they_run(settings):
    with pytest.raises(InputError, match="process_per_copy"):
        make(ModuleState, 4, **settings)


def test_state_in_an_argument_is_refused():
    with pytest.raises(InputError, match="process_per_copy"):
        make(InArgument, 2, kwargs={"state": {}})


def test_one_copy_in_process_is_refused_beside_evaluations():
    with pytest.raises(InputError, match="process_per_copy"):
        canter.train(ModuleState, num_envs=1, workers=0, steps=32, out="run", progress=False)
    assert not Path("run").exists()


def test_a_counter_in_the_module_is_harmless():
    assert same(play(make(Counting, 2, workers=None), 7), play(make(Counter, 2), 7))


def test_an_environment_that_ignores_its_seed_is_not_taken_for_shared():
    assert make(Unseeded, 2, workers=None).num_envs == 2


def test_only_one_spare_copy_is_built_while_the_module_stays_as_it_is(tmp_path):
    def factory():
        with (tmp_path / "built").open("a") as file:
            file.write("x")
        return Counter()

    make(factory, 2, workers=None)
    assert (tmp_path / "built").read_text() == "xxx"


@pytest.mark.parametrize("stock", ["CartPole-v1", "classic/tictactoe-v3"])
def test_a_lone_copy_and_a_librarys_own_environment_need_no_spare(monkeypatch, stock):
    monkeypatch.setattr(probe, "probe", None)
    assert make(ModuleState).num_envs == 1
    assert make(stock, 2).num_envs == 2

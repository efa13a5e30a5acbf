import dataclasses
import json
import random
import time

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from canter.checking import check
from canter.errors import InputError

SHARED = {"t": 0}


class Good(gymnasium.Env):
    observation_space = spaces.Box(0, 6, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.look(), {}

    def step(self, action):
        self.t += 1
        return self.look(), 1.0, self.t == 5, False, {}

    def look(self):
        return np.float32([self.t, self.noise()])

    def noise(self):
        return self.np_random.random()


def variant(**methods):
    return type("Variant", (Good,), methods)


def reuse(self):
    self.buffer = getattr(self, "buffer", np.zeros(2, np.float32))
    self.buffer[0] = self.t
    return self.buffer


def endless(self, action):
    return self.look(), 0.0, False, False, {}


def noisy_step(self, action):
    obs, _, *rest = Good.step(self, action)
    return obs, np.random.default_rng().random(), *rest


def own_generator(self):
    self.rng = np.random.default_rng(0)


IN_MODULE = property(lambda _: SHARED["t"], lambda _, value: SHARED.update(t=value))


class Parallel:
    """Two agents that both see and drive one Gymnasium environment."""

    possible_agents = agents = ("red_0", "red_1")

    def __init__(self, inner):
        self.inner = inner()

    def observation_space(self, agent):
        return self.inner.observation_space

    def action_space(self, agent):
        return self.inner.action_space

    def reset(self, seed=None, options=None):
        return self.share(self.inner.reset(seed=seed))

    def step(self, actions):
        return self.share(self.inner.step(actions["red_0"]))

    def share(self, values):
        return tuple(dict.fromkeys(self.agents, value) for value in values)


FAULTS = {
    "bounds": (
        variant(noise=lambda self: -2.0 * (self.t == 5)),
        "element [1] was -2, outside [0, 6]",
    ),
    "nan": (variant(noise=lambda self: np.nan if self.t == 3 else 0), "obs holds nan"),
    "unseeded": (variant(noise=lambda _: np.random.default_rng().random()), "The same seed"),
    "unseeded_step": (variant(step=noisy_step), "The same seed"),
    "own_seed": (variant(__init__=own_generator, noise=lambda x: x.rng.random()), "The same seed"),
    "numpy": (variant(noise=lambda _: np.random.rand()), "draws from `np.random` or `random`"),
    "random": (variant(noise=lambda _: random.random()), "draws from `np.random` or `random`"),
    "buffer": (variant(look=reuse), "reuses a buffer"),
    "old": (variant(step=lambda self, _: (self.look(), 0, False, {})), "old `gym` interface"),
    "endless": (variant(step=endless), "No episode ended in 300 random steps"),
    "module": (variant(t=IN_MODULE), "they share state"),
    "raises": (variant(step=lambda *_: 1 / 0), "raised ZeroDivisionError: division by zero"),
}


@pytest.mark.parametrize("several", [False, True], ids=["gymnasium", "parallel"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_the_one_problem_reported(fault, several):
    cls, words = FAULTS[fault]
    env = (lambda: Parallel(cls)) if several else cls
    (problem,) = check(env, max_steps=300, episode_ends="any").problems
    assert words in problem


def test_a_sound_environment_gets_its_figures_as_json():
    report = check(Good)
    values = json.loads(json.dumps(dataclasses.asdict(report), allow_nan=False))
    assert values.pop("steps_per_second") > 0
    assert {"ppo", "dqn"} == {"ppo", "dqn", "pdqn", "qmix"} & set(values.pop("algorithms"))
    group = {"observation_space": "Box(0.0, 6.0, (2,), float32)", "action_space": "Discrete(2)"}
    assert values == {
        "problems": [],
        "notes": [],
        "groups": {"agent": group | {"agents": ["agent"], "masked": False, "parameters": None}},
        "steps": 1000,
        "episodes": 200,
        "mean_return": 5.0,
    }


@pytest.mark.parametrize(
    "env",
    [
        "CartPole-v1",
        "Pendulum-v1",
        "LunarLander-v3",
        "BipedalWalkerHardcore-v3",
        "Hopper-v5",
        "Blackjack-v1",
        "Taxi-v4",
        "mpe2.simple_speaker_listener_v4:parallel_env",
        "classic/tictactoe-v3",
        Good(),
        lambda: gymnasium.make_vec("CartPole-v1", 2),
    ],
)
def test_stock_environments_raise_no_alarm(env):
    assert check(env, max_steps=300, seed=5).problems == []


def test_an_environment_that_seeds_the_global_generator_itself_repeats():
    class Seeds(variant(noise=lambda _: np.random.rand())):
        def reset(self, *, seed=None, options=None):
            if seed is not None:
                np.random.seed(seed)
            return super().reset(seed=seed)

    assert check(Seeds, max_steps=50).problems == []


def test_the_cures_that_problems_name_end_them():
    assert check(FAULTS["module"][0], max_steps=50, process_per_copy=True).problems == []
    report = check(FAULTS["endless"][0], max_steps=50, time_limit=80)
    assert (report.problems, report.mean_return) == ([], None)
    assert "time limit is 80" in report.notes[0]


def test_a_slow_endless_environment_is_given_up_on_by_the_clock():
    slow = variant(step=lambda self, action: time.sleep(0.01) or endless(self, action))
    report = check(slow, seconds=0.05)
    assert report.steps <= 5
    assert "No episode ended" in report.problems[0]


def test_a_factory_that_returns_one_object_is_a_problem():
    env = Good()
    (problem,) = check(lambda: env, max_steps=50).problems
    assert "the same environment twice" in problem


def test_an_unknown_environment_is_the_callers_error():
    with pytest.raises(InputError, match="Did you mean 'CartPole-v1'"):
        check("CartPol-v1")


def test_a_team_that_reseeds_at_every_reset_is_told_of_pettingzoos_way():
    (problem,) = check(lambda: Parallel(FAULTS["unseeded"][0]), episode_ends="any").problems
    assert "if seed is not None" in problem
    assert "super()" not in problem


def test_each_choices_parameters_are_named_in_the_order_that_a_mask_counts_them():
    parts = {"mode": spaces.Discrete(2), "z": spaces.Box(0, 1, (2,)), "a": spaces.Box(0, 1, (1,))}
    hybrid = variant(action_space=spaces.Dict(list(parts.items())))
    plain = check(hybrid, max_steps=50)
    assert plain.groups["agent"].parameters == [["action.a", "action.z[0]", "action.z[1]"]] * 2
    assert "parameter_mask" in plain.notes[0]
    masked = check(hybrid, max_steps=50, algorithm={"parameter_mask": [[0, 0, 0], [1, 0, 1]]})
    assert masked.groups["agent"].parameters == [[], ["action.a", "action.z[1]"]]
    assert masked.notes == []
    (problem,) = check(hybrid, max_steps=50, algorithm={"parameter_mask": [[1]]}).problems
    assert "needs 2 rows" in problem

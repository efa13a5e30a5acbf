"""gymnax holds back JAX and Gymnasium, so these classes stand in with its two interfaces."""

from dataclasses import dataclass
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from canter.errors import InputError
from canter.tasks.find import as_gymnasium, find_task


@dataclass(frozen=True)
class Params:
    max_steps_in_episode: int = 3


class OneFlag:
    """Observes the share of its time that has passed. Action 1 ends it, and so does the limit."""

    @property
    def default_params(self):
        return Params()

    def observation_space(self, params):
        return SimpleNamespace(low=0, high=jnp.ones(1), shape=(1,), dtype=jnp.float32)

    def action_space(self, params):
        return SimpleNamespace(n=2)

    def reset_env(self, key, params):
        return 0, {"time": 0}

    def step_env(self, key, state, action, params):
        time = state["time"] + 1
        obs, done = time / params.max_steps_in_episode, self.done(time, action, params)
        info = {"discount": 1.0 - done, "time": time, "picture": jnp.zeros((2, 2))}
        return obs, {"time": time}, jnp.ones(1), done, info

    def done(self, time, action, params):
        return (action == 1) | (time >= params.max_steps_in_episode)


class TwoFlags(OneFlag):
    def done(self, time, action, params):
        return action == 1

    def is_truncated(self, state, params):
        return state["time"] >= params.max_steps_in_episode


def play(env, actions):
    env = as_gymnasium(env)()
    env.reset(seed=0)
    return [env.step(action) for action in actions]


@pytest.mark.parametrize("cls", [OneFlag, TwoFlags])
def test_the_time_limit_truncates_and_shows_the_true_last_observation(cls):
    first, last = play((cls(), Params(2)), [0, 0])
    assert first == ([0.5], 1, False, False, {"time": 1})
    assert last == ([1], 1, False, True, {"time": 2})


@pytest.mark.parametrize("cls", [OneFlag, TwoFlags])
@pytest.mark.parametrize("actions", [[1], [0, 0, 1]])
def test_a_true_end_terminates_even_at_the_time_limit(cls, actions):
    assert [row[2] for row in play(cls(), actions)] == [action == 1 for action in actions]


@pytest.mark.parametrize("env", [OneFlag, OneFlag(), f"{__file__}:OneFlag"])
def test_the_default_params_apply_unless_others_are_given(env):
    assert [row[3] for row in play(env, [0, 0, 0])] == [False, False, True]


def test_python_numbers_in_a_state_become_strongly_typed():
    state, obs = jax.eval_shape(find_task(OneFlag).reset, jax.random.key(0))
    assert state == {"time": jax.ShapeDtypeStruct((), np.int32)}
    assert obs == jax.ShapeDtypeStruct((1,), np.float32)


def test_nested_spaces_become_gymnasiums():
    class Nested(OneFlag):
        def action_space(self, params):
            pair = SimpleNamespace(spaces=[SimpleNamespace(n=2), self.observation_space(params)])
            return SimpleNamespace(spaces={"move": pair})

        def done(self, time, action, params):
            return action["move"][0] == 1

    pair = spaces.Tuple((spaces.Discrete(2), spaces.Box(0, 1, (1,))))
    assert find_task(Nested).action_space == spaces.Dict({"move": pair})


def test_an_unknown_space_is_refused():
    env = OneFlag()
    env.action_space = lambda params: "words"
    with pytest.raises(InputError, match="Box, Discrete, Dict or Tuple, not 'words'"):
        find_task(env)

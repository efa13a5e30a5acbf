import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from canter.errors import InputError
from canter.tasks import ids
from canter.tasks.as_env import TaskEnv
from canter.tasks.find import as_gymnasium
from tests.tasks.walk import Walk


@pytest.fixture(autouse=True)
def registered():
    ids.register()


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.filterwarnings("error::UserWarning:gymnasium.utils.passive_env_checker")
@pytest.mark.parametrize("env_id", ids.TASKS)
def test_each_id_passes_gymnasiums_checks(env_id):
    check_env(gymnasium.make(env_id, disable_env_checker=True).unwrapped)


def test_outputs_are_plain_values_in_the_spaces_types():
    env = TaskEnv(Walk())
    env.reset(seed=0)
    obs, *rest, info = env.step({"stride": 2})
    assert type(obs["place"]) is np.int64 and obs["place"] == 2
    assert type(obs["noise"]) is np.ndarray and obs["noise"].flags.writeable
    assert [(type(x), x) for x in (*rest, info["stride"])] == [
        (float, 0.5),
        (bool, False),
        (bool, False),
        (int, 2),
    ]
    assert env.step({"stride": 1})[2] is True


def test_the_random_state_at_a_reset_decides_the_whole_episode():
    def episode(env):
        return [env.reset()[0], *(env.step({"stride": 1})[0] for _ in range(3))]

    env, other = TaskEnv(Walk()), TaskEnv(Walk())
    env.reset(seed=0)
    other.np_random = copy.deepcopy(env.np_random)
    first, second = episode(env), episode(env)
    assert data_equivalence(episode(other), first, exact=True)
    assert len({obs["noise"].tobytes() for obs in first + second}) == 8


def test_keyword_arguments_and_the_parameter_mask_pass_through():
    env = gymnasium.make("canter/HardMove-v0", num_actuators=1, render_mode=None)
    assert env.get_wrapper_attr("parameter_mask") == [[0], [1]]
    assert not gymnasium.make("canter/CartPole-v1").has_wrapper_attr("parameter_mask")


def test_copies_compile_once_between_them():
    traced = []

    class Counted(Walk):
        def observe(self, place, key):
            traced.append(place)
            return super().observe(place, key)

    factory = as_gymnasium(Counted)
    traced.clear()
    for env in (factory(), factory()):
        env.reset()
        env.step({"stride": 1})
        env.step({"stride": np.int64(2)})
    assert len(traced) <= 2
    first, second = (gymnasium.make("canter/Moving-v0").unwrapped for _ in range(2))
    assert first.task is second.task and first.action_space is not second.action_space


def test_what_a_task_cannot_do_is_refused():
    with pytest.raises(InputError, match="no reset options"):
        TaskEnv(Walk()).reset(options={"level": 2})
    with pytest.raises(InputError, match="rgb_array or human, not 'ansi'"):
        gymnasium.make("canter/CartPole-v1", render_mode="ansi")

import cloudpickle
import gymnasium
import pytest

from canter.errors import InputError
from canter.tasks.find import as_gymnasium, find_task
from canter.tasks.task import Task
from tests.tasks import walk
from tests.tasks.walk import Walk


class Unbuildable(gymnasium.Env):
    def __init__(self):
        raise AssertionError("this must not be built")


@pytest.mark.parametrize("env", [Walk, "tests.tasks.walk:Walk", f"{walk.__file__}:Walk"])
def test_a_class_or_its_name_is_built_with_the_keyword_arguments(env):
    task = find_task(env, {"length": 7})
    assert (type(task).__name__, task.length) == ("Walk", 7)


def test_an_instance_is_used_as_it_is():
    task = Walk()
    assert find_task(task, {}) is task


@pytest.mark.parametrize(
    "env",
    [
        "CartPole-v1",
        "some.module:Custom-v0",
        "gymnasium.envs.classic_control:CartPoleEnv",
        Unbuildable,
        lambda: Unbuildable(),
        (Unbuildable, Unbuildable),
        [Unbuildable],
    ],
)
def test_anything_else_is_not_a_task_and_is_not_built(env):
    assert find_task(env, {"any": 1}) is None
    assert as_gymnasium(env, {"any": 1}) is None


@pytest.mark.parametrize(
    ("env", "kwargs", "message"),
    [
        ("canter/Movng-v0", {}, "Did you mean 'canter/Moving-v0'"),
        ("canter/HardMove-v0", {"actuators": 2}, "'actuators'.*arguments are: num_actuators"),
        ("canter/CartPole-v1", {"g": 2}, "arguments are: none"),
        (Walk(), {"length": 2}, "already built"),
        (type("Empty", (Task,), {}), {}, "Empty must define reset and step"),
    ],
)
def test_wrong_input_names_the_cure(env, kwargs, message):
    with pytest.raises(InputError, match=message):
        find_task(env, kwargs)


def test_the_factory_can_travel_to_a_worker():
    factory = as_gymnasium("canter/HardMove-v0", {"num_actuators": 2})
    arrived = cloudpickle.loads(cloudpickle.dumps(factory))
    assert arrived().action_space[0].n == 4
    assert arrived().reset(seed=1)[0].tolist() == factory().reset(seed=1)[0].tolist()

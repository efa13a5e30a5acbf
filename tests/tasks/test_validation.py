import jax.numpy as jnp
import pytest
from gymnasium import spaces

from canter.errors import InputError
from canter.tasks.find import find_task
from canter.tasks.ids import TASKS
from canter.tasks.validation import validate
from tests.tasks.walk import Walk

NOISE = jnp.zeros(2)


class Changed(Walk):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def step(self, state, action, key):
        return self.change(*super().step(state, action, key))


def refusal(task):
    with pytest.raises(InputError) as caught:
        find_task(task)
    return str(caught.value)


@pytest.mark.parametrize("env_id", TASKS)
def test_the_shipped_tasks_are_valid(env_id):
    assert validate(find_task(env_id)) is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"obs": NOISE}, "float32[2], but observation_space declares {noise: float32[2], place"),
        ({"obs": {"place": 0, "noise": NOISE[:1]}}, "obs.noise as float32[1], but"),
        ({"obs": {"place": 0.5, "noise": NOISE}}, "obs.place as float32[], but"),
        ({"obs": {"place": True, "noise": NOISE}}, "keep the shapes and types of the obs"),
        ({"reward": NOISE}, "reward as one number, not float32[2]"),
        ({"terminated": 1.0}, "terminated as one bool, not float32[]"),
        ({"truncated": None}, "truncated as one bool, not None"),
        ({"info": None}, "info as a dict"),
        ({"info": {"path": NOISE}}, "info['path'] as one number"),
    ],
)
def test_a_wrong_outcome_is_named(fields, message):
    assert message in refusal(Changed(lambda state, outcome: (state, outcome._replace(**fields))))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state, outcome: (state / 2, outcome), "is int32[], and after a step float32[]"),
        (lambda state, outcome: outcome, "Changed.step must return (state, Outcome(...))"),
        (lambda state, outcome: (outcome, state), "with the state first"),
    ],
)
def test_a_wrong_state_or_form_is_named(change, message):
    assert message in refusal(Changed(change))


def test_a_reset_is_checked_too():
    task = Walk()
    task.reset = lambda key: jnp.int32(0)
    assert refusal(task) == "Walk.reset must return (state, obs), not int32[]."
    task.reset = lambda key: (jnp.int32(0), NOISE)
    assert refusal(task).startswith("Walk.reset gives the observation float32[2], but")


def test_a_missing_or_unsupported_space_is_named():
    task = Walk()
    task.action_space = spaces.Dict({"word": spaces.Text(3)})
    assert refusal(task).startswith("Walk.action_space.word is Text(")
    del task.observation_space
    assert refusal(task).startswith("Walk.observation_space is None.")


def test_the_users_own_exception_is_left_as_it_is():
    with pytest.raises(ZeroDivisionError):
        validate(Changed(lambda state, outcome: 1 / 0))

import subprocess
import sys
import warnings

import gymnasium
import jax
import numpy as np
import pytest

from canter.spaces.leaves import zeros
from canter.tasks import ids
from canter.tasks.find import find_task


def test_registering_twice_is_silent():
    with warnings.catch_warnings(action="error"):
        ids.register()
        ids.register()
    assert {name for name in gymnasium.registry if name.startswith("canter/")} == set(ids.TASKS)


def test_jax_is_not_imported_until_a_task_is_found():
    script = """
import sys
from canter.tasks import find, ids
ids.register()
assert find.find_task("CartPole-v1") is None and find.as_gymnasium(dict) is None
print("jax" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
@pytest.mark.parametrize("env_id", ids.TASKS)
def test_reset_and_step_give_the_same_strong_types(env_id, impl, x64):
    task, key = find_task(env_id), jax.random.key(0, impl=impl)
    with jax.enable_x64(x64):
        state, obs = jax.eval_shape(task.reset, key)
        after, outcome = jax.eval_shape(task.step, state, zeros(task.action_space), key)
    assert (state, obs) == (after, outcome.obs)
    assert not any(leaf.weak_type for leaf in jax.tree.leaves((state, obs, after, outcome)))
    assert (obs.dtype, outcome.reward.dtype) == (np.float32, np.float32)

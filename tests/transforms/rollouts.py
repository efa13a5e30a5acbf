"""Hand-made rollouts, and a way to run a chain under NumPy and under JAX at once."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from canter.spaces.transition import Transition, View
from canter.spaces.trees import tree_leaves, tree_map
from canter.transforms.chain import Chain, numpy_scan

TWO = spaces.Discrete(2)


def box(*shape, dtype=np.float32):
    return spaces.Box(-np.inf, np.inf, shape, dtype)


def chain_of(*transforms, obs=None, action=TWO):
    return Chain(transforms, box() if obs is None else obs, action)


def rollout_of(obs=None, *, reward=None, next_obs=None, first=(0,), idle=()):
    """One agent's rollout from arrays `[time, ...]`. `first` and `idle` list steps."""
    steps = len(next(tree_leaves(obs)) if reward is None else reward)
    obs = np.zeros(steps, np.float32) if obs is None else obs
    reward = np.zeros(steps) if reward is None else reward
    never = np.zeros(steps, bool)
    rollout = Transition(
        view=View(obs),
        action=np.zeros(steps, np.int32),
        reward=np.asarray(reward, np.float32),
        next_view=View(obs if next_obs is None else next_obs),
        terminated=never,
        truncated=never,
        first=np.isin(np.arange(steps), first),
        alive=~never,
        acted=~np.isin(np.arange(steps), idle),
    )
    return tree_map(lambda x: np.asarray(x)[:, None, None], rollout)


def both(function, *args):
    """Return `function(numpy, *args)`, having checked that it gives the same when compiled."""
    plain = function(np, *args)
    compiled = jax.jit(lambda *args: function(jnp, *args))(*args)
    assert jax.tree.structure(plain) == jax.tree.structure(compiled)
    for (path, a), b in zip(jax.tree.leaves_with_path(plain), tree_leaves(compiled), strict=True):
        assert jax.dtypes.canonicalize_dtype(a.dtype) == b.dtype
        assert a.shape == b.shape
        if "_rest" not in str(path):  # These hold rounding errors, which differ.
            size = np.abs(np.nan_to_num(np.asarray(a, float))).max(initial=0)
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5 * size)
    return plain


def process(chain, rollout, statistics=None, memory=None):
    """Return the statistics, the memory, and the one agent's transformed rollout and fields."""

    def run(xp, *args):
        return chain.process_with_fields(xp, *args, numpy_scan if xp is np else jax.lax.scan)

    statistics = chain.init_statistics() if statistics is None else statistics
    memory = chain.init_memory((1, 1)) if memory is None else memory
    statistics, memory, *shown = both(run, statistics, memory, rollout)
    return statistics, memory, *tree_map(lambda x: x[:, 0, 0], tuple(shown))


def observe(chain, obs, statistics=None, mask=None):
    """Return the view of one observation, without batch axes, at an episode's start."""
    statistics = chain.init_statistics() if statistics is None else statistics
    view = View(tree_map(np.asarray, obs), mask)
    return both(chain.observe, statistics, chain.init_memory(()), view, np.True_)[1]

"""Check that a task gives what it declares, from shapes and types alone."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space

from canter.errors import InputError
from canter.spaces.leaves import ArraySpace, assemble, leaves, zeros
from canter.spaces.trees import Tree, at
from canter.tasks.task import Outcome, Task


def validate(task: Task) -> None:
    """Raise an `InputError` that says where `task` breaks its contract. Nothing is compiled."""
    name = type(getattr(task, "env", task)).__name__
    for attribute in ("observation_space", "action_space"):
        _check_space(f"{name}.{attribute}", getattr(task, attribute, None))
    key = jax.eval_shape(jax.random.key, 0)

    state, obs = _pair(f"{name}.reset", "(state, obs)", jax.eval_shape(task.reset, key))
    observations = task.whole(task.observation_space)
    _check_obs(f"{name}.reset", obs, observations)

    where = f"{name}.step"
    stepped = jax.eval_shape(task.step, state, zeros(task.whole(task.action_space)), key)
    after, outcome = _pair(where, "(state, Outcome(...))", stepped)
    if not isinstance(outcome, Outcome):
        raise InputError(f"{where} must return (state, Outcome(...)), with the state first.")
    _check_obs(where, outcome.obs, observations)
    if task.agents and getattr(outcome.reward, "shape", None) != (len(task.agents),):
        raise InputError(f"{where} must give a reward for each of its {len(task.agents)} agents.")
    _check_numbers(where, outcome._replace(reward=np.float32(0)) if task.agents else outcome)
    for what, first, second in (("state", state, after), ("obs", obs, outcome.obs)):
        if _describe(first) != _describe(second):
            raise InputError(
                f"{where} must keep the shapes and types of the {what}. From reset it is "
                f"{_describe(first)}, and after a step {_describe(second)}."
            )


def _check_space(where: str, space: Any) -> None:
    for leaf in leaves(space):
        if not isinstance(leaf.space, ArraySpace):
            raise InputError(
                f"{leaf.name(where)} is {leaf.space!r}. Set it to Gymnasium's Box, Discrete, "
                "MultiDiscrete or MultiBinary, or to a Dict or Tuple of those."
            )


def _pair(where: str, form: str, returned: Any) -> tuple[Any, Any]:
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise InputError(f"{where} must return {form}, not {_describe(returned)}.")
    return returned


def _check_obs(where: str, obs: Tree, space: Space) -> None:
    declared = assemble(
        space, (jax.ShapeDtypeStruct(x.shape, x.space.dtype) for x in leaves(space))
    )
    if jax.tree.map(lambda _: 0, obs) != jax.tree.map(lambda _: 0, declared):
        raise InputError(
            f"{where} gives the observation {_describe(obs)}, but observation_space declares "
            f"{_describe(declared)}. Nest arrays in dicts and tuples as the space is nested."
        )
    for leaf in leaves(space):
        given, wanted = at(obs, leaf.path), at(declared, leaf.path)
        rounded = jnp.issubdtype(given.dtype, np.floating) and wanted.dtype.kind != "f"
        if given.shape != wanted.shape or rounded:
            raise InputError(
                f"{where} gives {leaf.name('obs')} as {_describe(given)}, but observation_space "
                f"declares {_describe(wanted)}. Change one to match the other."
            )


def _check_numbers(where: str, outcome: Outcome) -> None:
    if not isinstance(outcome.info, dict):
        raise InputError(f"{where} must give info as a dict of numbers, or {{}} for none.")
    flags = {"terminated": outcome.terminated, "truncated": outcome.truncated}
    info = {f"info[{name!r}]": value for name, value in outcome.info.items()}
    for name, value in ({"reward": outcome.reward} | flags | info).items():
        if getattr(value, "shape", None) != () or (name in flags and value.dtype != bool):
            wanted = "bool" if name in flags else "number"
            raise InputError(f"{where} must give {name} as one {wanted}, not {_describe(value)}.")


def _describe(tree: Tree) -> str:
    """Return a tree's layout, such as `{'position': float32[2], 'steps': int32[]}`."""
    return str(jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)).replace("'", "")

"""TaskCopies of a JAX task as pure functions, in the shapes that `Envs` gives."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from canter.envs.actions import read_parameter_mask
from canter.envs.contract import Episode
from canter.envs.masks import flatten_mask
from canter.errors import EnvError, InputError
from canter.spaces.group import SOLO, Group
from canter.spaces.leaves import assemble, categories, choice_sizes, leaves, zeros
from canter.spaces.transition import MASK_KEY, Transition, View
from canter.spaces.trees import Array, Tree, at
from canter.tasks.task import TEAM, Task
from canter.training.agent import where


class Tally(NamedTuple):
    """Each copy's episode so far."""

    total_reward: Array
    """`[env, agent]`."""
    rounding: Array
    """What float32 has left out of that so far (Kahan's summation)."""
    length: Array
    info: dict[str, Array]

    def episodes(self, ended: np.ndarray, agents: tuple[str, ...]) -> list[Episode]:
        """Return the episodes where `ended`, whose last axis is the copy."""
        picked = jax.tree.map(lambda x: np.asarray(x)[ended].tolist(), self)
        infos = [
            {key: values[i] for key, values in picked.info.items()} for i in range(ended.sum())
        ]
        copies = np.nonzero(ended)[-1].tolist()
        rows = zip(copies, picked.total_reward, picked.length, infos, strict=True)
        return [
            Episode(
                copy,
                sum(totals) / len(totals),
                length,
                info,
                returns=dict(zip(agents, totals, strict=False)) or None,
            )
            for copy, totals, length, info in rows
        ]


class TaskCopies(NamedTuple):
    state: Tree
    view: View
    first: Array
    tally: Tally


def groups_of(task: Task) -> dict[str, Group]:
    return {TEAM if task.agents else SOLO: _group_of(task)}


def _group_of(task: Task) -> Group:
    space, declared = task.observation_space, getattr(task, "parameter_mask", None)
    masked = isinstance(space, spaces.Dict) and MASK_KEY in space.spaces
    if masked := masked and bool(choice_sizes(task.action_space)):
        mask = flatten_mask(zeros(space)[MASK_KEY], task.action_space)
        if mask.ndim > 1:
            raise InputError(f"The action mask has the shape {mask.shape}, not {mask.shape[-1:]}.")
    return Group(
        space,
        task.action_space,
        task.agents or (SOLO,),
        masked=masked,
        time_limit=task.time_limit if task.agents else None,
        parameter_mask=read_parameter_mask(declared),
    )


class TaskBatch:
    def __init__(self, task: Task, num_envs: int) -> None:
        self.task, self.num_envs = task, num_envs
        ((self.name, self.group),) = groups_of(task).items()
        self._lanes = num_envs, len(self.group.agents)
        # A lone agent's task knows nothing of the agent axis.
        self._into_task: Any = slice(None) if task.agents else 0
        self._from_task: Any = slice(None) if task.agents else None
        self.fault_texts = ["reward is NaN or infinite"] + [
            f"{x.name('obs')} is {'out of range' if categories(x.space) else 'NaN or infinite'}"
            for x in leaves(task.observation_space)
        ]
        self.fault_texts += ["its mask leaves no legal action"] * self.group.masked

    def reset(self, key: Array) -> TaskCopies:
        state, view = self._start(key)
        action = self._map(
            self.task.action_space,
            lambda leaf: jnp.zeros((*self._lanes, *leaf.shape)),
            self._into_task,
        )
        one = jax.tree.map(lambda x: x[0], (state, action))
        info = jax.eval_shape(self.task.step, *one, key)[1][-1]
        zero = jnp.zeros(self.num_envs, jnp.float32)
        numbers = [name for name, value in info.items() if getattr(value, "shape", None) == ()]
        sums = {name + kind: zero for name in numbers for kind in ("", ".last")}
        first, totals = jnp.ones(self._lanes, bool), jnp.zeros(self._lanes, jnp.float32)
        return TaskCopies(state, view, first, Tally(totals, totals, zero.astype(jnp.int32), sums))

    def step(
        self, copies: TaskCopies, action: Tree, key: Array
    ) -> tuple[TaskCopies, Transition, Tally]:
        """Step, and reset the copies that end. The tally returned is from before that reset."""
        step_key, reset_key = jax.random.split(key)
        space = self.task.action_space
        own = self._map(space, lambda leaf: at(action, leaf.path), self._into_task)
        keys = jax.random.split(step_key, self.num_envs)
        state, (obs, *outcome, info) = jax.vmap(self.task.step)(copies.state, own, keys)
        reward, terminated, truncated = (
            jnp.broadcast_to(x.reshape(self.num_envs, -1), self._lanes).astype(dtype)
            for x, dtype in zip(outcome, ("float32", "bool", "bool"), strict=True)
        )
        sums = dict(copies.tally.info)
        for name in sums.keys() & info.keys():
            value, last = info[name].astype(jnp.float32), f"{name}.last"
            sums[name] += jnp.where(jnp.isfinite(value), value, 0)
            sums[last] = jnp.where(jnp.isfinite(value), value, sums[last])
        before, gain = copies.tally.total_reward, reward + copies.tally.rounding
        total = before + gain
        tally = Tally(total, gain - (total - before), copies.tally.length + 1, sums)
        view, ended, present = self._view(obs), terminated | truncated, jnp.ones_like(copies.first)
        fresh = *self._start(reset_key), jax.tree.map(jnp.zeros_like, tally)
        state, next_view, next_tally = where(ended[:, 0], fresh, (state, view, tally))
        flags = terminated, truncated, copies.first, present, present
        transition = Transition(copies.view, action, reward, view, *flags)
        return TaskCopies(state, next_view, ended, next_tally), transition, tally

    def faults(self, rollout: Transition) -> Array:
        """Return `bool[..., env, fault]`: the ways in which each row broke the contract."""
        rows, found = rollout.reward.shape[:-1], [~jnp.isfinite(rollout.reward).all(-1)]
        for leaf in leaves(self.task.observation_space):
            both = jnp.stack([at(v.obs, leaf.path) for v in (rollout.view, rollout.next_view)], -1)
            fine = jnp.isfinite(both)
            if options := categories(leaf.space):
                counts, starts = (x.reshape(*leaf.shape, 1) for x in options)
                fine = (starts <= both) & (both < starts + counts)
            found.append(~fine.reshape(*rows, -1).all(-1))
        if rollout.view.mask is not None:
            ends = np.cumsum(choice_sizes(self.task.action_space))[:-1]
            stuck = [~part.any(-1) for part in jnp.split(rollout.view.mask, ends, -1)]
            found.append(jnp.stack(stuck).any((0, -1)))
        return jnp.stack(found, -1)

    def raise_faults(self, faults: np.ndarray) -> None:
        """Raise for the earliest of `faults`, if there is one."""
        if faults.any():
            *_, copy, fault = np.argwhere(faults)[0]
            raise EnvError(f"Copy {copy} of the environment: {self.fault_texts[fault]}.")

    def _start(self, key: Array) -> tuple[Tree, View]:
        state, obs = jax.vmap(self.task.reset)(jax.random.split(key, self.num_envs))
        return state, self._view(obs)

    def _view(self, obs: Tree) -> View:
        obs = self._map(
            self.task.observation_space, lambda leaf: at(obs, leaf.path), self._from_task
        )
        if not self.group.masked:
            return View(obs)
        parts = [x.reshape(*self._lanes, -1) != 0 for x in jax.tree.leaves(obs[MASK_KEY])]
        return View(obs, jnp.concatenate(parts, -1))

    @staticmethod
    def _map(space: spaces.Space, read: Tree, agent: Any) -> Tree:
        """Read each leaf in its space's type, taking out the axis of `agent`, or adding one."""
        dtype = jax.dtypes.canonicalize_dtype
        arrays = (read(leaf)[:, agent].astype(dtype(leaf.space.dtype)) for leaf in leaves(space))
        return assemble(space, arrays)

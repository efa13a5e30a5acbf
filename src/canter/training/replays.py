"""Each group's replay: its size, its making, and its place in a checkpoint."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from canter.errors import InputError
from canter.training import checkpoint
from canter.training.sizes import free_bytes
from canter.training.team import Replays, Team
from canter.training.updates import Replay


def make_replays(team: Team, num_envs: int) -> Replays:
    """Return empty replays, or refuse those that the machine can't hold."""
    if team.algorithm.plan().replay is None:
        return {}
    rollouts = jax.eval_shape(team.centralized, team.rollout_shapes(num_envs))
    rollouts = {name: jax.eval_shape(team.agents[name].stored, x) for name, x in rollouts.items()}

    def make() -> Replays:
        return {
            name: Replay(agent.buffer(num_envs).init(rollouts[name]), jnp.int32(0), jnp.float32(0))
            for name, agent in team.agents.items()
        }

    traced = jax.jit(make).trace()
    size = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(traced.out_info))
    if 2 * size > (free := free_bytes()):
        raise InputError(
            f"Replay would take {size / 1e9:,.1f} GB, and twice that to resume, but "
            f"{free / 1e9:,.1f} GB of memory is free. Lower algorithm.replay_size."
        )
    return traced.lower().compile()()


def pack_replays(replays: Replays) -> dict[str, np.ndarray]:
    """Name the arrays, without the rows that were never written."""
    kept = {}
    for name, replay in replays.items():
        store = replay.store
        end = int(store.filled) * len(store.cursor)
        rows = jax.tree.map(lambda x, end=end: np.asarray(x)[:end], store.rows)
        kept[name] = replay._replace(store=store._replace(rows=rows))
    return checkpoint.flatten({"replay": kept})


def unpack_replays(empty: Replays, arrays: Mapping[str, np.ndarray]) -> Replays:
    """Return what `pack_replays` was given, written into `empty` in place."""

    def as_saved(path: Any, blank: Any) -> Any:
        name = "replay/" + jax.tree_util.keystr(path, simple=True, separator="/")
        if "/rows/" not in name or name not in arrays:
            return blank
        return jax.ShapeDtypeStruct(
            (min(len(arrays[name]), len(blank)), *blank.shape[1:]), blank.dtype
        )

    def fill(blank: jax.Array, part: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_slice(blank, part, (0,) * blank.ndim)

    if not empty:
        return empty
    saved = checkpoint.unflatten({"replay": jax.tree.map_with_path(as_saved, empty)}, arrays)
    return jax.jit(functools.partial(jax.tree.map, fill), donate_argnums=0)(empty, saved["replay"])

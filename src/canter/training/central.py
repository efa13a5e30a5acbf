"""What a central critic sees: the environment's state, or else every agent's observation."""

from collections.abc import Mapping

import jax.numpy as jnp

from canter.nets.features import count_features, features
from canter.spaces.group import Group
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Array
from canter.transforms.moments import Moments, centre, divide

_MOST_DEVIATIONS = 10.0


def count_privileged(groups: Mapping[str, Group]) -> int:
    if (state := next(iter(groups.values())).privileged_space) is not None:
        return count_features(state)
    return sum(len(x.agents) * count_features(x.observation_space) for x in groups.values())


def with_privileged(
    groups: Mapping[str, Group], rollouts: Mapping[str, Transition]
) -> dict[str, Transition]:
    """Return raw rollouts in whose views `privileged` is one vector."""

    def privileged(name: str, field: str) -> View:
        view, state = getattr(rollouts[name], field), groups[name].privileged_space
        if state is not None:
            return view._replace(privileged=features(state, view.privileged))
        parts = []
        for other, rollout in sorted(rollouts.items()):
            seen = features(groups[other].observation_space, getattr(rollout, field).obs)
            seen = jnp.where(rollout.alive[..., None], seen, 0)
            parts.append(seen.reshape(*seen.shape[:2], 1, -1))
        return view._replace(
            privileged=jnp.concatenate(parts, -1).repeat(len(groups[name].agents), 2)
        )

    return {
        name: rollout._replace(
            view=privileged(name, "view"), next_view=privileged(name, "next_view")
        )
        for name, rollout in rollouts.items()
    }


def standardized(moments: Moments, privileged: Array) -> Array:
    scaled = divide(jnp, centre(jnp, moments, privileged), moments["deviation"])
    return jnp.clip(scaled, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)

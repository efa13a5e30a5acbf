"""A group's steps as those of one agent, for algorithms that learn a value of the whole team."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from canter.spaces.transition import Transition, View


class Joint(NamedTuple):
    """A joint view's `privileged`. Its other arrays, actions and memory keep their agent axis."""

    state: Array
    present: Array
    first: Array


def joint(rollout: Transition) -> Transition:
    """Pay the team the mean of its agents' rewards, and end its episode when none goes on."""
    acted, going_on = rollout.acted, rollout.acted & ~rollout.terminated

    def together(view: View, present: Array, first: Array) -> View:
        return view._replace(privileged=Joint(view.privileged[:, :, 0], present, first))

    # A newcomer was in no earlier view, so it doesn't restart the team's episode.
    first = (rollout.first | ~acted).all(2)
    rows = rollout._replace(
        view=together(rollout.view, acted, rollout.first),
        next_view=together(rollout.next_view, going_on, jnp.zeros_like(acted)),
        reward=jnp.where(acted, rollout.reward, 0).mean(2),
        terminated=~going_on.any(2),
        truncated=(rollout.truncated | ~going_on).all(2),
        first=first,
        alive=acted.any(2),
        acted=acted.any(2),
    )
    return jax.tree.map(lambda x: x[:, :, None], rows)

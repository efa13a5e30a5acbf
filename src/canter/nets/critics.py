"""Critics of actions: parameters go in, and a value for each discrete option comes out."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from canter.nets.mlp import MLP, Noise
from canter.nets.network import Network
from canter.nets.spaces import Spaces


class Critics(eqx.Module):
    """An ensemble, whose members' atoms lie one after another on the axis of atoms.

    With `multi_pass`, each choice is valued in a pass of its own, in which the parameters that it
    doesn't use are zero (Bester et al., 2019). The passes are one batch.
    """

    members: tuple[MLP, ...]
    spaces: Spaces = eqx.field(static=True)
    multi_pass: bool = eqx.field(static=True)

    def __init__(
        self,
        spaces: Spaces,
        inputs: int,
        network: Network,
        key: Array,
        members: int,
        atoms: int = 1,
        multi_pass: bool = True,
        batch_norm: bool = False,
    ) -> None:
        inputs += spaces.privileged + spaces.action.num_parameters
        outputs = atoms * spaces.options.count
        self.members = tuple(
            MLP(inputs, outputs, network, 0.1, own_key, batch_norm=batch_norm)
            for own_key in jax.random.split(key, members)
        )
        self.spaces = spaces
        self.multi_pass = multi_pass and spaces.action.parameter_mask is not None

    def __call__(self, features: Array, parameters: Array, noise: Noise | None = None) -> Array:
        """Return `[..., atoms, choices, options]`."""
        return self.run(features, parameters, noise)[0]

    def public(self, features: Array) -> Array:
        """Return the part of the features that an actor may see."""
        hidden = self.spaces.privileged + self.spaces.action.num_parameters
        return features[..., : len(self.members[0].layers[0].weight) - hidden]

    def first(self) -> Self:
        """Return an ensemble of the first member alone."""
        return eqx.tree_at(lambda x: x.members, self, self.members[:1])

    def run(
        self,
        features: Array,
        parameters: Array,
        noise: Noise | None = None,
        choices: Array | None = None,
        counts: Array | None = None,
    ) -> tuple[Array, Self]:
        """Also return the critics with their statistics moved by the rows that `counts` marks.

        Given `choices`, only their entries of the table are right, which takes a single pass.
        """
        options, uses = self.spaces.options, self.spaces.action.parameter_mask
        passes = self.multi_pass and choices is None
        if passes:
            parameters = parameters[..., None, :] * np.asarray(uses)
            features = jnp.repeat(features[..., None, :], options.count, -2)
        elif self.multi_pass and choices is not None:
            parameters = parameters * jnp.asarray(uses)[choices[..., 0]]
        inputs, outputs, members = jnp.concatenate([features, parameters], -1), [], []
        learning = counts is not None and jnp.repeat(counts, options.count if passes else 1)
        for i, member in enumerate(self.members):
            own = noise and noise._replace(key=jax.random.fold_in(noise.key, i))
            flat, member = member.run(inputs, own, learning)
            outputs.append(flat.reshape(*flat.shape[:-1], -1, options.count))
            members.append(member)
        flat = jnp.concatenate(outputs, -2)
        if passes:
            flat = (flat * np.eye(options.count, dtype=np.float32)[:, None]).sum(-3)
        return options.table(flat), eqx.tree_at(lambda x: x.members, self, tuple(members))

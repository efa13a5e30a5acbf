"""Acting on a value for each discrete option, which DQN, PQN and SARSA share."""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Decision
from canter.algorithms.exploration import EXPLORES, EpsilonGreedy, Explorer, draw_choices
from canter.algorithms.value_heads import Scalar, ValueHead
from canter.errors import InputError
from canter.nets.options import expect
from canter.nets.spaces import Spaces
from canter.spaces.actions import Action
from canter.spaces.transition import View
from canter.spaces.trees import Tree

Q_METRICS = {
    "q_loss": "The error of the action values. It rises as the agent meets new returns; a rise "
    "without end is divergence.",
    "q": "The mean value of the actions learnt from, in normalised rewards. It should follow the "
    "return, and not run far ahead of it.",
}


class QLearning(EpsilonGreedy):
    """Its policy is an `Explorer` of a `QNetwork`."""

    METRICS: ClassVar = Q_METRICS | EpsilonGreedy.METRICS

    boltzmann_temperature: Annotated[float | None, EXPLORES] = Field(None, gt=0)
    """Explore by a softmax of the values over this, in place of the best action."""

    def head(self) -> ValueHead:
        return Scalar()

    def require_discrete(self, spaces: Spaces) -> None:
        if spaces.action.num_parameters:
            raise InputError(
                f"{self.name} needs discrete actions, but the space is {spaces.action.space}."
            )

    def act(self, policy: Explorer, view: View, memory: Tree, key: Array, sample: bool) -> Decision:
        options, (noise_key, choice_key) = policy.network.spaces.options, jax.random.split(key)
        features, memory = policy.network.torso(view, memory)
        values = self.head().mean(policy.network.table(features, noise_key if sample else None))
        choices = options.only_legal(values, view.mask).argmax(-1).astype(jnp.int32)
        if sample:
            weights = self.behaviour(policy, values, view.mask)
            choices = draw_choices(options, weights, view.mask, choice_key)
        return Decision(Action(choices, jnp.zeros((*choices.shape[:-1], 0))), memory)

    def behaviour(self, policy: Explorer, values: Array, mask: Array | None) -> Array:
        """Return the probabilities with which the policy explores, as a table."""
        options = policy.network.spaces.options
        best = options.greedy(values, mask)
        if self.boltzmann_temperature is not None:
            best = jax.nn.softmax(options.only_legal(values / self.boltzmann_temperature, mask))
        return (1 - policy.epsilon) * best + policy.epsilon * options.uniform(mask)

    def probabilities(self, policy: Explorer, view: View, memory: Tree) -> Array:
        weights = self.behaviour(policy, self._values(policy, view, memory), view.mask)
        return policy.network.spaces.options.flat(weights)

    def value(self, policy: Explorer, view: View, memory: Tree) -> Array:
        values = self._values(policy, view, memory)
        best = policy.network.spaces.options.greedy(values, view.mask)
        return expect(values[..., None, :, :], best)[..., 0]

    def _values(self, policy: Explorer, view: View, memory: Tree) -> Array:
        return self.head().mean(policy.network.table(policy.network.torso(view, memory)[0]))

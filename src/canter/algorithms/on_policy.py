"""What the algorithms that learn from each fresh rollout have in common."""

from typing import Any, ClassVar, NamedTuple

from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Algorithm, Budget, Plan
from canter.errors import InputError
from canter.nets.features import count_features
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.spaces.actions import Action
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree

_MOST_FEATURES_IN_A_COLLECTION = 2**25


class Rows(NamedTuple):
    """Steps with their targets: `[row]` in a minibatch, or with memory `[time, row]`."""

    view: View
    first: Array
    memory: Tree
    action: Action
    extras: Tree
    acted: Array
    advantage: Array
    target: Array

    @classmethod
    def of(cls, rollout: Transition, advantage: Array, target: Array) -> "Rows":
        return cls(*(getattr(rollout, name) for name in cls._fields[:-2]), advantage, target)  # type: ignore[call-arg]


class Recipe(NamedTuple):
    """An algorithm's defaults for one kind of problem."""

    collection: int
    """Steps over all copies."""
    minibatches: int
    epochs: int
    learning_rate: float
    network: Network = Network(hidden=(64, 64), activation="tanh", layer_norm=False)


PIXEL_NETWORK = Network(hidden=(), activation="relu", layer_norm=False)


class OnPolicy(Algorithm):
    RECIPE: ClassVar[Recipe] = Recipe(2048, 8, 4, 2e-3)
    PIXEL_RECIPE: ClassVar[Recipe] = Recipe(1024, 4, 3, 5e-4, PIXEL_NETWORK)

    epochs: int | None = Field(None, ge=1, le=1_000)
    """Passes over each collection."""

    def budget(self, compiled: bool) -> Budget:
        return Budget(64, 3_000_000) if compiled else Budget(16, 1_000_000)

    def recipe(self, spaces: Spaces) -> Recipe:
        """Return the defaults where there are no pixels."""
        return self.RECIPE

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        recipe = self.PIXEL_RECIPE if self.sees_pixels(spaces) else self.recipe(spaces)
        fits = _MOST_FEATURES_IN_A_COLLECTION // (
            count_features(spaces.observation) * spaces.agents
        )
        collection = min(recipe.collection * (2 if compiled else 1), fits)
        length = self.network.sequence_steps or 1
        least = min(16, recipe.collection // 16)
        steps = self.rollout_steps or -(-max(least, collection // num_envs) // length) * length
        if steps % min(length, steps):
            raise InputError(
                f"rollout_steps, {steps}, must be a multiple of network.memory_steps, {length}."
            )
        return {
            "rollout_steps": steps,
            "minibatch_size": max(32, steps * num_envs * spaces.agents // recipe.minibatches),
            **{key: getattr(recipe, key) for key in ("epochs", "learning_rate", "network")},
        }

    def plan(self) -> Plan:
        assert self.rollout_steps and self.minibatch_size and self.epochs, (
            "`resolve` fills these in"
        )
        return Plan(self.rollout_steps, self.minibatch_size, self.epochs)

"""Those who play the agents that aren't learning."""

import abc
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from canter.envs.actions import random_actions
from canter.envs.contract import Envs
from canter.errors import EnvError
from canter.spaces.leaves import leaves, zeros
from canter.spaces.trees import Tree, at, tree_map
from canter.training.actor import Actor
from canter.training.team import Team, TeamWeights, sights_of

Seats = Mapping[str, np.ndarray]
"""For each group, `bool[env, agent]`."""


class Opponent(abc.ABC):
    name: str
    state: Tree = None
    """The arrays that a checkpoint must keep."""

    @abc.abstractmethod
    def act(self, envs: Envs, seats: Seats, random: np.random.Generator) -> dict[str, Tree]:
        """Return every group's actions, of which those at `seats` are used."""


class RandomOpponent(Opponent):
    name = "random"

    def act(self, envs: Envs, seats: Seats, random: np.random.Generator) -> dict[str, Tree]:
        return {
            name: random_actions(group, envs.frames[name].view.mask, envs.num_envs, random)
            for name, group in envs.groups.items()
        }


class ScriptedOpponent(Opponent):
    """A user's function from one raw observation, and `mask` and `agent` if it takes them."""

    name = "scripted"

    def __init__(self, script: Callable[..., Any]) -> None:
        self._script, self._takes = script, inspect.signature(script).parameters

    def act(self, envs: Envs, seats: Seats, random: np.random.Generator) -> dict[str, Tree]:
        actions = {}
        for name, group in envs.groups.items():
            frame, space = envs.frames[name], group.action_space
            actions[name] = zeros(space, frame.turn.shape)
            for seat in zip(*np.nonzero(seats[name] & frame.turn), strict=True):
                obs, mask = tree_map(lambda x, seat=seat: x[seat].copy(), frame.view[:2])
                known = {"mask": mask, "agent": group.agents[seat[1]]}
                action = self._script(obs, **{k: x for k, x in known.items() if k in self._takes})
                try:
                    for leaf in leaves(space):
                        at(actions[name], leaf.path)[seat] = at(action, leaf.path)
                except (LookupError, TypeError, ValueError):
                    raise EnvError(
                        f"The opponent gave {action!r:.80}, which isn't in {space}."
                    ) from None
        return actions


class FrozenOpponent(Opponent):
    """A policy that doesn't learn."""

    def __init__(
        self, name: str, team: Team, weights: TeamWeights, sample: bool, num_envs: int
    ) -> None:
        self.name, self._sample, self._actor = name, sample, Actor(team, records=False)
        self.state = jax.device_put(team.init_memory(num_envs))
        self.use(weights)

    def use(self, weights: TeamWeights) -> None:
        self._actor.use(weights)

    def act(self, envs: Envs, seats: Seats, random: np.random.Generator) -> dict[str, Tree]:
        bits = random.integers(2**32, size=2, dtype=np.uint32)
        actions, self.state, _ = self._actor(self.state, sights_of(envs), bits, self._sample)
        return actions

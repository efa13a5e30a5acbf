"""A trained policy, which takes raw observations and gives the environment's own actions."""

from collections.abc import Callable, Mapping
from typing import Any

from canter.errors import InputError, nearest
from canter.spaces.group import SOLO, is_solo
from canter.training.seat import Acting, Seat
from canter.training.team import Team, TeamWeights


class Policy:
    """Each method takes one observation, or a batch whose arrays have one more axis in front.

    With several agents, arguments and answers are `{agent: ...}`, for whichever agents are there.
    """

    def __init__(
        self, team: Team, weights: TeamWeights, deterministic: bool, seed: int | None = None
    ) -> None:
        self.team, self.weights = team, weights
        self.deterministic = deterministic
        """How `act` chooses unless told: the way that the run was evaluated."""
        shared = Acting(team, weights, seed)
        self._seats = {x: Seat(shared, name) for name, g in team.groups.items() for x in g.agents}
        self._solo = self._seats[SOLO] if is_solo(team.groups) else None
        self._in_turns = any(group.turn_based for group in team.groups.values())
        self.observation_space = self._each(lambda seat: seat.group.observation_space)
        self.action_space = self._each(lambda seat: seat.group.action_space)

    def __repr__(self) -> str:
        spaces = f"{self.observation_space} -> {self.action_space}"
        return f"<Policy of {self.team.algorithm.name}: {spaces}>"

    def reset(self, where: Any = None) -> None:
        """Clear the memory as an episode starts: of every row, or where `where` is true."""
        if isinstance(where, Mapping):
            self._ask(lambda seat, own, _: seat.reset(own), where, None)
        else:
            self._each(lambda seat: seat.reset(where))

    def act(
        self, obs: Any, mask: Any = None, deterministic: bool | None = None, turn: Any = None
    ) -> Any:
        """Return the action. `mask` marks the legal ones, where `obs` doesn't.

        Unless agents take turns, one that is left out has left, and comes back with no memory.
        In a batch, `turn` marks the rows in which each agent moves: the others keep their memory.
        """
        sample = not (self.deterministic if deterministic is None else deterministic)
        if self._solo:
            return self._solo.act(obs, mask, sample)
        turns = {self._seats.get(str(agent)): rows for agent, rows in (turn or {}).items()}
        actions = self._ask(
            lambda x, own, legal: x.act(own, legal, sample, turns.get(x)), obs, mask
        )
        for agent in () if self._in_turns else self._seats.keys() - set(map(str, obs)):
            self._seats[agent].reset()
        return actions

    def probabilities(self, obs: Any, mask: Any = None) -> Any:
        """Return the probability of each discrete option, laid out as a flat mask is."""
        return self._ask(Seat.probabilities, obs, mask)

    def value(self, obs: Any, mask: Any = None) -> Any:
        """Return the discounted return that the policy expects, with normalisation undone."""
        if self.team.algorithm.privileged:
            raise InputError("This policy's values need the state that only training sees.")
        return self._ask(Seat.value, obs, mask)

    def _each(self, function: Callable[[Seat], Any]) -> Any:
        answers = {agent: function(seat) for agent, seat in self._seats.items()}
        return answers[SOLO] if self._solo else answers

    def _ask(self, method: Callable[[Seat, Any, Any], Any], obs: Any, mask: Any) -> Any:
        if self._solo:
            return method(self._solo, obs, mask)
        for given in (obs, {} if mask is None else mask):
            if not isinstance(given, Mapping):
                raise InputError(
                    f"This policy takes {{agent: ...}}, for any of: {', '.join(self._seats)}."
                )
        for agent in (str(x) for x in obs if str(x) not in self._seats):
            hint = nearest(agent, self._seats) or f" The agents are: {', '.join(self._seats)}."
            raise InputError(f"The policy has no agent {agent!r}.{hint}")
        masks = mask or {}
        return {x: method(self._seats[str(x)], own, masks.get(x)) for x, own in obs.items()}

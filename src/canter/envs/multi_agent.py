"""What copies with several agents share, whether those move at once or in turns."""

import contextlib
import statistics
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from canter.envs.buffers import Seat
from canter.envs.contract import ROOT, Episode
from canter.envs.copies import Copy
from canter.envs.grouping import find_groups
from canter.envs.info import Tally, mean_totals, pick
from canter.envs.layers import attribute
from canter.envs.masks import mask_in
from canter.envs.observations import read_reward
from canter.envs.simulator import Simulator
from canter.errors import EnvError
from canter.spaces.group import is_solo


class MultiAgentCopy(Copy):
    """Keeps each agent's seat, return and `info`, and the flags as they were given."""

    def __init__(self, simulator: Simulator, index: int, seed: np.random.SeedSequence) -> None:
        super().__init__(simulator, index, seed)
        self._masks_method = attribute(simulator.env, "action_masks")
        in_info = any(mask_in(info) is not None for info in self._first[1].values())
        masked = in_info or callable(self._masks_method)
        state_space = self._state.space if self._state else None
        self.groups = find_groups(simulator.env, simulator.plan, masked, state_space)
        self._picked: dict[str, Any] = {}
        self._steps: dict[str, int] = {}
        self._totals: dict[Any, float] = {}
        self._tallies: dict[Any, Tally] = {}
        self._shared_tallies: dict[str, Tally] = {}

    def episode(self, group: str | None = None) -> Episode:
        agents = [x for x, seat in self._seats.items() if group in (None, seat.group_name)]
        info = mean_totals([self._tallies[x].totals() for x in agents if x in self._tallies])
        name = group or max(self._steps, key=self._steps.__getitem__)
        info |= self._shared_tallies[name].totals()
        returns = {str(agent): self._totals[agent] for agent in agents if agent in self._totals}
        mean, own = statistics.fmean(returns.values() or [0.0]), not is_solo(self.groups)
        return Episode(
            self.index, mean, self._steps[name], info, False, group, returns if own else None
        )

    def pick_info(self, key: str) -> Any:
        return self._picked.get(key)

    def _pick(self, infos: Mapping[Any, Any]) -> None:
        self._picked = {
            key: {str(x): pick(infos[x], key) for x in self._seats if x in infos}
            for key in self.simulator.plan.info_keys
        }

    def _note_flags(self, *both: Mapping[Any, Any]) -> list[set[Any]]:
        """Write the flags to the buffers as they were given, and return the keys that are up."""
        keys = self._flag_keys
        raised = [{key for key, flag in flags.items() if flag} for flags in both]
        self.buffers.flags[self.index] = [[key in up for key in keys] for up in raised]
        self.buffers.flagged[self.index] |= [key in both[0] or key in both[1] for key in keys]
        return raised

    def _count(self, present: Collection[Any], rewards: Mapping[Any, Any], infos: Any) -> None:
        """Add a step to the episode, and keep its checked rewards in `_rewards`."""
        self._rewards = {}
        for agent in self._seats:
            if agent in rewards or agent in present:
                try:
                    self._rewards[agent] = reward = read_reward(rewards.get(agent, 0.0))
                except EnvError as error:
                    raise _of_agent(agent, error) from None
                if reward or agent in present:
                    self._totals[agent] = self._totals.get(agent, 0.0) + reward
        for key, info in infos.items():
            if key not in self._seats:
                for tally in self._shared_tallies.values():
                    tally.add(info if key == ROOT else {key: info})
            elif info:
                self._tallies.setdefault(key, Tally()).add(info)
        self._steps = {name: steps + 1 for name, steps in self._steps.items()}
        if self.simulator.plan.restart:
            self._score[0] = statistics.fmean(self._totals.values() or [0.0])
            self._length[0] = max(self._steps.values())
            self.buffers.returns[self.index] = [self._totals.get(x, np.nan) for x in self._seats]

    def _start_counting(self, only: str | None = None) -> None:
        for agent, seat in self._seats.items():
            if only in (None, name := seat.group_name):
                self._totals.pop(agent, None)
                self._tallies.pop(agent, None)
                self._steps[name], self._shared_tallies[name] = 0, Tally()

    def _check_known(self, agents: Collection[Any]) -> None:
        for agent in agents:
            if agent not in self._seats:
                raise EnvError(f"The agent {agent!r} is not one of its possible_agents.")

    def _take_seats(self) -> None:
        agents = {str(agent): agent for agent in self.simulator.env.possible_agents}
        self._seats = {
            agents[agent]: Seat(self.buffers, name, self.index, place)
            for name, group in self.groups.items()
            for place, agent in enumerate(group.agents)
        }
        self._flag_keys = [agents.get(key, key) for key in self.buffers.flag_keys]
        self.buffers.flagged[self.index, : len(agents)] = True


@contextlib.contextmanager
def blaming_agent(agent: Any) -> Iterator[None]:
    try:
        yield
    except EnvError as error:
        raise _of_agent(agent, error) from None


def _of_agent(agent: Any, error: EnvError) -> EnvError:
    return EnvError(f"For the agent {agent!r}: {error}")

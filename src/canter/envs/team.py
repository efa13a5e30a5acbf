"""A copy with several agents, who may leave and join, and whose ends may nest."""

import contextlib
import statistics
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from canter.envs.board import Seat
from canter.envs.contract import ROOT, Episode
from canter.envs.copies import Copy
from canter.envs.grouping import declared_groups, find_groups
from canter.envs.info import Tally, pick
from canter.envs.masks import mask_in, refuse_late_mask
from canter.envs.observations import read_reward
from canter.envs.plan import OLD_API, attribute
from canter.envs.simulator import Simulator
from canter.errors import EnvError, InputError


class Team(Copy):
    """A PettingZoo parallel environment."""

    def __init__(self, simulator: Simulator, index: int, seed: np.random.SeedSequence) -> None:
        env, plan = simulator.env, simulator.plan
        if plan.episode_ends == "group" and not declared_groups(env):
            raise InputError(
                "`episode_ends: group` needs an environment that declares `groups = {name: "
                '[agents]}` and accepts `reset(options={"group": name})`. Use `all` or `any`.'
            )
        super().__init__(simulator, index, seed)
        self._masks_method = attribute(env, "action_masks")
        in_info = any(mask_in(info) is not None for info in self._first[1].values())
        masked = in_info or callable(self._masks_method)
        self.groups = find_groups(env, plan, masked)
        self._picked: dict[str, Any] = {}
        self._steps: dict[str, int] = {}
        self._totals: dict[Any, float] = {}
        self._tallies: dict[Any, Tally] = {}
        self._shared_tallies: dict[str, Tally] = {}

    def step(self) -> list[Episode] | None:
        seats = self._seats
        self._log_action()
        result = self.simulator.step({agent: seats[agent].action() for agent in self._listed})
        try:
            obs, rewards, terminations, truncations, infos = result
        except (TypeError, ValueError):
            raise InputError(OLD_API.format("its `step` doesn't return five values")) from None
        terminated, truncated = self._note_flags(terminations, truncations)
        done = terminated | truncated
        rooted = ROOT in terminations or ROOT in truncations
        actors = [agent for agent, seat in seats.items() if seat.alive[0]]
        # Under a root flag, an agent that is done and still listed begins a new life at once.
        staying = {x for x in self._list(obs, done) if x in obs and (rooted or x not in done)}
        self._count(actors, rewards, infos)
        whole, ending = self._decide({*terminations, *truncations}, done, actors, staying)

        masks = self._masks(obs, infos)
        going_on = {x for x in staying - done if seats[x].group_name not in ending}
        for agent, seat in seats.items():
            with _naming(agent):
                seen = obs if seat.alive[0] else {}
                self._write_next_view(agent, seen, masks, agent in going_on)
        for agent, seat in seats.items():
            acted, name = seat.alive[0], seat.group_name
            above = (ROOT if rooted else name) if name in ending else agent
            seat.reward[0] = self._rewards.get(agent, 0.0) if acted else 0.0
            seat.terminated[0] = acted and (agent in terminated or above in terminated)
            seat.truncated[0] = acted and agent not in going_on and not seat.terminated[0]
            seat.acted[0] = acted
        for agent, seat in seats.items():
            if seat.acted[0] and agent in going_on:
                seat.first[0] = False
                for now, then in seat.views:
                    now[:] = then
            elif seat.group_name not in ending:
                self._enter(agent, obs, masks, agent in staying)

        self.board.resets[self.index] = [*(name in ending for name in self.groups), whole]
        self._picked = {
            key: {str(x): pick(infos[x], key) for x in seats if x in infos}
            for key in self.simulator.plan.info_keys
        }
        if whole:
            episode = self.episode()
            self._begin(*self._reset(None))
            return [episode]
        episodes = [self.episode(name) for name in ending]
        for name in ending:
            self._begin(*self.simulator.reset(group=name), only=name)
        return episodes

    def pick_info(self, key: str) -> Any:
        return self._picked.get(key)

    def _note_flags(self, *both: Mapping[Any, Any]) -> list[set[Any]]:
        """Write the flags to the board as they were given, and return the keys that are up."""
        keys = self._flag_keys
        raised = [{key for key, flag in flags.items() if flag} for flags in both]
        self.board.flags[self.index] = [[key in up for key in keys] for up in raised]
        self.board.flagged[self.index] |= [key in both[0] or key in both[1] for key in keys]
        return raised

    def _decide(
        self, given: set[Any], done: set[Any], actors: list[Any], staying: set[Any]
    ) -> tuple[bool, Collection[str]]:
        """Return whether the whole copy is reset, and which groups are."""
        mode, limit = self.simulator.plan.episode_ends, self.simulator.plan.time_limit
        late = [name for name, steps in self._steps.items() if limit and steps >= limit]
        if ROOT in given:
            whole = ROOT in done
        elif mode == "group":
            present = {self._seats[agent].group_name for agent in staying}
            over = {x for x in self.groups if (x in done if x in given else x not in present)}
            return False, [name for name in self.groups if name in over or name in late]
        elif mode == "any":
            whole = not staying.issuperset(actors) or not done.isdisjoint(self.groups)
        else:
            whole = not staying
        return (True, self.groups) if whole or late else (False, ())

    def _count(self, actors: list[Any], rewards: Mapping[Any, Any], infos: Any) -> None:
        self._rewards = {}
        for agent in self._seats:
            if agent in rewards or agent in actors:
                with _naming(agent):
                    self._rewards[agent] = reward = read_reward(rewards.get(agent, 0.0))
                if reward or agent in actors:
                    self._totals[agent] = self._totals.get(agent, 0.0) + reward
        for key, info in infos.items():
            if key not in self._seats:
                for tally in self._shared_tallies.values():
                    tally.add(info if key == ROOT else {key: info})
            elif info:
                self._tallies.setdefault(key, Tally()).add(info)
        self._steps = {name: steps + 1 for name, steps in self._steps.items()}
        self._score[0] = statistics.fmean(self._totals.values() or [0.0])
        self._length[0] = max(self._steps.values())

    def episode(self, group: str | None = None) -> Episode:
        agents = [x for x, seat in self._seats.items() if group in (None, seat.group_name)]
        each = [self._tallies[agent].totals() for agent in agents if agent in self._tallies]
        keys = dict.fromkeys(key for totals in each for key in totals)
        info = {key: statistics.fmean(x[key] for x in each if key in x) for key in keys}
        name = group or next(iter(self.groups))
        info |= self._shared_tallies[name].totals()
        totals = [self._totals[agent] for agent in agents if agent in self._totals]
        return Episode(
            self.index, statistics.fmean(totals or [0.0]), self._steps[name], info, group=group
        )

    def _list(self, obs: Mapping[Any, Any], done: Collection[Any]) -> list[Any]:
        """Note and return the agents from whom the environment expects an action."""
        listed = getattr(self.simulator.env, "agents", None)
        self._listed = [x for x in obs if x not in done] if listed is None else list(listed)
        for agent in self._listed:
            if agent not in self._seats:
                raise EnvError(f"The agent {agent!r} is not one of its possible_agents.")
        return self._listed

    def _masks(self, obs: Mapping[Any, Any], infos: Mapping[Any, Any]) -> dict[Any, Any]:
        masks = dict(self._masks_method()) if callable(self._masks_method) else {}
        for agent, seat in self._seats.items():
            if not seat.group.masked:
                refuse_late_mask(seat.group.action_space, infos.get(agent))
            for container in (infos.get(agent), obs.get(agent)):
                if (mask := mask_in(container)) is not None:
                    masks[agent] = mask
        return masks

    def _write_next_view(self, agent: Any, obs: Any, masks: Any, live: bool) -> None:
        seat = self._seats[agent]
        if agent not in obs:  # It is absent, or left without a last observation.
            for now, then in seat.views:
                then[:] = now
            return
        seat.write_next_obs(obs[agent])
        if seat.group.masked:
            seat.write_mask(seat.next_view, masks.get(agent), live and agent in masks)

    def _enter(self, agent: Any, obs: Any, masks: Any, present: bool) -> None:
        """Begin an agent's life, or mark it absent with nothing left of an earlier one."""
        seat = self._seats[agent]
        seat.first[0] = seat.alive[0] = present
        if present:
            with _naming(agent):
                seat.write_obs(obs[agent])
                if seat.group.masked:
                    seat.write_mask(seat.view, masks.get(agent), agent in masks)
        else:
            seat.clear()

    def _take_seats(self) -> None:
        agents = {str(agent): agent for agent in self.simulator.env.possible_agents}
        self._seats = {
            agents[agent]: Seat(self.board, name, self.index, place)
            for name, group in self.groups.items()
            for place, agent in enumerate(group.agents)
        }
        self._flag_keys = [agents.get(key, key) for key in self.board.flag_keys]
        self.board.flagged[self.index, : len(agents)] = True

    def _begin(self, obs: Any, info: Any, only: str | None = None) -> None:
        listed, masks = self._list(obs, ()), self._masks(obs, info)
        for agent, seat in self._seats.items():
            if only in (None, name := seat.group_name):
                self._enter(agent, obs, masks, agent in listed and agent in obs)
                self._totals.pop(agent, None)
                self._tallies.pop(agent, None)
                self._steps[name], self._shared_tallies[name] = 0, Tally()


@contextlib.contextmanager
def _naming(agent: Any) -> Iterator[None]:
    try:
        yield
    except EnvError as error:
        raise EnvError(f"For the agent {agent!r}: {error}") from None

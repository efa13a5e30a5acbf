"""A copy with several agents, who may leave and join, and whose ends may nest."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from canter.envs.contract import ROOT, Episode
from canter.envs.grouping import declared_groups
from canter.envs.masks import mask_in, refuse_late_mask
from canter.envs.multi_agent import MultiAgentCopy, blaming_agent
from canter.envs.plan import OLD_API
from canter.envs.simulator import Simulator
from canter.errors import InputError


class ParallelCopy(MultiAgentCopy):
    """A PettingZoo parallel environment."""

    def __init__(self, simulator: Simulator, index: int, seed: np.random.SeedSequence) -> None:
        env, plan = simulator.env, simulator.plan
        if plan.episode_ends == "group" and not declared_groups(env):
            raise InputError(
                "`episode_ends: group` needs an environment that declares `groups = {name: "
                '[agents]}` and accepts `reset(options={"group": name})`. Use `all` or `any`.'
            )
        super().__init__(simulator, index, seed)
        own = {name: group.agents for name, group in self.groups.items()}
        own = own if plan.groups is None else dict(declared_groups(env) or {})
        self._flag_above = {str(x): str(name) for name, agents in own.items() for x in agents}
        """The key of each agent's group in the environment's flags, which no spec renames."""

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
            with blaming_agent(agent):
                seen = obs if seat.alive[0] else {}
                self._write_next_view(agent, seen, masks, agent in going_on)
        self._show_state(seat.next_view for seat in seats.values())
        for agent, seat in seats.items():
            acted, name = seat.alive[0], seat.group_name
            above = agent
            if name in ending:
                above = ROOT if rooted else self._flag_above.get(str(agent), agent)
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
                if self._state:
                    self._state.show(seat.view)

        self.buffers.resets[self.index] = [*(name in ending for name in self.groups), whole]
        self._pick(infos)
        if whole:
            episode = self.episode()
            self._begin(*self._reset(None))
            return [episode]
        episodes = [self.episode(name) for name in ending]
        for name in ending:
            self._begin(*self.simulator.reset(group=name), only=name)
        return episodes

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
            whole = not staying.issuperset(actors) or bool(done & {*self._flag_above.values()})
        else:
            whole = not staying
        return (True, self.groups) if whole or late else (False, ())

    def _list(self, obs: Mapping[Any, Any], done: Collection[Any]) -> list[Any]:
        """Note and return the agents from whom the environment expects an action."""
        listed = getattr(self.simulator.env, "agents", None)
        self._listed = [x for x in obs if x not in done] if listed is None else list(listed)
        self._check_known(self._listed)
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
            with blaming_agent(agent):
                seat.write_obs(obs[agent])
                if seat.group.masked:
                    seat.write_mask(seat.view, masks.get(agent), agent in masks)
        else:
            seat.clear()

    def _begin(self, obs: Any, info: Any, only: str | None = None) -> None:
        listed, masks = self._list(obs, ()), self._masks(obs, info)
        for agent, seat in self._seats.items():
            if only in (None, seat.group_name):
                self._enter(agent, obs, masks, agent in listed and agent in obs)
        self._show_state(seat.view for seat in self._seats.values())
        self._start_counting(only)

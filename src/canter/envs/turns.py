"""A copy whose agents take turns. One step is one agent's move."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from canter.envs.contract import Episode
from canter.envs.masks import mask_in, refuse_late_mask
from canter.envs.multi_agent import MultiAgentCopy, blaming_agent
from canter.envs.simulator import Simulator
from canter.errors import EnvError, InputError


class TurnBasedCopy(MultiAgentCopy):
    """A PettingZoo AEC environment. An agent is observed only at its turn and at its end."""

    _mover: Any
    _playing: list[Any]
    """The agents that are there and haven't ended."""

    def __init__(self, simulator: Simulator, index: int, seed: np.random.SeedSequence) -> None:
        if simulator.plan.episode_ends == "group":
            raise InputError(
                "`episode_ends: group` is for parallel environments, and this one is turn-based. "
                "Use `all` or `any`."
            )
        super().__init__(simulator, index, seed)

    def step(self) -> list[Episode] | None:
        self._log_action()
        whole = self.simulator.run(self._move)
        self.buffers.resets[self.index] = whole
        if not whole:
            return None
        episode = self.episode()
        self._begin(*self._reset(None))
        return [episode]

    def _move(self) -> bool:
        """Make the move and write what came of it. Say whether the episode is over."""
        env, plan, seats = self.simulator.env, self.simulator.plan, self._seats
        mover, before = self._mover, self._playing
        env.step(seats[mover].action())
        # Retiring an agent clears the rewards and drops its `info`, so these come first.
        rewards, infos = dict(env.rewards), dict(env.infos)
        if self._state:
            self._state.read()
        for seat in seats.values():
            for now, then in seat.views:
                then[:] = now
        terminated, truncated = self._retire(before)
        playing = self._list()
        ended = {x for x in before if x in terminated or x in truncated or x not in playing}
        late = max(self._steps.values()) + 1 == plan.time_limit
        whole = late or not playing or (plan.episode_ends == "any" and bool(ended))

        seen = [x for x in before if x not in ended] if whole else []
        for agent in seen:
            self._observe(agent, live=False)
        ended.update(seen)
        turn = None if whole else env.agent_selection
        # An agent's `info` is news at its next turn or its end, as `last` would give it.
        moved = [x for x in before if x == mover or not seats[x].first[0]]
        told = [x for x in before if x in ended or (x == turn and x in moved)]
        self._count(before, rewards, {x: infos[x] for x in told if x in infos})
        self._pick(infos)
        self._note_flags(dict.fromkeys(terminated, True), dict.fromkeys(truncated, True))

        for agent, seat in seats.items():
            seat.reward[0] = self._rewards.get(agent, 0.0)
            seat.terminated[0] = agent in terminated
            seat.truncated[0] = agent in ended and agent not in terminated
            if self._state:
                self._state.show(seat.next_view)
        seats[mover].first[0] = False
        if not whole:
            self._give_turn(playing, going_on=[x for x in before if x not in ended])
            if turn not in ended:
                for now, then in seats[turn].views:
                    then[:] = now
        # Last, because it tells `restart` that the step is whole.
        for agent, seat in seats.items():
            seat.acted[0] = agent == mover
        return whole

    def _retire(self, before: Collection[Any]) -> tuple[set[Any], set[Any]]:
        """Return who has terminated and who is truncated, once each has had its last view."""
        env, retired = self.simulator.env, set()
        terminated, truncated = set[Any](), set[Any]()
        while True:
            terminations, truncations = env.terminations, env.truncations
            for agent in before:
                ends = terminations.get(agent), truncations.get(agent)
                if any(ends) and agent not in terminated and agent not in truncated:
                    if agent in env.agents:
                        self._observe(agent, live=False)
                    terminated.update([agent] if ends[0] else ())
                    truncated.update([agent] if ends[1] else ())
            done = [x for x in env.agents if terminations[x] or truncations[x]]
            # One that has ended may wait for its turn before it is retired.
            if not done or (agent := env.agent_selection) not in done or agent in retired:
                return terminated, truncated
            retired.add(agent)
            env.step(None)

    def _list(self) -> list[Any]:
        env = self.simulator.env
        terminations, truncations = env.terminations, env.truncations
        playing = [x for x in env.agents if not (terminations[x] or truncations[x])]
        self._check_known(playing)
        return playing

    def _observe(self, agent: Any, live: bool) -> None:
        """Write the view of the agent that is to move, or else the last view of one that ends."""
        env, seat = self.simulator.env, self._seats[agent]
        obs = env.observe(agent)
        if obs is None and not live:  # It keeps the last one that it had.
            return
        mask, info = mask_in(obs), env.infos.get(agent)
        mask = mask_in(info) if mask is None else mask
        if not seat.group.masked:
            refuse_late_mask(seat.group.action_space, info)
        elif mask is None and live and callable(self._masks_method):
            mask = self._masks_method()
            mask = mask.get(agent, mask) if isinstance(mask, Mapping) else mask
        with blaming_agent(agent):
            (seat.write_obs if live else seat.write_next_obs)(obs)
            if seat.group.masked:
                view = seat.view if live else seat.next_view
                seat.write_mask(view, mask, live and mask is not None)

    def _give_turn(self, playing: list[Any], going_on: Collection[Any]) -> None:
        """Seat the agents that are `playing`, and show its view to the one that is to move."""
        mover = self.simulator.env.agent_selection
        if mover not in playing:
            raise EnvError(
                f"It is the turn of {mover!r}, who has ended or isn't in `agents`. `step(None)` "
                "must remove an agent that has ended, as `self._was_dead_step(action)` does."
            )
        for agent, seat in self._seats.items():
            if agent not in going_on:
                seat.clear()
                seat.first[0] = seat.alive[0] = agent in playing
            seat.turn[0] = agent == mover
            if self._state:
                self._state.show(seat.view)
        self._mover, self._playing = mover, playing
        self._observe(mover, live=True)

    def _begin(self, obs: Any, info: Any) -> None:
        if self._state:
            self.simulator.run(self._state.read)
        self.simulator.run(self._give_turn, self._list(), ())
        self._start_counting()

"""A copy with one agent. Its `step` is the innermost loop of most runs."""

from typing import Any

import numpy as np

from canter.envs.actions import read_parameter_mask
from canter.envs.buffers import Seat
from canter.envs.contract import Episode
from canter.envs.copies import Copy
from canter.envs.grouping import solo_spaces
from canter.envs.info import Tally, pick
from canter.envs.layers import attribute
from canter.envs.masks import mask_finder, refuse_late_mask
from canter.envs.observations import LARGEST, read_reward
from canter.envs.plan import OLD_API
from canter.envs.simulator import Simulator
from canter.errors import InputError
from canter.spaces.group import SOLO, Group
from canter.spaces.transition import MASK_KEY

_PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32})


class SoloCopy(Copy):
    """A Gymnasium environment."""

    _total: float
    _steps: int
    _tally: Tally
    _info: Any = None

    def __init__(self, simulator: Simulator, index: int, seed: np.random.SeedSequence) -> None:
        env = simulator.env
        observations, actions = solo_spaces(env.observation_space, env.action_space, simulator.plan)
        super().__init__(simulator, index, seed)
        self._restarts = simulator.plan.restart
        self._find_mask = mask_finder(actions, *self._first, attribute(env, "action_masks"))
        masked = self._find_mask is not None
        self.groups = {
            SOLO: Group(
                observations,
                actions,
                (SOLO,),
                masked,
                read_parameter_mask(attribute(env, "parameter_mask")),
                privileged_space=self._state.space if self._state else None,
            )
        }

    def step(self) -> list[Episode] | None:
        seat = self._seat
        self._log_action()
        result = self.simulator.step(seat.action())
        try:
            obs, reward, terminated, truncated, info = result
        except (TypeError, ValueError):
            raise InputError(OLD_API.format("its `step` doesn't return five values")) from None

        if type(reward) not in _PLAIN_NUMBERS or not (
            -LARGEST <= (reward := float(reward)) <= LARGEST
        ):
            reward = read_reward(reward)
        seat.write_next_obs(obs)
        if self._state:
            self._show_state([seat.next_view])
        ended = terminated or truncated
        if self._find_mask:
            seat.write_mask(seat.next_view, self._find_mask(obs, info), not ended)
        if info:
            if MASK_KEY in info and not self._find_mask:
                refuse_late_mask(seat.group.action_space, info)
            self._tally.add(info)
        self._info = info
        self._total += reward
        self._steps += 1
        if self._restarts:
            self._score[0], self._length[0] = self._total, self._steps
        seat.reward[0] = reward
        seat.acted[0] = True
        if ended or self._steps == 1:  # In between, these stay down.
            seat.first[0], seat.terminated[0], seat.truncated[0] = False, terminated, truncated

        if not ended:
            for now, then in seat.views:
                now[:] = then
            return None
        episode = self.episode()
        if keys := self.simulator.plan.info_keys:  # The reset may reuse the dictionary.
            self._info = {key: pick(info, key) for key in keys}
        self._begin(*self._reset(None))
        return [episode]

    def episode(self) -> Episode:
        return Episode(self.index, self._total, self._steps, self._tally.totals())

    def pick_info(self, key: str) -> Any:
        return pick(self._info, key)

    def _take_seats(self) -> None:
        self._seat = Seat(self.buffers, SOLO, self.index, 0)

    def _begin(self, obs: Any, info: Any) -> None:
        seat = self._seat
        seat.write_obs(obs)
        if self._state:
            self._show_state([seat.view])
        if self._find_mask:
            seat.write_mask(seat.view, self._find_mask(obs, info), True)
        seat.first[0] = seat.alive[0] = True
        self._total, self._steps, self._tally = 0.0, 0, Tally()

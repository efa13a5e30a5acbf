"""Observations that leave their space."""

import gymnasium
import numpy as np

from canter.envs.contract import Envs
from canter.envs.padding import sets_in
from canter.spaces.group import SOLO
from canter.spaces.leaves import leaves
from canter.spaces.sets import PRESENT
from canter.spaces.trees import at

_SLACK = 1e-6
"""How far past a bound, as a share of it, rounding alone can put a value."""


class Bounds:
    """Reports each `Box` of the observations the first time that a value is outside it."""

    def __init__(self, envs: Envs, problems: list[str]) -> None:
        self._problems, self._boxes = problems, {}
        for name, group in envs.groups.items():
            whose = "" if group.agents == (SOLO,) else f" of {name!r}"
            sets = [found.path for found in sets_in(group.observation_space)]
            for leaf in leaves(group.observation_space):
                if isinstance(leaf.space, gymnasium.spaces.Box):
                    low, high = (x.astype(float) for x in (leaf.space.low, leaf.space.high))
                    wide = low - _SLACK * abs(low), high + _SLACK * abs(high)
                    inside = [path for path in sets if leaf.path[: len(path)] == path]
                    self._boxes[leaf.name("obs") + whose] = envs.frames[name], leaf, inside, *wide

    def look(self) -> None:
        for name, (frame, leaf, inside, low, high) in list(self._boxes.items()):
            ended = frame.terminated | frame.truncated
            for view, there in ((frame.next_view, frame.acted | ended), (frame.view, frame.turn)):
                values = at(view.obs, leaf.path)[there]
                outside = (values < low) | (values > high)
                for path in inside:  # Padding is not the environment's doing.
                    outside[at(view.obs, path)[PRESENT][there] == 0] = False
                if outside.any():
                    row, *index = np.argwhere(outside)[0].tolist()
                    value, *ends = (
                        x[*index] for x in (values[row], leaf.space.low, leaf.space.high)
                    )
                    self._problems.append(
                        f"{name} left its space: {f'element {index}' if index else 'it'} was "
                        f"{value:.7g}, outside [{ends[0]:.7g}, {ends[1]:.7g}]. Widen the bounds, "
                        "or clip the value."
                    )
                    del self._boxes[name]
                    break

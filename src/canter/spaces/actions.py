"""Any action space as the two arrays that algorithms work with, and the way back."""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np
from gymnasium import Space, spaces

from canter.errors import InputError
from canter.spaces.leaves import Leaf, assemble, categories, choice_sizes, leaves
from canter.spaces.trees import Array, Tree, at

# Environments write "no bound" as the largest float too, and nothing is learnt across such a span.
_FARTHEST_BOUND = 1e30
_FARTHEST_WHOLE = 2**31 - 2**7
"""The largest float32 that is an int32 too."""
_ROUNDING = 1e-3
"""How far past a bound a recorded action may lie, where its range is [-1, 1]."""


class Action(NamedTuple):
    """An action as an algorithm sees it. Either part may be empty."""

    choices: Array
    """`int[..., choices]`, each counted from 0."""
    parameters: Array
    """`float[..., parameters]`, with a bounded one's range mapped to [-1, 1]."""


class ActionCodec:
    """The layout of an action space, with the scaling between it and an `Action`."""

    def __init__(self, space: Space, parameter_mask: Sequence[Sequence[int]] | None = None) -> None:
        self.space = space
        self.choice_sizes = choice_sizes(space)
        self.num_parameters = sum(x.size for x in leaves(space) if isinstance(x.space, spaces.Box))
        for leaf in leaves(space):
            if isinstance(leaf.space, spaces.Box) and leaf.space.dtype.kind in "iu":
                sizes = np.abs(np.array([leaf.space.low, leaf.space.high], float))
                if ((sizes > 2**31) & (sizes < 2**62)).any():
                    raise InputError(
                        f"{leaf.name('action')} has bounds beyond 32 bits. Make it a Box of floats."
                    )
        self.parameter_mask = None if parameter_mask is None else self._checked(parameter_mask)

    @property
    def layout(self) -> tuple[tuple[int, ...], int]:
        return self.choice_sizes, self.num_parameters

    @property
    def bounded(self) -> bool:
        """Whether parameters from -1 to 1 reach every action."""
        boxes = (leaf.space for leaf in leaves(self.space) if isinstance(leaf.space, spaces.Box))
        return all(_has_bounds(box).all() for box in boxes)

    def decode(self, xp: ModuleType, action: Action) -> Tree:
        """Return the space's own action, inside its bounds."""
        batch = action.choices.shape[:-1]
        values, choice, parameter = [], 0, 0
        for leaf in leaves(self.space):
            if (found := categories(leaf.space)) is not None:
                value = action.choices[..., choice : choice + leaf.size] + found[1].astype(np.int32)
                choice += leaf.size
            else:
                value = scale(xp, leaf, action.parameters[..., parameter : parameter + leaf.size])
                parameter += leaf.size
            values.append(value.reshape(batch + leaf.shape))
        return assemble(self.space, values)

    def encode(self, action: Tree) -> Action:
        """Return what `decode` turns into `action`, whose arrays are `[row, ...]`, or refuse it."""
        rows = len(at(action, leaves(self.space)[0].path))
        choices, parameters = [np.zeros((rows, 0))], [np.zeros((rows, 0))]
        for leaf in leaves(self.space):
            value = np.asarray(at(action, leaf.path)).reshape(rows, leaf.size)
            if (found := categories(leaf.space)) is not None:
                choices.append(value - found[1])
            else:
                parameters.append(_unscale(leaf, value))
        return Action(np.hstack(choices).astype(np.int32), np.hstack(parameters, dtype=np.float32))

    def _checked(self, rows: Sequence[Sequence[int]]) -> np.ndarray:
        if len(self.choice_sizes) != 1 or not self.num_parameters:
            raise InputError(
                "parameter_mask needs a hybrid action, one Discrete with Box parameters, "
                f"but the action space is {self.space}."
            )
        shape = (self.choice_sizes[0], self.num_parameters)
        fits = len(rows) == shape[0] and all(len(row) == shape[1] for row in rows)
        if not fits or not np.isin(rows, (0, 1)).all():
            raise InputError(
                f"parameter_mask needs {shape[0]} rows, one for each choice, of {shape[1]} zeros "
                f"and ones, one for each parameter, but it is {[list(row) for row in rows]}."
            )
        return np.array(rows, bool)


def infer_parameter_mask(space: Space) -> tuple[tuple[int, ...], ...] | None:
    """Return the mask of a `Discrete` beside a `Tuple` with one `Box` for each of its choices."""
    if not isinstance(space, spaces.Tuple | spaces.Dict) or len(space) != 2:
        return None
    parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
    choice, boxes = sorted(parts, key=lambda part: not isinstance(part, spaces.Discrete))
    if not (isinstance(choice, spaces.Discrete) and isinstance(boxes, spaces.Tuple)):
        return None
    if len(boxes) != choice.n or not all(isinstance(box, spaces.Box) for box in boxes):
        return None
    rows = np.eye(len(boxes), dtype=int).repeat([leaf.size for leaf in leaves(boxes)], axis=1)
    return tuple(map(tuple, rows.tolist()))


def _has_bounds(box: spaces.Box) -> np.ndarray:
    """Return `bool[2, size]`, for the low bounds and the high."""
    farthest = _FARTHEST_BOUND if box.dtype.kind == "f" else _FARTHEST_WHOLE
    return np.array([-box.low.astype(float), box.high], float).reshape(2, -1) < farthest


def _ranges(box: spaces.Box) -> tuple[np.ndarray, ...]:
    """Return the flat bounds, then the centre and the radius of what [-1, 1] stands for."""
    low, high = (bound.ravel().astype(np.float64) for bound in (box.low, box.high))
    whole = box.dtype.kind != "f"
    has_low, has_high = _has_bounds(box)
    # A missing bound is put 2 from the other one. Half a unit more gives whole ends a full share.
    start = np.where(has_low, low, np.where(has_high, high - 2, -1)) - whole / 2
    end = np.where(has_high, high, np.where(has_low, low + 2, 1)) + whole / 2
    return low, high, (start + end) / 2, (end - start) / 2


def _unscale(leaf: Leaf, value: np.ndarray) -> np.ndarray:
    low, high, centre, radius = _ranges(leaf.space)
    inside = np.clip(value, low, high)
    if (outside := np.abs(value - inside) > _ROUNDING * radius).any():
        raise InputError(
            f"{leaf.name('actions')} holds {value[outside][0]}, which is outside {leaf.space}. "
            "If the environment clips its actions, clip the recorded ones too."
        )
    return (inside - centre) / np.where(radius > 0, radius, 1)


def scale(xp: ModuleType, leaf: Leaf, unit: Array) -> Array:
    """Return the values of a `Box` that `unit[..., leaf.size]`, from -1 to 1, stands for."""
    low, high, centre, radius = _ranges(leaf.space)
    value = np.float32(centre) + np.float32(radius) * unit
    if leaf.space.dtype.kind != "f":
        value = xp.round(xp.clip(value, -_FARTHEST_WHOLE, _FARTHEST_WHOLE)).astype(np.int32)
        low, high = (np.clip(x, -(2**31), 2**31 - 1).astype(np.int32) for x in (low, high))
        return xp.clip(value, low, high)
    return xp.clip(value, _inward(low, np.inf), _inward(high, -np.inf))


def _inward(bound: np.ndarray, toward: float) -> np.ndarray:
    """Round to float32 without leaving the space: float32(0.1) is above a float64 bound of 0.1."""
    largest = np.finfo(np.float32).max
    rounded = np.clip(bound, -largest, largest).astype(np.float32)
    outside = rounded < bound if toward > 0 else rounded > bound
    return np.where(outside, np.nextafter(rounded, np.float32(toward)), rounded)

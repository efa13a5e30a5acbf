"""Masks of legal actions, from the forms that environments give to one flat array."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from canter.errors import InputError
from canter.spaces.leaves import choice_sizes
from canter.spaces.transition import MASK_KEY


def mask_in(container: Any) -> Any:
    """Return the mask in an observation or an `info`, as it was given, or `None`."""
    return container.get(MASK_KEY) if isinstance(container, Mapping) else None


def mask_finder(
    action_space: Space, obs: Any, info: Any, method: Callable[[], Any] | None
) -> Callable[[Any, Any], Any] | None:
    """Return a function of `(obs, info)` that looks for masks where a reset gave one, if it did."""
    if not choice_sizes(action_space):
        return None
    if mask_in(obs) is not None:
        return lambda obs, info: mask_in(obs)
    if mask_in(info) is not None:
        return lambda obs, info: mask_in(info)
    return (lambda obs, info: method()) if callable(method) else None


def refuse_late_mask(action_space: Space, info: Any) -> None:
    """Refuse a mask from a step when the first reset gave none, since it would go unread."""
    if mask_in(info) is not None and choice_sizes(action_space):
        raise InputError(
            f"`step` gives info[{MASK_KEY!r}] but `reset` doesn't, so the first action of an "
            "episode could be illegal. Return the mask from `reset` too."
        )


def flatten_mask(mask: Any, action_space: Space) -> np.ndarray:
    """Return `mask` as `bool[..., sum(choice_sizes)]`, keeping any leading batch axes.

    It may be flat already, have one mask for each choice, or be nested as the action space is.
    """
    sizes = choice_sizes(action_space)
    if isinstance(mask, Mapping) and isinstance(action_space, spaces.Dict):
        keys = sorted(action_space.spaces)
        return _join([(mask.get(key), action_space[key]) for key in keys])
    if isinstance(mask, tuple | list) and any(part is None or _is_nested(part) for part in mask):
        if isinstance(action_space, spaces.Tuple) and len(mask) == len(action_space.spaces):
            parts = list(zip(mask, action_space.spaces, strict=True))
        elif len(mask) == len(sizes):
            parts = list(zip(mask, map(spaces.Discrete, sizes), strict=True))
        else:
            parts = []
        if parts and not (isinstance(mask, list) and _is_flat(mask[0], sum(sizes))):
            return _join(parts)
    try:
        array = np.asarray(mask)
    except ValueError:
        array = np.asarray(None)
    if array.shape[-1:] != (sum(sizes),):
        if len(set(sizes)) != 1 or array.shape[-2:] != (len(sizes), sizes[0]):
            raise InputError(
                f"An action mask of shape {array.shape} doesn't fit {action_space}. Give a flat "
                f"mask of {sum(sizes)}, or a tuple of masks with the sizes {sizes}."
            )
        array = array.reshape(*array.shape[:-2], -1)
    legal = array.astype(bool)
    if array.dtype != bool and (legal != array).any():
        raise InputError(f"An action mask holds 1 for legal and 0 for not, but this is {array}.")
    return legal


def without_options(mask: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """Return, for each option of a flat mask, whether its choice has no legal option at all."""
    starts = np.cumsum((0, *sizes[:-1]))
    return np.repeat(~np.logical_or.reduceat(mask, starts, axis=-1), sizes, axis=-1)


def _is_nested(part: Any) -> bool:
    return isinstance(part, tuple | list | Mapping) or np.ndim(part) > 0


def _is_flat(part: Any, size: int) -> bool:
    return isinstance(part, list | np.ndarray) and len(part) == size


def _join(parts: list[tuple[Any, Space]]) -> np.ndarray:
    flat = [
        np.ones(size, bool) if mask is None else flatten_mask(mask, space)
        for mask, space in parts
        if (size := sum(choice_sizes(space)))
    ]
    batch = np.broadcast_shapes(*(part.shape[:-1] for part in flat))
    return np.concatenate([np.broadcast_to(x, batch + x.shape[-1:]) for x in flat], axis=-1)

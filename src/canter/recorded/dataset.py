"""Episodes as arrays, and their check against the spaces that they are to be learnt in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import Space

from canter.envs.masks import flatten_mask, mask_in
from canter.envs.observations import LARGEST, read_observation
from canter.errors import EnvError, InputError
from canter.spaces.actions import Action, ActionCodec
from canter.spaces.group import Group
from canter.spaces.leaves import choice_sizes, leaves
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree, at, tree_map

_FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")


@dataclass(frozen=True)
class Dataset:
    """Episodes laid out as Minari's are, each a mapping or an object with those fields.

    An episode of T steps has T + 1 `observations`, and T `actions`, `rewards`, `terminations` and
    `truncations`. The spaces are needed only where no environment gives them.
    """

    episodes: Sequence[Any] = field(repr=False)
    observation_space: Space | None = None
    action_space: Space | None = None
    name: str = "dataset"
    """What messages call it."""

    def __post_init__(self) -> None:
        if not isinstance(self.episodes, Iterable) or isinstance(self.episodes, Mapping | str):
            raise InputError(
                f"{self.name}: give a Minari id or a list of episodes, not a "
                f"{type(self.episodes).__name__}."
            )
        object.__setattr__(self, "episodes", list(self.episodes))
        if not self.episodes:
            raise InputError(f"{self.name} is empty: it has no episodes.")

    def has_masks(self) -> bool:
        return _masks(self.episodes[0]) is not None

    def steps(self, group: Group) -> list[Transition]:
        """Return each episode in arrays `[time, ...]`, with its actions as algorithms see them."""
        episodes, codec = [], ActionCodec(group.action_space)
        for number, episode in enumerate(self.episodes):
            try:
                episodes.append(_read(episode, group, codec))
            except (EnvError, InputError) as error:
                raise InputError(f"{self.name}, episode {number}: {error}") from None
        return episodes


def _read(episode: Any, group: Group, codec: ActionCodec) -> Transition:
    given = {name: _field(episode, name) for name in _FIELDS}
    if missing := [name for name, value in given.items() if value is None]:
        raise InputError(f"It has no {missing[0]!r}. An episode has: {', '.join(_FIELDS)}.")
    reward, terminated, truncated = (_numbers(given[name], name) for name in _FIELDS[2:])
    if not (count := len(reward)):
        raise InputError("It is empty.")
    _require_length("terminations", terminated, count)
    _require_length("truncations", truncated, count)
    terminated, truncated = terminated != 0, truncated != 0
    ended = terminated | truncated
    if ended[:-1].any():
        raise InputError(f"It ends at step {ended.argmax() + 1} of {count}. Split it there.")
    if not ended[-1]:
        raise InputError(
            "It is cut short: its last step is neither terminated nor truncated. If that is all "
            "there is of it, mark that step as truncated."
        )
    obs = _arrays(given["observations"], group.observation_space, "observations", count + 1)
    action = codec.encode(_arrays(given["actions"], group.action_space, "actions", count))
    views = View(obs, _read_masks(episode, group, action) if group.masked else None)
    view, next_view = tree_map(lambda x: x[:-1], views), tree_map(lambda x: x[1:], views)
    first, always = np.arange(count) == 0, np.ones(count, bool)
    return Transition(view, action, reward, next_view, terminated, truncated, first, always, always)


def _field(episode: Any, name: str) -> Any:
    return episode.get(name) if isinstance(episode, Mapping) else getattr(episode, name, None)


def _masks(episode: Any) -> Any:
    found = mask_in(_field(episode, "observations"))
    return mask_in(_field(episode, "infos")) if found is None else found


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values, np.float64).reshape(len(values))
    except (TypeError, ValueError):
        raise InputError(f"Its {name} must be one number for each step.") from None
    if not (finite := np.abs(array) <= LARGEST).all():
        raise InputError(f"Its {name} hold {array[~finite][0]}, which is not a finite float32.")
    return array.astype(np.float32)


def _require_length(name: str, values: Any, count: int) -> None:
    if (found := len(values)) != count:
        fault = "is cut short: it has" if found < count else "has"
        rule = ", the last being where it ended" if name.startswith("observations") else ""
        raise InputError(f"It {fault} {found} {name}, and its rewards call for {count}{rule}.")


def _arrays(values: Any, space: Space, name: str, count: int) -> Tree:
    for leaf in leaves(space):
        try:
            _require_length(leaf.name(name), at(values, leaf.path), count)
        except (LookupError, TypeError):
            raise InputError(f"It has no array {leaf.name(name)}, which {space} needs.") from None
    try:
        return read_observation(values, space, (count,))
    except EnvError as error:
        raise InputError(name + str(error).removeprefix("obs")) from None


def _read_masks(episode: Any, group: Group, action: Action) -> np.ndarray:
    if (given := _masks(episode)) is None:
        raise InputError(
            "It has no masks of legal actions. Give one for each observation, as 'action_mask' "
            "in its `observations` or its `infos`."
        )
    masks = np.atleast_2d(flatten_mask(given, group.action_space))
    _require_length("masks", masks, len(action.choices) + 1)
    starts = np.cumsum((0, *choice_sizes(group.action_space)[:-1]))
    legal = np.take_along_axis(masks[:-1], action.choices + starts, 1).all(1)
    if not legal.all():
        raise InputError(f"The action of step {legal.argmin() + 1} is one that its mask forbids.")
    return masks

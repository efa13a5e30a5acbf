"""Transforms as a spec writes them: `grey_scale`, or `{name: frame_stack, frames: 4}`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from canter.errors import InputError, nearest
from canter.settings import class_name, find_part
from canter.transforms.actions import DiscretizeActions, RescaleActions
from canter.transforms.episodes import EpisodeReturn, FirstStep, FrameStack, StepCounter
from canter.transforms.images import Crop, GreyScale, Resize
from canter.transforms.normalize import NormalizeObservations, NormalizeRewards
from canter.transforms.structure import Concatenate, Rename, Select
from canter.transforms.transform import Transform, snake_name
from canter.transforms.values import (
    Cast,
    ClipObservations,
    ClipRewards,
    ScaleObservations,
    ScaleRewards,
)

TRANSFORMS: dict[str, type[Transform]] = {
    "cast": Cast,
    "clip_observations": ClipObservations,
    "clip_rewards": ClipRewards,
    "concatenate": Concatenate,
    "crop": Crop,
    "discretize_actions": DiscretizeActions,
    "episode_return": EpisodeReturn,
    "first_step": FirstStep,
    "frame_stack": FrameStack,
    "grey_scale": GreyScale,
    "normalize_observations": NormalizeObservations,
    "normalize_rewards": NormalizeRewards,
    "rename": Rename,
    "rescale_actions": RescaleActions,
    "resize": Resize,
    "scale_observations": ScaleObservations,
    "scale_rewards": ScaleRewards,
    "select": Select,
    "step_counter": StepCounter,
}


def parse_transform(
    value: Any, parts: Sequence[type] = (), load: Callable[[str], object] | None = None
) -> Transform:
    """Return the transform that `value` describes.

    A user's class is found by its name in `parts`. Nothing is imported unless `load` is given.
    """
    if isinstance(value, Transform):
        return value
    if isinstance(value, type) and issubclass(value, Transform):
        return value.parse({})
    settings = dict(value) if isinstance(value, Mapping) else {"name": value}
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise InputError(
            "A transform is a name such as grey_scale, a mapping such as "
            f"{{name: frame_stack, frames: 4}} or a Transform, not {value!r:.80}."
        )
    cls = _find(name, parts, load)
    try:
        return cls.parse(settings)
    except InputError as error:
        raise InputError(f"Transform {name}: {error}") from None


def dump_transform(transform: Transform, name_of: Callable[[type], str | None]) -> dict[str, Any]:
    """Return JSON that `parse_transform` reads. `name_of` gives a class an importable name."""
    cls = type(transform)
    if "name" in cls.model_fields:
        raise InputError(f"{cls.__name__} has a setting `name`, which specs use. Call it another.")
    name = snake_name(cls) if cls in TRANSFORMS.values() else name_of(cls) or cls.__name__
    return {"name": name, **transform.model_dump(mode="json")}


def _find(
    name: str, parts: Sequence[type], load: Callable[[str], object] | None
) -> type[Transform]:
    if name in TRANSFORMS:
        return TRANSFORMS[name]
    own, found = class_name(name), find_part(name, parts, load)
    if found is None and (":" in name or not name.islower()):
        raise InputError(
            f"The transform {own} is not one of Canter's: pass its class, as in parts=[{own}]."
            + ("" if ":" in name else nearest(name, TRANSFORMS))
        )
    if found is None:
        hint = nearest(name, TRANSFORMS) or f" The transforms are: {', '.join(TRANSFORMS)}."
        raise InputError(f"There is no transform {name!r}.{hint}")
    if not (isinstance(found, type) and issubclass(found, Transform)):
        raise InputError(f"{name} is not a subclass of canter.Transform.")
    return found

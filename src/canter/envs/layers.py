"""Reaching the attributes of an environment through its wrappers."""

import itertools
from typing import Any

from canter.errors import InputError, nearest


def layers(env: Any) -> list[Any]:
    """Return `env` and each environment inside it, outermost first."""
    found = [env]
    while True:
        held = getattr(found[-1], "__dict__", {})
        inner = held.get("env", held.get("aec_env"))
        if not hasattr(inner, "step") or any(inner is layer for layer in found):
            return found
        found.append(inner)


def held_environments(env: Any) -> list[Any]:
    """Return `env` and the environments that it holds, under any name and however deep."""
    found = {id(env): env}
    for holder in (pending := [env]):
        for value in getattr(holder, "__dict__", {}).values():
            many = value.values() if type(value) is dict else value
            parts = many if type(value) in (dict, list, tuple) else [value]
            for part in itertools.takewhile(lambda x: hasattr(type(x), "step"), parts):
                if id(part) not in found:
                    pending.append(found.setdefault(id(part), part))
    return pending


def owner(env: Any, name: str) -> Any:
    """Return the outermost layer of `env` that itself has the attribute `name`, or `None`."""
    for layer in layers(env):
        if name in getattr(layer, "__dict__", ()) or hasattr(type(layer), name):
            return layer
    return env if hasattr(env, name) else None


def attribute(env: Any, name: str) -> Any:
    """Return the attribute `name` of whichever layer has it, or `None`."""
    return getattr(owner(env, name), name, None)


def call(env: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call the method `name` of whichever layer has it, or read the attribute."""
    if (layer := owner(env, name)) is None:
        known = {key for layer in layers(env) for key in dir(layer)}
        raise InputError(f"The environment has no attribute {name!r}.{nearest(name, known)}")
    found = getattr(layer, name)
    return found(*args, **kwargs) if callable(found) else found


def set_attr(env: Any, name: str, value: Any) -> None:
    """Set `name` on whichever layer has it, or else on the innermost."""
    layer = owner(env, name)
    setattr(getattr(env, "unwrapped", env) if layer is None else layer, name, value)

"""Tell whether what a user gave as an environment is a task. JAX is imported only if it is."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium

from canter.envs.naming import load_name
from canter.errors import InputError, nearest
from canter.tasks.ids import NAMESPACE, TASKS
from canter.tasks.task import Task


def find_task(env: Any, kwargs: Mapping[str, Any] | None = None) -> Task | None:
    """Return the task that `env` is or names. Anything else gives `None`, and is not built."""
    kwargs = kwargs or {}
    found = _load(env) if isinstance(env, str) else env
    if isinstance(found, type) and issubclass(found, Task):
        return _build(found, kwargs)
    if isinstance(found, Task):
        if kwargs:
            raise InputError(
                f"This {type(found).__name__} is already built, so it can't take the keyword "
                f"arguments {sorted(kwargs)}. Remove them, or give its class."
            )
        return found
    return None


def as_gymnasium(
    env: Any, kwargs: Mapping[str, Any] | None = None
) -> Callable[[], gymnasium.Env] | None:
    """Return a factory of Gymnasium environments for whatever `find_task` finds, else `None`."""
    if (task := find_task(env, kwargs)) is None:
        return None
    from canter.tasks.as_env import TaskEnv

    return functools.partial(TaskEnv, task)


def _load(name: str) -> Any:
    if name in TASKS:
        return pkgutil.resolve_name(TASKS[name])
    if name.startswith(NAMESPACE) and ":" not in name:
        hint = nearest(name, TASKS) or f" The tasks are: {', '.join(TASKS)}."
        raise InputError(f"There is no task {name!r}.{hint}")
    # Gymnasium's `module:Name-v0` is an id, and not the name of an object.
    if ":" in name and name.rpartition(":")[2].isidentifier():
        return load_name(name)
    return None


def _build(cls: type, kwargs: Mapping[str, Any]) -> Any:
    signature = inspect.signature(cls)
    try:
        signature.bind(**kwargs)
    except TypeError as error:
        raise InputError(
            f"Can't build {cls.__name__}: {error}. "
            f"Its keyword arguments are: {', '.join(signature.parameters) or 'none'}."
        ) from None
    return cls(**kwargs)

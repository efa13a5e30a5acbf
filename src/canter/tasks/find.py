"""Tell whether what a user gave as an environment is a task. JAX is imported only if it is."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from canter.envs.naming import load_name
from canter.errors import InputError, nearest
from canter.tasks.ids import ALL_TASKS, NAMESPACE
from canter.tasks.task import Task


def find_task(env: Any, kwargs: Mapping[str, Any] | None = None) -> Task | None:
    """Return the task that `env` is or names, validated. Anything else gives `None`, unbuilt.

    A task is a `canter/` id, a `Task` or its class, an environment with gymnax's interface or its
    class, the `(env, params)` of `gymnax.make`, or a `module:Name` of one of those.
    """
    kwargs = kwargs or {}
    if isinstance(env, str) and env in ALL_TASKS:
        return _build(pkgutil.resolve_name(ALL_TASKS[env]), kwargs)
    found = _load(env) if isinstance(env, str) else env
    found, *params = found if isinstance(found, tuple) and len(found) == 2 else (found,)
    cls = found if isinstance(found, type) else type(found)
    is_gymnax = all(hasattr(cls, name) for name in ("reset_env", "step_env", "default_params"))
    if not is_gymnax and (params or not issubclass(cls, Task)):
        return None
    from canter.tasks.gymnax import GymnaxTask
    from canter.tasks.validation import validate

    if found is cls:
        found = _build(cls, kwargs)
    elif kwargs:
        raise InputError(
            f"This {cls.__name__} is already built, so it can't take the keyword arguments "
            f"{sorted(kwargs)}. Remove them, or give its class."
        )
    task = GymnaxTask(found, params[0] if params else found.default_params) if is_gymnax else found
    validate(task)
    return task


def as_gymnasium(env: Any, kwargs: Mapping[str, Any] | None = None) -> Callable[[], Any] | None:
    """Return a factory of stepped environments for whatever `find_task` finds, else `None`."""
    if (task := find_task(env, kwargs)) is None:
        return None
    from canter.tasks.as_env import TaskEnv, TeamTaskEnv

    return functools.partial(TeamTaskEnv if task.agents else TaskEnv, task)


def _load(name: str) -> Any:
    if name.startswith(NAMESPACE) and ":" not in name:
        hint = nearest(name, ALL_TASKS) or f" The tasks are: {', '.join(ALL_TASKS)}."
        raise InputError(f"There is no task {name!r}.{hint}")
    # Gymnasium's `module:Name-v0` is an id, and not the name of an object.
    place, _, attribute = name.rpartition(":")
    if place and all(part.isidentifier() for part in attribute.split(".")):
        return load_name(name)
    return None


def _build(cls: type, kwargs: Mapping[str, Any]) -> Any:
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise InputError(f"{cls.__name__} must define {' and '.join(missing)}.")
    signature = inspect.signature(cls)
    try:
        signature.bind(**kwargs)
    except TypeError as error:
        raise InputError(
            f"Can't build {cls.__name__}: {error}. "
            f"Its keyword arguments are: {', '.join(signature.parameters) or 'none'}."
        ) from None
    return cls(**kwargs)

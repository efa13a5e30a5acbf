"""Whatever a user calls an environment, turned into a way to build copies of it."""

import dataclasses
import functools
import importlib
import importlib.util
import inspect
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id
from gymnasium.vector import VectorEnv

from canter.envs.naming import absolute, load_module, load_name, name_of
from canter.errors import InputError, nearest, require_extra

if TYPE_CHECKING:  # Workers import this module, and start sooner without pydantic.
    from canter.envs.spec import EnvSpec

_GYMNASIUM_EXTRAS = {
    "gymnasium.envs.box2d": ("Box2D", "box2d"),
    "gymnasium.envs.mujoco": ("mujoco", "mujoco"),
}
_ATARI_ID = re.compile(r"ALE/|\w+(NoFrameskip|Deterministic)-v\d")
_PETTINGZOO_ID = re.compile(r"(atari|butterfly|classic|mpe|sisl)/")


@dataclasses.dataclass(frozen=True)
class Source:
    """Where copies come from: factories, or one live object."""

    id: str | None = None
    """A name that rebuilds it in a new process, from any working folder."""
    num_envs: int | None = None
    """The number of copies, where the source fixes it."""
    factories: tuple[Callable[..., Any], ...] = ()
    """One for all the copies, or one for each."""
    instance: Any = None
    atari_screen: bool = False
    """It is an ale-py id that is played from its screen alone, with discrete actions."""
    stock: bool = False
    """It is one of Gymnasium's, ale-py's or PettingZoo's own, whose copies share no state."""
    first_index: int = 0
    """What is added to each `index`, so that the runs of a trial share none."""

    @property
    def takes_index(self) -> bool:
        return any(_takes(factory, "index") for factory in self.factories)

    @property
    def borrowed(self) -> bool:
        """Whether it is the user's live object, which is never copied, closed or replayed into."""
        return self.instance is not None

    def make(self, copy: int, index: int, num_envs: int, kwargs: Mapping[str, Any]) -> Any:
        """Return the environment of `copy`. A factory with a parameter `index` is given one."""
        if self.borrowed:
            return self.instance
        factory = self.factories[copy % len(self.factories)]
        extra = {"index": self.first_index + index} if _takes(factory, "index") else {}
        if is_vector_class(factory):
            extra |= {"num_envs": num_envs} if _takes(factory, "num_envs") else {}
            extra |= {"reward_clipping": False} if is_atari_vector(factory) else {}
        _check_arguments(factory, {**extra, **kwargs})
        return factory(**{**extra, **kwargs})


def resolve(env: Any, spec: "EnvSpec") -> Source:
    """Return the source that `env` stands for, or that `spec.id` does if `env` is `None`."""
    env = spec.id if env is None else env
    if env is None:
        raise InputError(
            "No environment is named. Set `env.id`, or pass the environment itself from Python."
        )
    source = _from_text(env, spec) if isinstance(env, str) else _from_object(env)
    if source.borrowed and spec.kwargs:
        raise InputError("`env.kwargs` can't reach an instance that exists. Pass its class.")
    if source.borrowed and (spec.restart or spec.process_per_copy or spec.timeout_seconds):
        raise InputError(
            "`env.restart`, `timeout_seconds` and `process_per_copy` build the environment in "
            "another process, which a live instance doesn't allow. Pass its class or a factory."
        )
    return source


def is_vector_class(factory: Any) -> bool:
    return inspect.isclass(factory) and issubclass(factory, VectorEnv)


def is_atari_vector(cls: Any) -> bool:
    """Say whether `cls` is ale-py's vector environment, without importing that."""
    return any(base.__module__ == "ale_py.vector_env" for base in getattr(cls, "__mro__", ()))


def _from_object(env: Any) -> Source:
    if isinstance(env, Source):
        return env
    if isinstance(env, list | tuple):
        if not env or not all(callable(part) and not _is_live(part) for part in env):
            raise InputError("A list of environments holds one class or factory for each copy.")
        return Source(num_envs=len(env), factories=tuple(env))
    if _is_live(env):
        return Source(num_envs=env.num_envs if isinstance(env, VectorEnv) else 1, instance=env)
    if callable(env):
        return Source(name_of(env), factories=(env,))
    raise InputError(
        f"{env!r:.80} is not an environment. Pass an id, 'package.module:Name', 'file.py:Name', "
        "a class, a factory, a list of factories, an instance or a VectorEnv."
    )


def _is_live(env: Any) -> bool:
    return not inspect.isclass(env) and hasattr(env, "step") and hasattr(env, "reset")


def _from_text(text: str, spec: "EnvSpec") -> Source:
    place, _, name = text.rpartition(":")
    if not place:
        if text.endswith(".py"):
            raise InputError(f"Name the class or factory in that file too, as in '{text}:MyEnv'.")
        return _from_id(text, spec)
    if re.search(r"-v\d+$|/", name):  # Gymnasium's form for an id that a module registers.
        load_module(place)
        return dataclasses.replace(_from_id(name, spec), id=absolute(text))
    found = load_name(text)
    source = _from_object(found)
    by_file = not place.endswith(".py") and (source.id or "").rpartition(":")[0].endswith(".py")
    return source if by_file else dataclasses.replace(source, id=absolute(text))


def _from_id(text: str, spec: "EnvSpec") -> Source:
    if text not in gymnasium.registry and _ATARI_ID.match(text):
        _import_extra(text, "ale_py", "atari")
    if found := _gymnasium_entry(text):
        for prefix, (module, extra) in _GYMNASIUM_EXTRAS.items():
            if str(found.entry_point).startswith(prefix):
                _import_extra(text, module, extra)
        # Canter does the checks of these two wrappers itself, at less cost.
        found = dataclasses.replace(found, disable_env_checker=True, order_enforce=False)
        if str(found.entry_point).startswith("__main__:"):  # A worker has another `__main__`.
            found = dataclasses.replace(found, entry_point=load_name(str(found.entry_point)))
        if spec.time_limit:
            found = dataclasses.replace(found, max_episode_steps=None)
        factory = functools.partial(_make_gymnasium, found)
        screen = _is_atari_screen(found.entry_point, found.kwargs | spec.kwargs)
        stock = str(found.entry_point).startswith(("gymnasium.", "ale_py."))
        return Source(found.id, factories=(factory,), atari_screen=screen, stock=stock)

    if _PETTINGZOO_ID.match(text):
        _import_extra(text, "pettingzoo", "pettingzoo")
    for module in ("ale_py", "pettingzoo", "mpe2"):
        if importlib.util.find_spec(module):
            importlib.import_module(module)
    if _gymnasium_entry(text):
        return _from_id(text, spec)
    known = list(gymnasium.registry)
    if importlib.util.find_spec("pettingzoo"):
        import pettingzoo

        name = re.sub(r"_v(?=\d+$)", "-v", text)
        registries = {"parallel": pettingzoo.parallel_registry, "aec": pettingzoo.aec_registry}
        for kind, registry in registries.items():
            if name in registry:
                factory = functools.partial(_make_pettingzoo, kind, registry[name])
                return Source(name, factories=(factory,), stock=bool(_PETTINGZOO_ID.match(name)))
            known += registry
    if text.startswith("mpe/"):
        require_extra("mpe2", "pettingzoo", text)
    raise InputError(
        f"There is no environment {text!r}.{nearest(text, known)} For one of your own, write "
        "'file.py:Name', or 'package:Name-v0' if importing the package registers it."
    )


def _is_atari_screen(entry_point: Any, kwargs: Mapping[str, Any]) -> bool:
    other = kwargs.get("obs_type") == "ram" or kwargs.get("sound_obs") or kwargs.get("continuous")
    return entry_point == "ale_py.env:AtariEnv" and not other


def _gymnasium_entry(text: str) -> Any:
    if text in gymnasium.registry or not re.fullmatch(r"([\w-]+/)?[\w.-]+", text):
        return gymnasium.registry.get(text)
    space, name, version = parse_env_id(text)
    version = find_highest_version(space, name) if version is None else version
    return gymnasium.registry.get(get_env_id(space, name, version))


def _import_extra(text: str, module: str, extra: str) -> None:
    """Importing it registers its ids."""
    require_extra(module, extra, text)
    importlib.import_module(module)


def _make_gymnasium(entry: Any, /, **kwargs: Any) -> Any:
    creator = entry.entry_point
    if isinstance(creator, str):
        creator = gymnasium.envs.registration.load_env_creator(creator)
    own = {key: kwargs[key] for key in kwargs.keys() - {"max_episode_steps", "disable_env_checker"}}
    _check_arguments(creator, entry.kwargs | own)
    return gymnasium.make(entry, **kwargs)


def _make_pettingzoo(kind: Any, entry: Any, /, **kwargs: Any) -> Any:
    import pettingzoo
    from pettingzoo.env_registry.exceptions import FailedToImport

    try:
        return pettingzoo.make(kind, entry, **kwargs)
    except FailedToImport as error:
        raise InputError(f"{error} The cause: {error.__cause__}") from None


def _signature(factory: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(factory)
    except (TypeError, ValueError):  # Compiled classes may have none.
        return None


def _takes(factory: Callable[..., Any], name: str) -> bool:
    signature = _signature(factory)
    # `partial(make, index=3)` has chosen its own.
    bound = isinstance(factory, functools.partial) and name in factory.keywords
    return signature is not None and name in signature.parameters and not bound


def _check_arguments(factory: Callable[..., Any], kwargs: Mapping[str, Any]) -> None:
    if (signature := _signature(factory)) is None:
        return
    try:
        signature.bind(**kwargs)
    except TypeError as error:
        unknown = [key for key in kwargs if key not in signature.parameters]
        hint = nearest(unknown[0], signature.parameters) if unknown else ""
        name = getattr(factory, "__name__", "The factory")
        raise InputError(f"{name} can't be built from `env.kwargs`: {error}.{hint}") from None

"""How to build and wrap one copy, in a form that travels to a worker."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import gymnasium
from gymnasium.vector import VectorEnv

from canter.envs.atari import Atari, preprocessing
from canter.envs.layers import held_environments, layers
from canter.envs.naming import load_name
from canter.envs.source import Source
from canter.errors import InputError, nearest

if TYPE_CHECKING:
    from canter.envs.spec import EnvSpec

OLD_API = (
    "The environment uses the old `gym` interface: {}. Port it to Gymnasium, where it subclasses "
    "`gymnasium.Env` and uses `gymnasium.spaces`, `reset(*, seed=None, options=None)` returns "
    "`(obs, info)`, and `step` returns `(obs, reward, terminated, truncated, info)`."
)
NORMALIZERS = {
    "NormalizeObservation": ("obs_rms", "a saved policy would act wrongly", "observations"),
    "NormalizeReward": ("return_rms", "scaled returns would be reported as real", "rewards"),
}
"""Gymnasium's: the attribute with each one's statistics, its harm, and what it normalises."""


class Vectorized(InputError):
    """A factory gave a whole `VectorEnv` where one copy was expected."""

    env: Any = None


@dataclasses.dataclass(frozen=True)
class Plan:
    """A source and the settings of `EnvSpec`, free of pydantic, which workers don't import."""

    source: Source
    num_envs: int
    first_index: int
    info_keys: tuple[str, ...]
    privileged: bool
    wrappers: tuple[tuple[Callable[..., Any], dict[str, Any]], ...]
    atari: dict[str, Any] | None
    kwargs: dict[str, Any]
    episode_ends: str
    groups: dict[str, tuple[str | int, ...]] | str | None
    frame_skip: int
    time_limit: int | None
    reset_options: dict[str, Any] | None
    drop_observations: tuple[str, ...]
    max_items: int | None
    replay_actions: bool
    restart: bool

    @classmethod
    def of(cls, source: Source, spec: "EnvSpec", **given: Any) -> Self:
        given = {"num_envs": 1, "first_index": 0, "info_keys": (), "privileged": False, **given}
        given |= {
            "source": source,
            "atari": preprocessing(source, spec),
            "wrappers": tuple((_find_wrapper(x.name), x.kwargs) for x in spec.wrappers),
            "replay_actions": spec.replay_actions and not source.borrowed,
        }
        rest = (field.name for field in dataclasses.fields(cls) if field.name not in given)
        return cls(**given, **{name: getattr(spec, name) for name in rest})

    def keeping(self, keys: Sequence[str]) -> Self:
        """Return the plan with `keys` among its `info_keys`."""
        return dataclasses.replace(self, info_keys=tuple(dict.fromkeys([*self.info_keys, *keys])))

    def make(self, copy: int) -> Any:
        """Return the environment of `copy`, as the user's source gives it."""
        env = self.source.make(copy, self.first_index + copy, self.num_envs, self.kwargs)
        if isinstance(env, VectorEnv):
            error = Vectorized(
                "A factory that returns a VectorEnv runs alone and in this process, so it can't "
                "be in a list, or go with `workers`, `env.restart`, `timeout_seconds` or "
                "`process_per_copy`. Pass the factory of one copy."
            )
            error.env = env
            raise error
        return env

    def wrap(self, env: Any) -> Any:
        """Check `env` and return it inside the spec's wrappers."""
        _check_interface(env)
        env = Atari(env, **self.atari) if self.atari else env
        wrappers = list(self.wrappers)
        if self.frame_skip > 1:
            wrappers.append((gymnasium.wrappers.RepeatAction, {"num_repeats": self.frame_skip}))
        if self.time_limit and not is_team(env):
            # Innermost, as an id's own limit is, so that TimeAwareObservation finds it.
            limit = {"max_episode_steps": self.time_limit * self.frame_skip}
            wrappers.insert(0, (gymnasium.wrappers.TimeLimit, limit))
        for wrapper, kwargs in wrappers:
            name = getattr(wrapper, "__name__", "A wrapper")
            needs_gymnasium = inspect.isclass(wrapper) and issubclass(wrapper, gymnasium.Wrapper)
            if needs_gymnasium and not isinstance(env, gymnasium.Env):
                raise InputError(f"{name} wraps a `gymnasium.Env`, which {env} is not.")
            try:
                inspect.signature(wrapper).bind(env, **kwargs)
            except TypeError as error:
                raise InputError(f"env.wrappers: {name} can't be built: {error}.") from None
            env = wrapper(env, **kwargs)
        _check_reset(env, self.reset_options is not None)
        refuse_normalizers(env)
        return env


def is_team(env: Any) -> bool:
    """Say whether `env` has PettingZoo's interface for several agents."""
    return callable(getattr(env, "action_space", None))


def is_turn_based(env: Any) -> bool:
    """Say whether `env` has PettingZoo's AEC interface."""
    return is_team(env) and hasattr(env, "agent_iter")


def refuse_normalizers(env: Any) -> None:
    for cls in (cls for layer in held_environments(env) for cls in type(layer).__mro__):
        if cls.__module__.startswith("gymnasium."):
            refuse_normalizer(cls.__name__)


def refuse_normalizer(name: str) -> None:
    if name in NORMALIZERS:
        _, harm, what = NORMALIZERS[name]
        raise InputError(
            f"The environment is wrapped in Gymnasium's {name}, whose statistics can't be saved: "
            f"{harm}. Remove that wrapper, and set `normalize_{what}: true` in its place."
        )


def _check_interface(env: Any) -> None:
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space")):
        raise InputError(
            f"{env!r:.80} is not an environment, which has `reset`, `step`, `observation_space` "
            "and `action_space`. Subclass `gymnasium.Env`, `pettingzoo.ParallelEnv` or `AECEnv`."
        )
    for name in () if is_team(env) else ("observation_space", "action_space"):
        space = getattr(env, name, None)
        if type(space).__module__.startswith("gym."):
            raise InputError(OLD_API.format(f"its {name} is from `gym.spaces`"))
        if not isinstance(space, gymnasium.Space):
            raise InputError(f"Set the environment's {name} to one of `gymnasium.spaces`.")


def _check_reset(env: Any, options: bool) -> None:
    """Refuse a `reset` that lacks an argument which Canter, or a wrapper round it, will pass."""
    for layer in layers(env):
        try:
            inspect.signature(layer.reset).bind(seed=0, **({"options": None} if options else {}))
        except TypeError:
            raise InputError(OLD_API.format("its `reset` lacks `seed` or `options`")) from None
        if not isinstance(layer, gymnasium.Wrapper):
            return
        options = True


def _find_wrapper(name: str) -> Callable[..., Any]:
    if ":" in name:
        return load_name(name)
    known = set(gymnasium.wrappers.__all__) - {"vector"}
    if name not in known:
        raise InputError(f"env.wrappers: Gymnasium has no wrapper {name!r}.{nearest(name, known)}")
    return getattr(gymnasium.wrappers, name)

"""What Canter refuses or mends in a `VectorEnv`, because the results would be wrong."""

import functools
import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from canter.envs.plan import NORMALIZERS, Plan, refuse_normalizer, refuse_normalizers
from canter.envs.source import is_atari_vector
from canter.errors import InputError


def check_vector(env: Any, plan: Plan, mode: AutoresetMode, holder: Any) -> None:
    """Check `env`. `holder` is its innermost layer, if that holds ordinary environments."""
    if plan.wrappers or plan.time_limit or plan.frame_skip > 1 or plan.restart or plan.atari:
        raise InputError(
            "`wrappers`, `time_limit`, `frame_skip`, `atari` and `restart` apply to single copies, "
            "which a VectorEnv keeps to itself. Pass the factory of one copy."
        )
    if plan.reset_options is not None and mode is not AutoresetMode.DISABLED:
        raise InputError(
            "`env.reset_options` can't reach the resets that this VectorEnv makes by itself. "
            "Build it with `autoreset_mode=AutoresetMode.DISABLED`."
        )
    refuse_normalizers(env)
    # A copy may be in another process, where only its attributes can be asked for.
    for name, (statistics, *_) in NORMALIZERS.items() if holder else ():
        if all(
            any(holder.call("has_wrapper_attr", x)) for x in (statistics, "update_running_mean")
        ):
            refuse_normalizer(name)

    inner = env.unwrapped
    if is_atari_vector(type(inner)) and _may_clip(inner, plan):
        raise InputError(
            "ale-py's vector environment clips rewards unless told not to, and then its returns "
            "are not scores. Build it so that Canter can tell: "
            "`gymnasium.make_vec(id, num_envs, reward_clipping=False)`."
        )
    config = inner.config if hasattr(inner, "all_env_ids") else {}  # EnvPool's settings.
    if config.get("reward_clip") or config.get("episodic_life"):
        raise InputError(
            "With `reward_clip` or `episodic_life`, EnvPool's returns are not scores. "
            "Build it without them."
        )
    if (size := config.get("batch_size", getattr(inner, "batch_size", 0))) not in (0, env.num_envs):
        raise InputError(
            f"This VectorEnv returns {size} of its {env.num_envs} copies at a time. "
            "Leave its batch_size out, so that they step together."
        )


def check_info(info: Any) -> None:
    if not isinstance(info, Mapping):
        raise InputError(
            f"This VectorEnv gives its info as a {type(info).__name__}, where Canter reads "
            "Gymnasium's dictionary of arrays. Remove DictInfoToList, or whatever converts it."
        )


def keep_final_steps(holder: Any) -> None:
    """Have each copy's `step` return new values at an end, which no reset can write over."""
    holder.set_attr("_keep_final_steps", _keep_final_steps)
    if not all(holder.call("_keep_final_steps")):
        raise InputError(
            "With its own `worker` or `call`, this VectorEnv may lose an episode's final "
            "observation in SAME_STEP mode. Build it in another `autoreset_mode`."
        )


def _keep_final_steps() -> bool:
    # Gymnasium hands a called attribute no environment, so it is read from the calling loop.
    env = sys._getframe(1).f_locals.get("env")
    if env is not None and getattr(env.step, "func", None) is not _step:
        env.step = functools.partial(_step, env.step)
    return env is not None


def _step(step: Callable[[Any], Any], action: Any) -> Any:
    obs, reward, terminated, truncated, info = step(action)
    if terminated or truncated:
        obs, info = deepcopy(obs), _with_own_arrays(info)
    return obs, reward, terminated, truncated, info


def _with_own_arrays(value: Any) -> Any:
    """Copy no other object, since `info` may hold one that can't be."""
    if type(value) is dict:
        return {key: _with_own_arrays(part) for key, part in value.items()}
    return value.copy() if isinstance(value, np.ndarray | list) else value


def _may_clip(env: Any, plan: Plan) -> bool:
    """The emulator's settings can't be read back, so only whoever built it knows."""
    if env.spec is not None:
        return bool(env.spec.kwargs.get("reward_clipping", True))
    if any(map(is_atari_vector, plan.source.factories)):
        return bool(plan.kwargs.get("reward_clipping", False))
    return True

"""How Canter sets up JAX."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import platformdirs

from canter.spaces.trees import Array

_CACHE_BYTES = 2**30
_TOO_SMALL_TO_SHARE = 2**18


@functools.cache
def configure() -> None:
    """Turn on the compilation cache, unless the user has their own, and dispatch calls directly."""
    # Handing each small call to another thread halves the speed of a loop that steps from Python.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if jax.__version_info__ < (0, 11) and jax.local_device_count() > 1:
        # That release's default partitioner fails on Philox's multiplication.
        jax.config.update("jax_use_shardy_partitioner", False)
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    root = os.environ.get("CANTER_CACHE_DIR") or platformdirs.user_cache_dir("canter")
    folder = Path(root) / "compiled"
    try:
        # Whoever can write there can run code in this process.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:
        return  # A read-only home costs a compilation, not the run.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def compile_update(function: Callable[..., Any], largest_layer: int) -> Any:
    """Compile a function that learns, and whose argument `replays` is updated in place.

    `largest_layer` counts a minibatch's activations in it.
    """
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if largest_layer <= _TOO_SMALL_TO_SHARE:
        # Waking a second thread for each elementwise loop costs a third of the whole update.
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return jax.jit(function, donate_argnames="replays", compiler_options=options)


def draw_keys(seed: np.random.SeedSequence, count: int) -> np.ndarray:
    """Return the bits of `count` random keys. NumPy draws them, since an eager split compiles."""
    return np.random.default_rng(seed).integers(2**32, size=(count, 2), dtype=np.uint32)


def as_key(bits: Array) -> Array:
    """Make a JAX key of one row of `draw_keys`. Philox compiles and runs faster than Threefry."""
    return jax.random.wrap_key_data(bits, impl="philox4x32")

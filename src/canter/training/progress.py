"""What callbacks and displays are told during a run."""

from collections.abc import Callable
from dataclasses import dataclass

from canter.envs.contract import Envs


@dataclass(frozen=True)
class Progress:
    """A run after one collection."""

    env_steps: int
    updates: int
    seconds: float
    fraction: float
    """How much of the budget, in steps or seconds, is spent."""
    recent_return: float | None
    """The mean of the latest hundred training episodes."""
    best_score: float | None
    """The best periodic evaluation."""
    envs: Envs | None
    """The training copies, for `call` and `set_attr`. A JAX task has none."""


Callback = Callable[[Progress], object]
Say = Callable[[str], None]

"""Canter: deep reinforcement learning on JAX.

Names load when first used, so that `import canter` and an environment worker don't import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from canter.tasks.ids import register

if TYPE_CHECKING:
    from canter.algorithms.ppo import PPO
    from canter.api import Run, evaluate, load, resume, train
    from canter.errors import DivergenceError, EnvError, InputError
    from canter.nets.mlp import Network
    from canter.policy import Policy
    from canter.tasks.task import Outcome, Task
    from canter.training.progress import Progress
    from canter.training.result import Evaluation, Result
    from canter.transforms.transform import Transform

_MODULES = {
    "algorithms.ppo": ["PPO"],
    "api": ["Run", "evaluate", "load", "resume", "train"],
    "errors": ["DivergenceError", "EnvError", "InputError"],
    "nets.mlp": ["Network"],
    "policy": ["Policy"],
    "tasks.task": ["Outcome", "Task"],
    "training.progress": ["Progress"],
    "training.result": ["Evaluation", "Result"],
    "transforms.transform": ["Transform"],
}
__all__ = [
    "PPO",
    "DivergenceError",
    "EnvError",
    "Evaluation",
    "InputError",
    "Network",
    "Outcome",
    "Policy",
    "Progress",
    "Result",
    "Run",
    "Task",
    "Transform",
    "evaluate",
    "load",
    "resume",
    "train",
]

register()


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"canter.{module}"), name)
    raise AttributeError(f"module 'canter' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

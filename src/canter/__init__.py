"""Canter: deep reinforcement learning on JAX.

Names load when first used, so that `import canter` and an environment worker don't import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from canter.tasks.ids import register

if TYPE_CHECKING:
    from canter.algorithms.ppo import PPO as PPO
    from canter.api import Run as Run
    from canter.api import evaluate as evaluate
    from canter.api import load as load
    from canter.api import resume as resume
    from canter.api import train as train
    from canter.batch import make_envs as make_envs
    from canter.errors import DivergenceError as DivergenceError
    from canter.errors import EnvError as EnvError
    from canter.errors import InputError as InputError
    from canter.nets.mlp import Network as Network
    from canter.policy import Policy as Policy
    from canter.tasks.task import Outcome as Outcome
    from canter.tasks.task import Task as Task
    from canter.training.progress import Progress as Progress
    from canter.training.result import Evaluation as Evaluation
    from canter.transforms.transform import Transform as Transform

_MODULES = {
    "DivergenceError": "errors",
    "EnvError": "errors",
    "Evaluation": "training.result",
    "InputError": "errors",
    "Network": "nets.mlp",
    "Outcome": "tasks.task",
    "PPO": "algorithms.ppo",
    "Policy": "policy",
    "Progress": "training.progress",
    "Run": "api",
    "Task": "tasks.task",
    "Transform": "transforms.transform",
    "evaluate": "api",
    "load": "api",
    "make_envs": "batch",
    "resume": "api",
    "train": "api",
}

register()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'canter' has no attribute {name!r}")
    return getattr(importlib.import_module(f"canter.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULES)

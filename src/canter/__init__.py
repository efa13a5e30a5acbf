"""Canter: deep reinforcement learning on JAX.

Names load when first used, so that `import canter` and an environment worker don't import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from canter.tasks.ids import register

if TYPE_CHECKING:
    from canter.algorithms.a2c import A2C as A2C
    from canter.algorithms.a3c import A3C as A3C
    from canter.algorithms.bc import BC as BC
    from canter.algorithms.cql import CQL as CQL
    from canter.algorithms.crossq import CrossQ as CrossQ
    from canter.algorithms.ddpg import DDPG as DDPG
    from canter.algorithms.dqn import DQN as DQN
    from canter.algorithms.impala import IMPALA as IMPALA
    from canter.algorithms.iql import IQL as IQL
    from canter.algorithms.pdqn import PDQN as PDQN
    from canter.algorithms.ppo import PPO as PPO
    from canter.algorithms.pqn import PQN as PQN
    from canter.algorithms.qmix import QMIX as QMIX
    from canter.algorithms.reinforce import Reinforce as Reinforce
    from canter.algorithms.sac import SAC as SAC
    from canter.algorithms.sarsa import SARSA as SARSA
    from canter.algorithms.td3 import TD3 as TD3
    from canter.algorithms.td3bc import TD3BC as TD3BC
    from canter.api import evaluate as evaluate
    from canter.api import load as load
    from canter.api import resume as resume
    from canter.api import search as search
    from canter.api import train as train
    from canter.batch import make_envs as make_envs
    from canter.checking import check as check
    from canter.errors import DivergenceError as DivergenceError
    from canter.errors import EnvError as EnvError
    from canter.errors import ExportError as ExportError
    from canter.errors import InputError as InputError
    from canter.exporting import export as export
    from canter.lab.analysis import compare as compare
    from canter.lab.analysis import metrics as metrics
    from canter.lab.run import Run as Run
    from canter.lab.trial import Trial as Trial
    from canter.nets.network import Network as Network
    from canter.playing import play as play
    from canter.policy import Policy as Policy
    from canter.recorded.dataset import Dataset as Dataset
    from canter.recording import record as record
    from canter.reporting.page import report as report
    from canter.tasks.task import Outcome as Outcome
    from canter.tasks.task import Task as Task
    from canter.training.progress import Logger as Logger
    from canter.training.progress import Progress as Progress
    from canter.training.result import Evaluation as Evaluation
    from canter.transforms.transform import Transform as Transform

_MODULES = {
    "A2C": "algorithms.a2c",
    "A3C": "algorithms.a3c",
    "BC": "algorithms.bc",
    "CQL": "algorithms.cql",
    "CrossQ": "algorithms.crossq",
    "DDPG": "algorithms.ddpg",
    "DQN": "algorithms.dqn",
    "Dataset": "recorded.dataset",
    "DivergenceError": "errors",
    "EnvError": "errors",
    "Evaluation": "training.result",
    "ExportError": "errors",
    "IMPALA": "algorithms.impala",
    "IQL": "algorithms.iql",
    "InputError": "errors",
    "Logger": "training.progress",
    "Network": "nets.network",
    "Outcome": "tasks.task",
    "PDQN": "algorithms.pdqn",
    "PPO": "algorithms.ppo",
    "PQN": "algorithms.pqn",
    "Policy": "policy",
    "Progress": "training.progress",
    "QMIX": "algorithms.qmix",
    "Reinforce": "algorithms.reinforce",
    "Run": "lab.run",
    "SAC": "algorithms.sac",
    "SARSA": "algorithms.sarsa",
    "TD3": "algorithms.td3",
    "TD3BC": "algorithms.td3bc",
    "Task": "tasks.task",
    "Transform": "transforms.transform",
    "Trial": "lab.trial",
    "check": "checking",
    "compare": "lab.analysis",
    "evaluate": "api",
    "export": "exporting",
    "load": "api",
    "make_envs": "batch",
    "metrics": "lab.analysis",
    "play": "playing",
    "record": "recording",
    "report": "reporting.page",
    "resume": "api",
    "search": "api",
    "train": "api",
}

register()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("canter")
    if name not in _MODULES:
        raise AttributeError(f"module 'canter' has no attribute {name!r}")
    return getattr(importlib.import_module(f"canter.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULES)

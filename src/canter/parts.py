"""The public parts, for an algorithm or a training loop of your own."""

import numpy as np

from canter.algorithms import losses
from canter.algorithms.algorithm import ERRORS, Algorithm, Decision, State
from canter.algorithms.exploration import Explorer
from canter.algorithms.off_policy import OffPolicy
from canter.algorithms.on_policy import OnPolicy, Rows
from canter.algorithms.optimizer import Optimizer
from canter.algorithms.policy_gradient import PolicyGradient
from canter.algorithms.returns import generalized_advantages
from canter.algorithms.value_heads import Categorical, Quantiles, Scalar
from canter.errors import InputError
from canter.nets.distribution import ActionDistribution
from canter.nets.mlp import MLP
from canter.nets.torso import Torso
from canter.replay.buffer import ReplayBuffer
from canter.rollout import Rollout
from canter.spaces.actions import Action
from canter.spaces.transition import Replayed, Transition, View
from canter.spaces.trees import tree_map

__all__ = [
    "ERRORS",
    "MLP",
    "Action",
    "ActionDistribution",
    "Algorithm",
    "Categorical",
    "Decision",
    "Explorer",
    "OffPolicy",
    "OnPolicy",
    "Optimizer",
    "PolicyGradient",
    "Quantiles",
    "ReplayBuffer",
    "Replayed",
    "Rows",
    "Scalar",
    "State",
    "Torso",
    "Transition",
    "View",
    "generalized_advantages",
    "losses",
    "transitions",
]


def transitions(rollout: Rollout) -> Transition:
    """Return a single agent's rollout in the type that replay and the returns take."""
    if not isinstance(rollout.reward, np.ndarray) or rollout.reward.ndim != 2:
        raise InputError("This takes what `rollout` returns on an environment with one agent.")
    views = View(rollout.obs, rollout.mask), View(rollout.next_obs, rollout.next_mask)
    flags = rollout.terminated, rollout.truncated, rollout.first, rollout.acted, rollout.acted
    rows = Transition(views[0], rollout.action, rollout.reward, views[1], *flags)
    return tree_map(lambda x: x[:, :, None], rows)

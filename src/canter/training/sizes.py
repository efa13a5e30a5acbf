"""What a run's arrays take, by arithmetic, so that one too large is refused before it is made."""

import itertools

import jax
import psutil

from canter.errors import InputError
from canter.nets.encoder import pictures
from canter.nets.features import count_features
from canter.training.agent import Agent
from canter.training.team import Team

_FLOAT = 4
_COPIES_OF_WEIGHTS = 8
"""The weights, their gradient and Adam's two moments, before an update and after."""


def require_memory(team: Team, num_envs: int) -> None:
    """Refuse a run whose networks, collection and minibatch can't fit. It errs on the low side."""
    each = [_needs(agent, num_envs) for agent in team.agents.values()]
    needs = {part: sum(one[part] for one in each) for part in each[0]}
    if (total := sum(needs.values())) > (free := free_bytes()):
        raise InputError(
            f"This run would take at least {total / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB of "
            f"memory is free. Most of it is {max(needs, key=needs.__getitem__)}."
        )


def free_bytes() -> int:
    device = jax.devices()[0].memory_stats() or {}
    return device.get("bytes_limit") or psutil.virtual_memory().available


def _needs(agent: Agent, num_envs: int) -> dict[str, int]:
    algorithm, spaces = agent.algorithm, agent.spaces
    network, plan = algorithm.network, algorithm.plan()
    features = count_features(spaces.observation)
    # An encoder narrows what it sees, by an amount that only it knows.
    encoded = 1 if pictures(spaces.observation) or network.encoder else features
    memory = network.memory_size if network.memory else 0
    atoms = getattr(algorithm, "atoms", 1) if getattr(algorithm, "distribution", None) else 1
    outputs = max(1, sum(spaces.action.choice_sizes)) * atoms
    widths = (encoded + memory, *(network.hidden or ()), outputs)
    count = getattr(algorithm, "critics", 1)
    weights = count * sum(a * b for a, b in itertools.pairwise(widths))
    weights += 3 * memory * (encoded + memory)

    steps = plan.rollout_steps * num_envs * spaces.agents
    # Each step has two views, and five numbers or so. Shuffling has an index for it in each epoch.
    step = 2 * spaces.raw_bytes + _FLOAT * (5 + memory + plan.epochs)
    step += _FLOAT * 2 * features * bool(plan.epochs)
    rows = plan.minibatch_size if plan.replay else min(plan.minibatch_size, steps)
    row = features + count * sum(widths[1:]) * getattr(algorithm, "sampled_actions", 1)
    row += (getattr(algorithm, "quantiles", None) or 0) ** 2 + atoms**2
    row += plan.replay.n_steps if plan.replay else 0
    return {
        "for the networks: make algorithm.network smaller": _FLOAT * _COPIES_OF_WEIGHTS * weights,
        "for a collection: lower env.num_envs or algorithm.rollout_steps": steps * step,
        "for a minibatch: lower algorithm.minibatch_size": 2 * _FLOAT * rows * row,
    }

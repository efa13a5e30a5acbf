"""A run that begins from what exists: a data set, or another run's policy."""

import contextlib
import dataclasses
from typing import Any

import jax
import numpy as np

from canter.algorithms.offline import Offline
from canter.envs.contract import Snapshot
from canter.errors import InputError
from canter.nets.network import IMAGE_ENCODERS
from canter.spaces.alike import require_same_spaces
from canter.spaces.group import SOLO
from canter.training import checkpoint, policy_file
from canter.training.datasets import datasets_of, episodes_of
from canter.training.episode_replay import EpisodeWriter
from canter.training.evaluator import Candidate
from canter.training.folder import RunFolder
from canter.training.offline_setup import set_up_offline
from canter.training.runtime import as_key
from canter.training.setup import Elsewhere, Setup, set_up
from canter.training.spec import Spec
from canter.training.spec_file import differences
from canter.training.team import Team, TeamState, TeamWeights, weights_of

_SHAPE = ("hidden", "activation", "layer_norm", "memory", "memory_size")
_MEANING = ("distribution", "value_limit", "multi_pass")
"""Settings under which arrays of the same shapes are another function."""


def set_up_run(
    stack: contextlib.ExitStack,
    spec: Spec,
    env: Any,
    evaluation_env: Any,
    dataset: Any,
    elsewhere: Elsewhere,
) -> Setup:
    """Build any run's parts. What only a new run needs is read by `Setup.begin`, not a resume."""
    spec, offline = with_inherited_network(spec), isinstance(spec.algorithm, Offline)
    if offline and spec.cluster:
        raise InputError("A run on a data set has no workers. A cluster can run its --seeds.")
    if offline:
        setup = set_up_offline(stack, spec, env, evaluation_env, dataset)
    else:
        setup = set_up(stack, spec, env, evaluation_env, elsewhere)
    if spec.dataset and not setup.spec.algorithm.plan().replay:
        raise InputError(
            f"{spec.algorithm.name} has no replay to put a `dataset` in. Train bc on the data set, "
            "and give that run as `start_from`."
        )

    def begin(state: TeamState) -> TeamState:
        state = setup.begin(state)
        if spec.start_from:
            state = _adopt(setup.team, state, spec.start_from)
        return _demonstrate(setup, state, dataset) if spec.dataset and not offline else state

    return dataclasses.replace(setup, begin=begin)


def _demonstrate(setup: Setup, state: TeamState, dataset: Any) -> TeamState:
    spec, collector = setup.spec, setup.collector
    episodes = episodes_of(datasets_of(spec, dataset), spec, setup.team.groups)
    writer = EpisodeWriter(setup.team, lanes=len(collector.replays[SOLO].store.cursor))
    writer.require_room(episodes)
    state, collector.replays = writer.write(state, collector.replays, episodes)
    return state


def _read(run: str) -> Snapshot:
    try:
        return checkpoint.load(RunFolder(run).checkpoint("best"))
    except InputError as error:
        raise InputError(f"start_from: {error}") from None


def head_start(spec: Spec, weights: TeamWeights) -> Candidate:
    """Return the adopted `weights`, acting as they did in their own run unless the spec says."""
    asked, sampled = spec.evaluation.deterministic, _read(str(spec.start_from)).notes["sample"]
    return Candidate(weights, sampled if asked is None else not asked, 0)


def with_inherited_network(spec: Spec) -> Spec:
    """Take what the spec leaves out of `network` from the run that it starts from.

    Nor does such a run begin by acting at random, unless its spec says so.
    """
    algorithm, network = spec.algorithm, spec.algorithm.network
    explores = "exploration_fraction" in dict(algorithm).keys() - algorithm.model_fields_set
    if spec.start_from and explores:
        spec = spec.replace(algorithm=algorithm.replace(exploration_fraction=0.0))
    unset = [key for key in _SHAPE if key not in network.model_fields_set]
    if not (spec.start_from and unset):
        return spec
    theirs = _read(spec.start_from).notes["algorithm"]["network"]
    if network.encoder is None and theirs["encoder"] in IMAGE_ENCODERS:
        unset.append("encoder")
    network = network.replace(**{key: theirs[key] for key in unset})
    return spec.replace(algorithm=spec.algorithm.replace(network=network))


def _adopt(team: Team, state: TeamState, run: str) -> TeamState:
    """Return `state` with the best policy of `run`, its statistics included."""
    saved = _read(run)
    require_same_spaces(policy_file.groups_of(saved), team.groups, "start_from: the new run")
    own = policy_file.pack(team, Candidate(weights_of(state), False, 0))
    if changed := differences(_function(saved, own), _function(own, saved)):
        raise InputError(f"start_from: {run} differs from the new run in {', '.join(changed)}.")
    theirs, ours = ({name: x.shape for name, x in one.arrays.items()} for one in (saved, own))
    if changed := differences(theirs, ours):
        raise InputError(
            f"start_from: the policy of {run}, from {saved.notes['algorithm']['name']}, doesn't "
            f"have the networks of this {team.algorithm.name}: they differ first in {changed[0]}."
        )
    weights = policy_file.unpack(saved, weights_of(state)).weights
    return {
        name: state[name]._replace(
            weights=weights[name],
            learner=_with_targets(team, name, state[name].learner, weights[name].policy),
        )
        for name in state
    }


def _function(one: Snapshot, other: Snapshot) -> dict[str, Any]:
    """Return the settings that decide what `one` computes, as far as `other` has them too."""
    algorithm, known = one.notes["algorithm"], other.notes["algorithm"]
    kept = {key: algorithm[key] for key in _MEANING if key in algorithm and key in known}
    kept["network"] = {key: algorithm["network"][key] for key in _SHAPE}
    # The reward normaliser has the algorithm's discount, which may change.
    transforms = [
        {key: x for key, x in transform.items() if key != "gamma"}
        for transform in one.notes["transforms"]
    ]
    return {"algorithm": kept, "transforms or normalisers": transforms}


def _with_targets(team: Team, name: str, learner: Any, policy: Any) -> Any:
    """Wherever `init` puts an array of the policy in the learner too, put that of `policy`."""
    sources: list[int | None] = []

    def trace(bits: Any) -> None:
        first = team.agents[name].init(team.numbers, as_key(bits))
        places = {id(x): i for i, x in enumerate(jax.tree.leaves(first.weights.policy))}
        sources.extend(places.get(id(x)) for x in jax.tree.leaves(first.learner))

    jax.eval_shape(trace, np.zeros(2, np.uint32))
    given, (fresh, structure) = jax.tree.leaves(policy), jax.tree.flatten(learner)
    arrays = (x if i is None else given[i] for x, i in zip(fresh, sources, strict=True))
    return jax.tree.unflatten(structure, arrays)

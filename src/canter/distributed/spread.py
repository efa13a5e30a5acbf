"""Choosing, from a spec, where a run's copies are and who acts in them."""

import contextlib
import functools

import numpy as np

from canter.distributed.actors import Actors
from canter.distributed.async_worker import open_share
from canter.distributed.cluster import Cluster, join
from canter.distributed.hogwild import Hogwild
from canter.distributed.node import NodeShard, NodeWorker
from canter.distributed.supervisor import Supervisor
from canter.envs.batch import Layout
from canter.envs.build import build_envs
from canter.envs.layout import share_out, usable_cpus
from canter.envs.plan import Plan
from canter.envs.remote import DEFAULT_TIMEOUT_SECONDS, Worker
from canter.envs.sameness import require_same_environment
from canter.errors import InputError
from canter.training.experience import Spread
from canter.training.place import Place
from canter.training.spec import Spec


def spread(
    stack: contextlib.ExitStack, spec: Spec, place: Place, seed: np.random.SeedSequence
) -> Spread | None:
    """Return nothing if this process does all the acting, in copies on this machine."""
    asynchrony, budget = spec.algorithm.asynchrony(), spec.algorithm.budget(compiled=False)
    if spec.workers == 0 or not (asynchrony or spec.cluster):
        return None
    _refuse_what_must_stay(spec, place)
    require_same_environment(Plan.of(place.source, place.spec), seed)
    cluster = stack.enter_context(join(spec.cluster)) if spec.cluster else None
    num_envs = count_copies(spec, place)
    workers = min(num_envs, spec.workers or (cluster.cpus if cluster else max(2, usable_cpus())))
    if cluster:
        cluster.reserve(workers)
    if cluster and not asynchrony:
        return _stepped_on(cluster, stack, spec, place, seed, share_out(num_envs, workers))

    start = functools.partial(NodeWorker, cluster) if cluster else Worker
    supervisor = Supervisor(place.source, place.spec, num_envs, workers, seed, start)
    stack.callback(supervisor.close)
    if asynchrony == "actors":
        return Spread(supervisor, supervisor.news, lambda team: Actors(team, supervisor))
    horizon = spec.schedule_steps or spec.steps or budget.steps
    return Spread(supervisor, supervisor.news, lambda team: Hogwild(team, supervisor, horizon))


def count_copies(spec: Spec, place: Place) -> int:
    """Return how many copies a run trains in. By default, each asynchronous worker has one."""
    workers = spec.workers if spec.algorithm.asynchrony() else 0
    usual = spec.algorithm.budget(compiled=bool(place.task) and workers == 0).num_envs
    return spec.env.num_envs or place.source.num_envs or max(usual, workers or 0)


def _stepped_on(
    cluster: Cluster,
    stack: contextlib.ExitStack,
    spec: Spec,
    place: Place,
    seed: np.random.SeedSequence,
    shares: list[range],
) -> Spread:
    source, own, num_envs, news = place.source, place.spec, shares[-1].stop, list[str]()
    privileged = spec.algorithm.privileged
    with open_share(source, own, range(1), seed, privileged) as one:
        start = functools.partial(NodeShard, one.groups, num_envs, own.restart, news, cluster)
    if own.process_per_copy:
        shares = share_out(num_envs, num_envs)
    timeout = own.timeout_seconds or DEFAULT_TIMEOUT_SECONDS
    layout = Layout(range(0), tuple(shares), timeout_seconds=timeout, start=start)
    own = own.replace(restart=True)
    envs = build_envs(source, own, num_envs, seed, privileged=privileged, layout=layout)
    return Spread(stack.enter_context(envs), news)


def _refuse_what_must_stay(spec: Spec, place: Place) -> None:
    asynchrony = spec.algorithm.asynchrony()
    seeds = "With --seeds, a cluster runs a seed on a core."
    if place.source.borrowed:
        raise InputError(
            "Asynchronous workers and a cluster's build their own copies, and a live environment "
            "is never copied. Give its class or a factory, or set workers to 0."
        )
    if asynchrony and getattr(spec.algorithm, "hindsight", None):
        raise InputError("hindsight retells whole episodes, which asynchronous actors don't send.")
    if spec.cluster and asynchrony in ("step", "rollout"):
        raise InputError(
            f"Workers that learn share one machine's memory. On a cluster, use impala. {seeds}"
        )
    if spec.cluster and place.task and not asynchrony:
        raise InputError(f"A JAX task runs inside the learner, with no workers to send. {seeds}")

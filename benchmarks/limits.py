"""Show how near the machine's limit a row of `compare.py` runs, by its matrix products.

    python benchmarks/limits.py [ROW...]

The products are read from the traced program that learns. Each shape is then timed alone, in a
compiled loop: one after another as XLA runs them, and with a copy of the loop on every core.
"""

import argparse
import collections
import contextlib
import functools
import math
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from feature_rows import feature_rows
from jax.extend.core import jaxprs_in_params
from rows import Row, headline_rows
from runners.jobs import FOLDER

from canter.request import Request
from canter.training.setup import set_up

ROWS = "sac", "dqn", "ppo-compiled", "ppo-wide", "algorithm-dqn-large", "feature-actions"
SECONDS = 1.5


def products(jaxpr, updates: float, times: float = 1) -> Iterator[tuple[tuple, float]]:
    """Yield each product's shapes and how often it runs. The one loop of no fixed length learns."""
    for equation in jaxpr.eqns:
        name, settings = equation.primitive.name, equation.params
        if name == "dot_general":
            yield (*(x.aval.shape for x in equation.invars), settings["dimension_numbers"]), times
        repeats = {"scan": settings.get("length"), "while": updates, "cond": 0}.get(name, 1)
        for inner in jaxprs_in_params(settings):
            yield from products(inner, updates, times * repeats)


def operations(left: tuple, right: tuple, dimensions: tuple) -> int:
    (summed, _), (batch, _) = dimensions
    return 2 * math.prod(left) * math.prod(right) // math.prod(left[i] for i in summed + batch)


@functools.cache
def seconds_of(left: tuple, right: tuple, dimensions: tuple, threads: int) -> float:
    """Return one product's share of the time, when so many threads make them side by side."""
    count = max(4, min(200, int(2e9 / operations(left, right, dimensions))))

    @jax.jit
    def loop(a, b):
        def step(_, carry):
            # The result feeds the next product, so none can be left out.
            a, result = carry
            a = a.at[(0,) * a.ndim].add(result.ravel()[0])
            return a, jax.lax.dot_general(a, b, dimensions)

        return jax.lax.fori_loop(1, count, step, (a, jax.lax.dot_general(a, b, dimensions)))

    arrays, readings = jax.device_put([np.zeros(x, np.float32) for x in (left, right)]), []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(6):
            began = time.perf_counter()
            list(pool.map(lambda _: jax.block_until_ready(loop(*arrays)), range(threads)))
            readings.append(time.perf_counter() - began)
    return min(readings) / count / threads


def collections_of(row: Row) -> tuple[float, int, dict[tuple, float]]:
    """Return the seconds and the steps of one collection, and the products of its update."""
    env = str(FOLDER / row.env) if ".py:" in row.env else row.env
    settings = row.entries[0].settings | {"kwargs": row.kwargs or {}}
    with contextlib.ExitStack() as stack:
        setup = set_up(stack, Request.of({"env": env}, settings).spec)
        collector, seed, programs = setup.collector, np.random.SeedSequence(0), []
        update = collector.update
        collector.update = lambda *args: programs.append(update.trace(*args)) or update(*args)
        lesson = collector.advance(setup.team.init(seed), 0.0, seed, bool)
        collector.update, marks = update, []
        while len(marks) < 3 or marks[-1] - marks[0] < SECONDS:
            lesson = collector.advance(lesson.state, 0.0, seed, bool)
            marks += [time.perf_counter()] if lesson.updates else []
    counts = collections.Counter()
    for shapes, times in products(programs[0].jaxpr.jaxpr, int(lesson.updates)):
        counts[shapes] += times
    return float(np.mean(np.diff(marks))), setup.collection_steps, +counts


def main() -> None:
    rows, cores = headline_rows() | feature_rows(), os.cpu_count() or 1
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", default=ROWS)
    print("| Steps/s | Canter | Its products alone | Those on every core at once | GFLOP/s then |")
    print("|---|---|---|---|---|")
    for row in (rows[name] for name in parser.parse_args().rows):
        seconds, steps, counts = collections_of(row)
        alone, together = (
            sum(n * seconds_of(*shapes, threads) for shapes, n in counts.items())
            for threads in (1, cores)
        )
        limits = (f"{steps / x:,.0f} ({x / seconds:.0%}) |" for x in (alone, together))
        peak = sum(n * operations(*shapes) for shapes, n in counts.items()) / together / 1e9
        print(f"| {row.title} | {steps / seconds:,.0f} |", *limits, f"{peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()

"""Measure Canter beside its peers, and print a Markdown table. README.md has the method.

Each measurement is a fresh process: a script in `runners/`, given a job as JSON. It answers with
`marks`, the steps and the time after each round of learning, and whether it `reached` the target.
With `go_on` it trains past the target, and gives its final `score` and the seconds `afterwards`.
"""

import argparse
import fnmatch
import itertools
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from feature_rows import feature_rows
from peers import peers_python
from rows import Entry, Row, headline_rows

EPISODES, FINAL_EPISODES = 20, 100
MISS = math.inf
Readings = dict[int | None, list[float]]
"""By the number of threads."""


def environment(entry: Entry, threads: int | None, cache: Path) -> dict[str, str]:
    """Return the variables that set a process's threads and cache, and no others of JAX's."""
    # Without bytecode, every start would compile the source of an editable install again.
    dropped = ("JAX_", "XLA_", "PJRT_", "PYTHONDONTWRITEBYTECODE")
    variables = {key: x for key, x in os.environ.items() if not key.startswith(dropped)}
    variables |= {"JAX_PLATFORMS": "cpu", "CANTER_CACHE_DIR": str(cache)}
    if threads:
        variables |= {"OMP_NUM_THREADS": str(threads), "PJRT_NPROC": str(threads)}
    if entry.library != "Canter" and entry.cache != "no":
        variables["JAX_COMPILATION_CACHE_DIR"] = str(cache)
        variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    return variables


def run(row: Row, entry: Entry, threads: int | None, cache: Path, **changes: object) -> dict:
    """Run one process, and return its answer with its `seconds`."""
    python = sys.executable if entry.library in ("Canter", "Bare") else peers_python()
    runner = "sb3" if entry.library == "SBX" else entry.library.lower()
    job = {key: getattr(row, key) for key in ("measure", "steps", "target")} | entry._asdict()
    job |= {"env": entry.env or row.env, "kwargs": row.kwargs or {}, "go_on": row.whole}
    job |= {"threads": threads, "episodes": EPISODES} | changes
    began = time.perf_counter()
    done = subprocess.run(
        [python, Path(__file__).with_name("runners") / f"run_{runner}.py", json.dumps(job)],
        env=environment(entry, threads, cache),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{done.stderr}\n{entry.library} failed on: {row.title}")
    return json.loads(done.stdout.splitlines()[-1]) | {"seconds": time.perf_counter() - began}


def reading(row: Row, answer: dict) -> float:
    """Return a process's steps/s, or its seconds."""
    if row.measure == "rate":
        return steady_rate(answer["marks"])
    reached = row.measure == "process" or answer["reached"]
    return answer["seconds"] - answer.get("afterwards", 0) if reached else MISS


def steady_rate(marks: list[list[float]]) -> float:
    """Return steps/s after the first quarter of a run, which holds its compilation."""
    if len(marks) < 2:
        sys.exit("A steady rate needs at least two collections: raise --steps.")
    (steps, began), (total, ended) = marks[len(marks) // 4], marks[-1]
    return (total - steps) / (ended - began)


def sample(row: Row, repeats: int, scratch: Path) -> tuple[list[Readings], dict[str, list[float]]]:
    """Return each entry's readings, and each library's final scores.

    Taking turns spreads a drift of the machine over them all.
    """
    readings: list[Readings] = [defaultdict(list) for _ in row.entries]
    scores = defaultdict(list)
    for seed, (index, entry) in itertools.product(range(repeats), enumerate(row.entries)):
        for threads in (None,) if entry.library == "Canter" else entry.threads:
            cache = scratch / f"{entry.library}-{threads}"
            if entry.cache == "cold":
                shutil.rmtree(cache, ignore_errors=True)
            if entry.cache == "warm" and not cache.exists():
                run(row, entry, threads, cache, seed=seed)
            answer = run(row, entry, threads, cache, seed=seed)
            readings[index][threads].append(value := reading(row, answer))
            if row.whole and entry.cache == "warm":
                whole = {"target": None, "episodes": FINAL_EPISODES, "settings": {}}
                answer = run(row, entry, threads, cache, seed=seed, **whole)
            if row.whole and entry.cache != "cold":
                scores[entry.library].append(answer["score"])
                scores["last"] += [answer["last"]] if "last" in answer else []
            what = f"{row.title}; {label(entry, threads)}; seed {seed}"
            print(f"{what}: {show(row, [value])}", file=sys.stderr)
    return readings, scores


def label(entry: Entry, threads: int | None) -> str:
    parts = [entry.library, entry.label, f"{entry.cache} cache" if entry.cache != "no" else ""]
    parts.append(f"{threads} thread{'s' * (threads > 1)}" if threads else "")
    return ", ".join(filter(None, parts))


def show(row: Row, values: list[float]) -> str:
    median, misses = statistics.median(values), values.count(MISS)
    if row.measure == "rate":
        return f"{median:,.0f} steps/s"
    note = f" ({misses} of {len(values)} missed)" if misses else ""
    return ("not reached" if median == MISS else f"{median:.1f} s") + note


def lines(row: Row, readings: list[Readings], scores: dict[str, list[float]]) -> Iterator[str]:
    """Yield a line of the table for each of Canter's entries against each peer at its best."""

    def cost(values: list[float]) -> float:
        median = statistics.median(values)
        return 1 / median if row.measure == "rate" else median

    ours, peers = [], []
    for entry, by_threads in zip(row.entries, readings, strict=True):
        threads, values = min(by_threads.items(), key=lambda pair: cost(pair[1]))
        if entry.library == "Canter":
            ours.append((row.title + label(entry, None).removeprefix("Canter"), values, entry))
        else:
            peers.append((label(entry, threads), values, entry))
    for (title, own, ours_as), (peer, other, peer_as) in itertools.product(ours, peers):
        if {ours_as.cache, peer_as.cache} == {"cold", "warm"}:
            continue
        ratio = "" if MISS in (cost(own), cost(other)) else f"{cost(other) / cost(own):.2f}x"
        yield f"| {title} | {show(row, own)} | {peer} | {show(row, other)} | {ratio} |"
    if scores:
        each = {key: ", ".join(f"{x:,.4g}" for x in sorted(own)) for key, own in scores.items()}
        shown = f"{each['Canter']}; last weights {each['last']}"
        yield f"| The scores after {row.steps:,} steps | {shown} | SB3 | {each['SB3']} | |"


def versions(python: str | Path, *packages: str) -> str:
    script = (
        "import importlib.metadata as m, platform, sys;"
        "print('Python', platform.python_version(), end=', ');"
        "print(*(f'{name} {m.version(name)}' for name in sys.argv[1:]), sep=', ', end='')"
    )
    return subprocess.check_output([python, "-c", script, *packages], text=True)


def main() -> None:
    rows = headline_rows() | feature_rows()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help=f"names, or patterns like ppo-*: {', '.join(rows)}")
    parser.add_argument("--repeats", type=int, default=3, help="readings, one for each seed")
    parser.add_argument("--score-repeats", type=int, default=3, help="the same, for time to score")
    parser.add_argument("--steps", type=int, help="replace every budget, to try the scripts out")
    args = parser.parse_args()
    if min(args.repeats, args.score_repeats) < 1:
        parser.error("there must be at least one reading")
    chosen = {}
    for pattern in args.rows or ["*"]:
        if not (names := fnmatch.filter(rows, pattern)):
            parser.error(f"there is no row {pattern!r}; the rows are: {', '.join(rows)}")
        chosen |= {
            name: rows[name]._replace(steps=args.steps or rows[name].steps) for name in names
        }

    ours = versions(sys.executable, "canter", "jax")
    theirs = versions(peers_python(), "stable-baselines3", "torch", "sbx-rl", "rejax", "jax")
    print(f"{os.cpu_count()} CPUs. {ours}. Peers: {theirs}.\n")
    print("| Benchmark | Canter | Peer | Its result | Canter's speed-up |\n|---|---|---|---|---|")
    for row in chosen.values():
        repeats = args.score_repeats if row.measure == "score" else args.repeats
        with tempfile.TemporaryDirectory() as scratch:
            print(*lines(row, *sample(row, repeats, Path(scratch))), sep="\n", flush=True)


if __name__ == "__main__":
    main()

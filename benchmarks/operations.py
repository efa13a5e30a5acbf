"""Time everything that isn't steady training, at its usual size and at ten times that.

    python benchmarks/operations.py [calls] [commands] [upkeep] [growth]

`calls` is beside SB3. `commands` are whole processes with a warm compilation cache, and then the
same from Python. `upkeep` is the share of a default run that isn't collecting or learning.
"""

import argparse
import collections
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

from peers import peers_python

import canter
from canter.reporting.page import report
from canter.training.evaluator import Evaluator
from canter.training.loop import Loop

HERE = Path(__file__).resolve().parent
CANTER = Path(sys.executable).with_name("canter")
FIRST_UPDATE = """
import os, canter
canter.train("CartPole-v1", callbacks=[lambda _: os._exit(0)], progress=False)
"""
PEAK = """
import re, sys, canter
canter.train(sys.argv[1], steps=int(sys.argv[2]), progress=False)
print(int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def output(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def show(value: float) -> str:
    scale, unit = next(x for x in ((1e6, "µs"), (1e3, "ms"), (1, "s")) if value * x[0] < 1e3)
    return f"{value * scale:.3g} {unit}"


def calls() -> Iterator[tuple]:
    yield "Call", "Canter", "SB3", "Speed-up"
    for features, episodes in ((4, 100), (1_000, 1_000)):
        job = {"env": "problems.py:Noise", "kwargs": {"features": features}, "episodes": episodes}
        script = HERE / "runners" / "run_calls.py"
        ours, theirs = (
            json.loads(output(python, script, json.dumps(job | {"library": name})))
            for name, python in (("Canter", sys.executable), ("SB3", peers_python()))
        )
        for name, own in ours.items():
            title = f"{name} {episodes:,} episodes" if name == "evaluate" else name
            cells = show(own), show(theirs[name]), f"{theirs[name] / own:.2f}x"
            yield f"{title}; {features:,} features", *cells


def operations(size: int, name: str) -> dict[str, tuple[str, Callable[[], object]]]:
    """Return each operation as a command and as a call, in folders that begin with `name`."""
    env, steps, quiet = "CartPole-v1", 20_480 * size, {"progress": False}
    spec = {"env": env, "steps": 4_096, "seeds": 1, "evaluation": {"episodes": 10}}
    spec["search"] = {"trials": 2 * size, "final_seeds": 2}
    Path("search.json").write_text(json.dumps(spec))
    return {
        "train 20,480 steps": (
            f"train {env} --steps {steps} --out {name}",
            lambda: canter.train(env, steps=steps, out=name, **quiet),
        ),
        "resume it for one collection": (
            f"resume {name} --steps {steps + 1}",
            lambda: canter.resume(name, steps=steps + 1, **quiet),
        ),
        "eval 100 episodes": (
            f"eval {name} --episodes {100 * size}",
            lambda: canter.evaluate(name, episodes=100 * size),
        ),
        "search 2 candidates": (
            f"search search.json --out {name}-search",
            lambda: canter.search("search.json", out=f"{name}-search", **quiet),
        ),
        "report that search": (
            f"report {name}-search --out {name}.html",
            lambda: report([f"{name}-search"], f"{name}.html"),
        ),
        "export the run": (
            f"export {name} {name}.onnx",
            lambda: canter.export(name, f"{name}.onnx"),
        ),
    }


def commands() -> Iterator[tuple]:
    yield "Operation", "Command", "Python", "Command, ten times the size", "Python, ten times"
    for title, *command in (
        ("`canter --help`", CANTER, "--help"),
        ("For scale: importing JAX", sys.executable, "-c", "import jax"),
        ("From the start to the first update", sys.executable, "-c", FIRST_UPDATE),
    ):
        fastest = min(seconds(lambda command=command: output(*command)) for _ in range(3))
        yield title, show(fastest), "", "", ""
    for _, call in operations(1, "warm-up").values():
        call()
    cells = collections.defaultdict(list)
    for size in (1, 10):
        for title, (line, _) in operations(size, f"command-{size}").items():
            cells[title].append(seconds(lambda line=line: output(CANTER, *line.split())))
        for title, (_, call) in operations(size, f"python-{size}").items():
            cells[title].append(seconds(call))
    yield from ((title, *map(show, own)) for title, own in cells.items())


def upkeep() -> Iterator[tuple]:
    parts = {
        "Logging": [(Loop, "_log"), (Loop, "_call_back")],
        "Choosing the best": [(Evaluator, "review"), (Evaluator, "play_off")],
        "Checkpoints": [(Loop, "_save")],
        "The final evaluation": [(Evaluator, "measure")],
    }
    yield "A default run", "Training", *parts
    spent: dict[str, float] = {}

    def watched(part: str, method: Callable) -> Callable:
        def call(*args, **kwargs):
            spent[part] -= time.perf_counter()
            try:
                return method(*args, **kwargs)
            finally:
                spent[part] += time.perf_counter()

        return call

    runs = ("CartPole-v1", "ppo"), ("LunarLander-v3", "ppo"), ("canter/Moving-v0", "ppo")
    for env, algorithm in (*runs, ("CartPole-v1", "dqn")):
        spent |= dict.fromkeys(parts, 0.0)
        with contextlib.ExitStack() as stack:
            for part, cls, name in ((x, *pair) for x, pairs in parts.items() for pair in pairs):
                stack.enter_context(mock.patch.object(cls, name, watched(part, getattr(cls, name))))
            whole = seconds(lambda run=(env, algorithm): canter.train(*run, progress=False))
        *shares, final = spent.values()
        cells = (f"{x / (whole - final):.1%}" for x in shares)
        yield f"`{env} --algo {algorithm}`", show(whole - final), *cells, show(final)


def growth() -> Iterator[tuple]:
    yield "Peak memory", "Steps", "MiB", "MiB with ten times the steps"
    for env, steps in (("CartPole-v1", 100_000), ("canter/CartPole-v1", 400_000)):
        # The first run fills the compilation cache: compiling takes more memory than training.
        peaks = [float(output(sys.executable, "-c", PEAK, env, x)) for x in (1, steps, 10 * steps)]
        yield f"`{env}`", f"{steps:,}", *(f"{x:.0f}" for x in peaks[1:])


def main() -> None:
    tables = {table.__name__: table for table in (calls, commands, upkeep, growth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    chosen = [tables[name] for name in parser.parse_args().tables or tables]
    # Without bytecode, every start would compile the source of an editable install again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for table in chosen:
            for i, cells in enumerate(table()):
                print("|", " | ".join(cells), "|" + ("" if i else "\n" + "|---" * len(cells) + "|"))
            print(flush=True)


if __name__ == "__main__":
    main()

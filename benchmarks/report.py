"""Time `canter report` on fifty made-up runs of ten million steps, and weigh its file.

python benchmarks/report.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from canter.training.spec import Spec
from canter.training.spec_file import to_values, to_yaml

RUNS, STEPS, ROWS, EVALUATIONS = 50, 10_000_000, 500, 100
NOISY = (
    *("mean_length", "policy_loss", "value_loss", "explained_variance", "entropy", "kl"),
    *("clipped_fraction", "gradient_norm", "learning_rate", "info/is_success.last"),
)


def write_run(folder: Path, seed: int) -> None:
    """Write as many rows as a run does, of numbers that don't round to anything short."""
    random = np.random.default_rng(seed)
    rate, pace = random.uniform(1e-4, 1e-2), random.uniform(20_000, 50_000)
    asked = {"env": "Made-v0", "algorithm": {"name": "ppo", "learning_rate": rate}}
    spec = to_values(Spec.parse(asked | {"steps": STEPS, "seed": seed}))
    rows = []
    for i, step in enumerate(np.linspace(0, STEPS, ROWS + EVALUATIONS + 1, dtype=int)[1:].tolist()):
        level = 500 * (1 - np.exp(-rate * step / 5_000))
        row = {"env_steps": step, "updates": step // 64, "seconds": step / pace, "episodes": i}
        row |= {"mean_return": random.normal(level, 20)} | {x: random.random() for x in NOISY}
        if i % (1 + ROWS // EVALUATIONS) == 0:
            row["evaluation/mean_return"] = row["evaluation/score"] = random.normal(level, 10)
        rows.append(row)
    evaluation = {"score": level, "success_rate": None, "notes": []}
    result = {"stopped_by": "steps", "env_steps": STEPS, "seconds": STEPS / pace}
    folder.mkdir()
    (folder / "spec.yaml").write_bytes(to_yaml(spec))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "result.json").write_text(json.dumps(result | {"evaluation": evaluation}))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders, page = [Path(scratch, f"run-{i}") for i in range(RUNS)], Path(scratch, "all.html")
        for seed, folder in enumerate(folders):
            write_run(folder, seed)
        began = time.perf_counter()
        command = [sys.executable, "-m", "canter", "report", *folders, "--out", page]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - began
        print(f"{RUNS} runs: {page.stat().st_size / 1e6:.1f} MB in {seconds:.1f} s, whole process")


if __name__ == "__main__":
    main()

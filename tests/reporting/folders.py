"""Folders with numbers that are known, laid out as training leaves them."""

import json
from pathlib import Path
from xml.etree.ElementTree import Element

from canter.lab.stored import SEARCH_FILE, TRIAL_FILE, seed_folder
from canter.training.spec_file import merge, to_yaml


def start(path, changes):
    spec = merge({"env": {"id": "Made-v0"}, "algorithm": {"name": "ppo"}}, changes)
    Path(path).mkdir(parents=True, exist_ok=True)
    Path(path, "spec.yaml").write_bytes(to_yaml(spec))
    return Path(path)


def run(path, returns, finished=True, metrics=(), **spec):
    """Write a run that is evaluated every 100 steps and 2 seconds, and scores its last return."""
    path = start(path, spec)
    rows = [
        {"env_steps": 100 * i, "seconds": 2.0 * i, "mean_return": x, "evaluation/mean_return": x}
        | dict(metrics)
        for i, x in enumerate(returns, 1)
    ]
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    if finished:
        evaluation = {"score": returns[-1], "success_rate": None, "notes": []}
        result = rows[-1] | {"stopped_by": "steps", "evaluation": evaluation}
        (path / "result.json").write_text(json.dumps(result))
    return path


def trial(path, curves, failures=(), state="failed", **spec):
    """A curve of `None` is a seed that hasn't begun. `failures` has errors by seed."""
    path, failures = start(path, spec), dict(failures)
    for seed, returns in enumerate(curves):
        if returns is not None:
            run(seed_folder(path, seed), returns, seed not in failures, **spec, seed=seed)
    failed = {str(seed): {"state": state, "error": error} for seed, error in failures.items()}
    notes = {"seeds": [*range(len(curves))], "random_return": 0.0, "failures": failed}
    (path / TRIAL_FILE).write_text(json.dumps(notes))
    return path


def search(path, candidates, winner=None, **spec):
    """`candidates` are pairs of parameters and a score, or a state in place of the score."""
    path, listed = start(path, spec), []
    for number, (parameters, score) in enumerate(candidates):
        ended = (
            {"state": score} if isinstance(score, str) else {"state": "finished", "score": score}
        )
        listed.append({"number": number, "parameters": parameters} | ended)
        if "score" in ended:
            trial(path / f"candidate-{number}", [[0, score]], **spec)
    notes = {"candidates": listed, "seconds": 1.0, "winner": winner}
    (path / SEARCH_FILE).write_text(json.dumps(notes))
    return path


def cells(element: Element, which=0):
    """Return a table of a section as text, with its headings first."""
    rows = [*element.iter("table")][which].iter("tr")
    return [[" ".join(cell.itertext()) for cell in row] for row in rows]


def figures(element: Element):
    """Return each chart's lines of text and its numbers, by title."""
    return {
        x.findtext(".//h4"): ([p.text for p in x.iter("p")], json.loads(x.findtext("script", "{}")))
        for x in element.iter("figure")
    }

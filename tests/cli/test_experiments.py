import json
from pathlib import Path

from canter.algorithms.names import PRESETS
from tests.cli.test_commands import table
from tests.lab.conftest import inline  # noqa: F401
from tests.training.runs import simulator, small, write


def test_a_failed_seeds_traceback_comes_first_and_the_others_are_shown(canter):
    spec = write(small(simulator("Cued", what="raise once")))
    done = canter("train", spec, "--seeds", 2, "--jobs", 1, "--out", "t")
    assert done.returncode == 1
    assert "Seed 0 failed: SimulatorError" in done.stderr
    assert done.stderr.index("simulators.py") < done.stderr.index("in carry_out")
    assert "That was seed 0" in done.stderr.splitlines()[-1]
    shown = table(done.stdout)
    assert (shown["Failed seeds"], shown["Seeds"][:2]) == ("0", "1:")
    assert "Range" in shown
    assert shown["Consistency"] == "undefined: it takes two seeds"


def test_search_compare_and_report(canter, inline):  # noqa: F811
    search = {"space": {"env.kwargs.pay": {"choice": [1, 2]}}, "sampler": "grid", "final_seeds": 1}
    env, evaluation = "tests.lab.simulators:Tuned", {"metric": "paid"}
    spec = write(small(env, steps=32, search=search, evaluation=evaluation))
    shown = table(canter("search", spec, "--seeds", 1, "--out", "s").stdout)
    assert (shown["Candidates"], shown["IQM of paid on new seeds"]) == ("2 finished", "8")
    assert shown["Policy"] == "s/winner/seed-1"
    again = json.loads(canter("resume", "s", "--json").stdout)
    assert again == json.loads(Path("s/result.json").read_text()) | {"path": "s"}
    loser = f"s/candidate-{1 - again['best']['number']}"
    assert "env.kwargs.pay" in canter("compare", loser, "s").stderr
    shown = table(canter("compare", "s/winner", "s").stdout)
    assert shown["Probability"] == "50% that s/winner beats s"
    assert table(canter("report", "s", "--out", "page.html").stdout) == {"Report": "page.html"}


def test_list_names_the_presets(canter):
    assert json.loads(canter("list", "--json").stdout)["presets"] == list(PRESETS)

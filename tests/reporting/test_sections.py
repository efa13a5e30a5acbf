import json
from pathlib import Path
from xml.etree.ElementTree import tostring

import numpy as np
import pytest

from canter.algorithms.ppo import PPO
from canter.errors import InputError
from canter.lab.statistics import Curve, summarize
from canter.reporting import charts, curves, importance, tables
from canter.reporting.entries import read_entries
from canter.reporting.page import report
from canter.reporting.search import search_section
from tests.reporting.folders import cells, figures, run, search, trial


def text(element):
    return " ".join(element.itertext())


def importances(folder):
    (entry,) = read_entries([folder])
    parts = search_section(entry, entry.folder).iter("div")
    return [[*x.itertext()] for x in parts if x.get("class", "").startswith("bar")]


def test_the_results_say_which_kind_of_spread_they_give():
    many = trial("many", [[0, x] for x in (1, 2, 3, 4, 5, 6, 7, 100)])
    few, one = trial("few", [[0, 1], [0, 5], None]), run("one", [7], finished=False)
    headings, *rows = cells(tables.results(read_entries([many, few, one])))
    many, few, one = (dict(zip(headings, row, strict=True)) for row in rows)
    assert (many["Score"], many["Seeds"], many["State"]) == ("4.5", "8", "finished")
    assert many["Spread"].endswith("95% interval")
    assert (few["Spread"], few["Seeds"], few["State"]) == ("1 to 5 range", "2 of 3", "unfinished")
    assert (one["Score"], one["Steps"], one["State"]) == ("-", "100", "unfinished")


def test_a_seed_that_failed_early_shows_its_error_and_hides_none_of_the_others_curves():
    entries = read_entries([trial("a", [[1, 2, 3], [3, 4, 5], [8]], {2: "Traceback\nKeyError: 3"})])
    assert "a, seed 2  KeyError: 3" in text(tables.results(entries))
    (drawn,) = figures(charts.learning(entries))["Evaluation return"][1]["series"]
    by_steps = {"x": [100, 200, 300], "y": [4, 3, 4], "low": [1, 2, 3], "high": [8, 4, 5]}
    assert drawn["steps"].items() >= (by_steps | {"seeds": [3, 2, 2], "solid": 1}).items()
    assert drawn["time"] | {"each": 0} == drawn["steps"] | {"x": [2, 4, 6], "each": 0}


def test_a_band_is_the_statistics_own_interval():
    values = np.random.default_rng(0).normal(size=(9, 5))
    band = curves.band([Curve(np.arange(5.0), row) for row in values], [True] * 9)
    np.testing.assert_allclose([band[x] for x in ("y", "low", "high")], summarize(values)[:3], 1e-4)


def test_a_seed_that_met_its_target_early_still_counts_afterwards():
    entries = read_entries([trial("a", [[0, 9], [0, 1, 3]])])
    (drawn,) = figures(charts.learning(entries))["Evaluation return"][1]["series"]
    assert drawn["steps"].items() >= {"y": [0, 5, 6], "seeds": [2, 2, 2], "solid": 2}.items()


def test_a_long_curve_is_averaged_and_keeps_a_small_change_in_a_large_number():
    steps = np.arange(4.0 * curves.MOST_POINTS)
    thinned = curves.band(
        [curves.thin(Curve(steps, 1e6 + steps % 4 + steps / 1e3))] * 2, [True] * 2
    )
    assert thinned["x"][:2] == [1.5, 5.5] and len(thinned["x"]) == curves.MOST_POINTS
    np.testing.assert_allclose(np.array(thinned["y"][:2]) - 1e6, [1.5015, 1.5055], atol=1e-4)


def test_measures_are_shown_or_said_to_be_undefined():
    entries = read_entries([trial("a", [[4, 2, 6]]), run("alone", [1, 2])])
    section = tables.comparison(entries)
    # Efficiency is (4/100 + 2/200 + 6/300) / 12, and stability 1 - 2/6.
    assert cells(section)[1:] == [["a", "4", "0.005833", "0.6667", "undefined it takes two seeds"]]
    assert "Undefined, as a random policy's return isn't known: alone." in text(section)


@pytest.mark.parametrize(("minimize", "chance"), [(False, "12%"), (True, "88%")])
def test_only_trials_with_the_same_task_are_set_against_each_other(minimize, chance):
    rule = {"evaluation": {"minimize": minimize}}
    a, b = trial("a", [[1], [3]], **rule), trial("b", [[3], [4]], **rule)
    other = trial("other", [[1], [2]], env="Other-v0", **rule)
    headings, first, _ = cells(tables.comparison(read_entries([a, b, other])), -1)
    assert (headings, first) == (["Name", "a", "b"], ["a", "-", chance])


def test_a_seed_that_diverged_loses_and_other_problems_are_kept_apart():
    shaky = trial("shaky", [[9], None, None, None], dict.fromkeys([1, 2, 3], "NaN"), "diverged")
    lost = trial("lost", [None, None], dict.fromkeys([0, 1], "NaN"), "diverged")
    fixed = {"env": {"kwargs": {"pay": 2}}, "evaluation": {"env": {"kwargs": {"pay": 1}}}}
    others = [
        trial("richer", [[1], [2]], env={"kwargs": {"pay": 2}}),
        trial("fixed", [[1], [2]], **fixed),
        *(trial(x, [[1], [2]], env={"opponent": "pool"}) for x in "ab"),
        *(trial(x, [[1], [2]], env="<Python object: <lambda>>") for x in "cd"),
    ]
    section = tables.comparison(read_entries([shaky, trial("steady", [[1], [2]]), lost, *others]))
    assert cells(section, -1)[1] == ["shaky", "-", "25%", "62%"]
    assert text(section).count("Which beats which") == 1
    assert "past selves: a, b." in text(section) and "from another: c, d." in text(section)


def test_a_run_with_no_environment_is_named_and_counted():
    result = run("a", [1], env={"id": None}) / "result.json"
    result.write_text(json.dumps(json.loads(result.read_text()) | {"evaluation": None}))
    shown = dict(zip(*cells(tables.results(read_entries(["a"]))), strict=True))
    assert (shown["Environment"], shown["Seeds"]) == ("recorded episodes", "1")


@pytest.mark.parametrize(
    ("winner", "ended", "shown"),
    [
        (0, False, ("9", "unfinished")),
        (1, False, ("7", "unfinished")),
        (1, True, ("7", "finished")),
    ],
)
def test_an_extended_search_is_unfinished_and_drops_a_beaten_winner(winner, ended, shown):
    folder = search("s", [({"rate": 1}, 5.0), ({"rate": 2}, 9.0)], winner)
    trial(folder / "winner", [[6], [8]])
    if ended:
        (folder / "result.json").write_text("{}")
    row = cells(tables.results(read_entries([folder])))[1]
    assert (row[1], row[-1]) == shown


def test_candidates_with_no_training_episodes_are_drawn_by_their_evaluations():
    folder, row = search("s", [({"rate": 1}, 5.0)]), {"env_steps": 1, "seconds": 1}
    metrics = folder / "candidate-0/seed-0/metrics.jsonl"
    metrics.write_text(json.dumps(row | {"evaluation/score": 5}) + "\n")
    (entry,) = read_entries([folder])
    _, drawn = figures(search_section(entry, entry.folder))["The candidates' evaluation score"]
    assert drawn["series"][0]["steps"]["y"] == [5]


def test_only_the_settings_that_differ_are_shown():
    folders = [run(x, [1], algorithm={"clip": y, "epochs": 3}) for x, y in (("a", 0.1), ("b", 0.2))]
    shown = cells(tables.settings(read_entries(folders)))
    assert shown == [["Name", "algorithm.clip"], ["a", "0.1"], ["b", "0.2"]]
    assert tables.settings(read_entries(folders[:1])) is None


def test_a_password_or_a_token_among_the_settings_stays_out_of_the_page():
    def kwargs(secret, tokens):
        hosts = [f"tcp://me:{secret}@host:1", {"password": secret}]
        return {"api_key": secret, "auth": {"user": secret}, "hosts": hosts, "max_tokens": tokens}

    folders = [run(f"r{n}", [1], env={"kwargs": kwargs(f"s3cret{n}", n)}) for n in (1, 2)]
    shown = tables.settings(read_entries(folders))
    assert "s3cret" not in tostring(shown, "unicode")
    assert "tcp://(hidden)@host:1" in text(shown)
    assert cells(shown)[-1] == ["env.kwargs.max_tokens", "1", "2"]


def test_each_metric_has_its_place_and_its_line():
    metrics = {"kl": 1, "red/entropy": 2, "returns/red": 3, "odd": 4, "info/kl": 5, "nan": None}
    entries = read_entries([run("a", [1, 2], metrics=metrics)])
    assert figures(charts.learning(entries))["returns/red"][1]["series"][0]["steps"]["y"] == [3, 3]
    lines = {key: found[0] for key, found in figures(charts.diagnostics(entries)).items()}
    kl, entropy = (PPO.METRICS[key].replace("`", "") for key in ("kl", "entropy"))
    assert lines == {"kl": [kl], "red/entropy": [entropy], "odd": [], "info/kl": []}


@pytest.mark.parametrize("bad", [-1.0, "pruned", "diverged"])
def test_the_parameter_that_decides_the_score_is_the_important_one(bad):
    drawn = np.random.default_rng(0).random((40, 3)).tolist()
    candidates = [
        ({"noise": x, "rate": rate, "net": [8] * (1 + (y > 0.5))}, 1.0 if rate < 0.3 else bad)
        for x, rate, y in drawn
    ]
    (first, *_), too_few = importances(search("s", candidates)), search("few", candidates[:7])
    assert first[0] == "rate" and len(first) == 2 and int(first[1].removesuffix("%")) > 70
    assert importances(too_few) == []


def test_parameters_with_no_effect_are_seldom_said_to_be_beyond_chance():
    scores, *noise = np.random.default_rng(0).random((41, 20)).tolist()
    found = importance.importances({str(i): x for i, x in enumerate(noise)}, scores)
    # Two of the forty are expected, and more than six come one time in three hundred.
    assert len(found) == 40 and sum(one.beyond_chance for one in found.values()) <= 6


def test_a_search_is_scored_by_its_winner_on_new_seeds():
    folder = search("s", [({"rate": 1}, 5.0), ({"rate": 2}, 9.0), ({"rate": 3}, "pruned")], 1)
    (entry,) = read_entries([folder])
    assert "best candidate so far" in text(tables.results([entry]))
    assert cells(search_section(entry, entry.folder))[1] == ["1 ★", "9", "finished", "2"]
    trial(folder / "winner", [[6], [8]])
    assert cells(tables.results(read_entries([folder])))[1][:2] == ["s", "7"]


def test_folders_with_nothing_in_them_yet_still_give_a_page():
    folders = [run("a", [], finished=False), trial("b", [None, None]), search("c", [])]
    assert report(folders, "new/page.html").read_text().count(">unfinished<") == 3


def test_a_folder_of_runs_stands_for_them_and_names_stay_short_and_apart():
    for path in ("x/a", "x/b", "y/a"):
        run(path, [1])
    assert [x.name for x in read_entries(["x", "y/a", "y/../y/a"])] == ["x/a", "b", "y/a"]
    assert str(Path.cwd()) not in report([Path.cwd() / "x"], "page.html").read_text()


def test_bad_input_is_refused_and_nothing_is_written_over():
    before = (run("a", [1]) / "spec.yaml").read_text()
    for folders, out, message in [
        (["a"], "a/spec.yaml", r"ends in \.html"),
        (["a"], "a/spec.yaml/page.html", "Can't write to"),
        (["a", "b"], "page.html", "b isn't the folder of a run"),
        ([], "page.html", "at least one folder"),
    ]:
        with pytest.raises(InputError, match=message):
            report(folders, out)
    assert Path("a/spec.yaml").read_text() == before and not Path("page.html").exists()

import math
import statistics

import pytest

from canter.lab.sampling import Sampler
from canter.lab.stored import Candidate
from canter.training.search_spec import SearchSpec

RATE = {"rate": {"loguniform": [1e-6, 1]}}


def draw(count, score=lambda _: 0.0, minimize=False, **settings):
    """Make a new sampler for every candidate, as if the search had been killed each time."""
    spec, candidates = SearchSpec.parse(settings), []
    for _ in range(count):
        candidates.append(one := Sampler(spec, 0, minimize).suggest(candidates))
        one.state, one.score = "finished", score(one.parameters)
    return [one.parameters for one in candidates]


def test_a_grid_tries_each_point_once_and_lists_are_values():
    space = {"hidden": {"choice": [[8], (8, 8)]}, "epochs": {"int": [1, 3]}}
    assert Sampler(SearchSpec(space=space, sampler="grid", trials=50), 0, False).budget == 6
    points = sorted((x["hidden"], x["epochs"]) for x in draw(6, space=space, sampler="grid"))
    assert points == [(hidden, epochs) for hidden in ([8], [8, 8]) for epochs in (1, 2, 3)]


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_a_restart_repeats_no_suggestion(sampler):
    rates = [x["rate"] for x in draw(10, space=RATE, sampler=sampler)]
    assert len(set(rates)) == 10
    assert 1e-6 <= min(rates) < 1e-3 < max(rates) <= 1


@pytest.mark.parametrize("sign", [1, -1])
def test_tpe_closes_in_on_the_best_value(sign):
    def miss(parameters):
        return abs(math.log10(parameters["rate"]) + 2)

    def typical(**settings):
        drawn = draw(40, lambda x: sign * miss(x), space=RATE, **settings)
        return statistics.median(map(miss, drawn[-30:]))

    # At random, the median would miss by 1.5.
    assert typical(minimize=sign == 1) < 0.75 < 1.5 < typical(minimize=sign != 1)


@pytest.mark.parametrize(
    ("finished", "report", "minimize", "lags"),
    [
        (4, 0.5, False, True),
        (4, 1, False, False),
        (4, 2, True, False),
        (4, 2.5, True, True),
        (3, -9, False, False),
    ],
)
def test_a_candidate_lags_behind_three_quarters_of_enough_finished(
    finished, report, minimize, lags
):
    candidates = [Candidate(i, {"rate": 0.1}, "finished", 0, [i]) for i in range(finished)]
    candidates.append(Candidate(finished, {"rate": 0.1}, reports=[report]))
    sampler = Sampler(SearchSpec(space=RATE), 0, minimize)
    assert sampler.lags(candidates, candidates[-1]) == lags

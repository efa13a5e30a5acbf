import pytest

import canter
from tests.reporting.folders import trial

RULES = {"evaluation": {"metric": "return", "minimize": False}}


@pytest.mark.parametrize(("minimize", "probability"), [(False, 0.25), (True, 0)])
def test_a_seed_that_diverged_loses_and_an_unfinished_one_is_told_of(minimize, probability):
    rules = {"evaluation": {"metric": "return", "minimize": minimize}}
    shaky = trial("a", [[9], *[None] * 4], dict.fromkeys([1, 2, 3], "NaN"), "diverged", **rules)
    found = canter.compare(shaky, trial("b", [[1], [2]], **rules))
    assert (found.probability, found.scores) == (probability, ([9], [1, 2]))
    assert [note[:26] for note in found.notes] == [
        "3 of the 5 seeds of a dive",
        "1 of the 5 seeds of a fail",
    ]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"id": "Other-v0"}, r"differ in env\.id"),
        ({"kwargs": {"pay": 2}}, r"differ in env\.kwargs"),
        ({"wrappers": [{"name": "ClipReward", "kwargs": {}}]}, r"differ in env\.wrappers"),
        ({"opponent": "pool"}, "its own past selves"),
    ],
)
def test_scores_that_mean_different_things_are_refused(env, message):
    with pytest.raises(canter.InputError, match=message):
        canter.compare(trial("a", [[1]], **RULES), trial("b", [[2]], env=env, **RULES))

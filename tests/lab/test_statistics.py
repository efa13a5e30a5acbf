import numpy as np
import pytest

from canter.lab.statistics import (
    FEWEST_SEEDS,
    Curve,
    iqm,
    measures,
    probability_of_beating,
    summarize,
)

STEPS = np.array([10, 20, 40])
KINDS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(size=size),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size),
    "half fail": lambda rng, size: (rng.random(size) < 0.5) + rng.normal(0, 0.02, size),
    "a third fail": lambda rng, size: (rng.random(size) < 2 / 3) + rng.normal(0, 0.02, size),
    "a fifth fail": lambda rng, size: (rng.random(size) < 0.8) + rng.normal(0, 0.02, size),
    "capped": lambda rng, size: np.minimum(500, rng.normal(520, 100, size)),
}


def coverage(draw, seeds, trials=500):
    rng = np.random.default_rng(seeds)
    truth, found = iqm(draw(rng, 100_000)), summarize(draw(rng, (seeds, trials)))
    return np.mean((found.low <= truth) & (truth <= found.high))


@pytest.mark.parametrize(
    ("values", "expected"),
    [([7], 7), ([1, 2, 9], 4), ([100, 1, 2, 4], 3), ([0, 1, 2, 3, 5, 6, 70, 1000], 4)],
)
def test_the_iqm_drops_the_outer_quarters(values, expected):
    assert iqm(values) == expected


def test_too_few_seeds_get_their_range():
    assert summarize([3, 1, 2, 4, 5, 6, 100]) == (4, 1, 100, "range")


def test_equal_scores_have_an_interval_of_no_width():
    assert summarize([500.0] * FEWEST_SEEDS) == (500, 500, 500, "interval")


def test_the_interval_is_that_of_resampling_the_seeds():
    rng = np.random.default_rng(0)
    scores = rng.lognormal(size=10)
    # With 9 degrees of freedom t is 2.262, and the normal tail past 2.262 sqrt(10 / 9) is 0.855%.
    expected = np.quantile(iqm(rng.choice(scores, (10, 100_000))), [0.00855, 0.99145])
    assert summarize(scores)[1:3] == pytest.approx(expected, rel=0.08)


def test_curves_are_summarised_point_by_point():
    curves = np.random.default_rng(0).normal(size=(9, 3))
    assert [x[1] for x in summarize(curves)[:3]] == pytest.approx(summarize(curves[:, 1])[:3])


@pytest.mark.parametrize("kind", KINDS)
def test_the_interval_covers_at_least_nine_times_in_ten(kind):
    covered = {n: coverage(KINDS[kind], n) for n in [*range(FEWEST_SEEDS, 17), 20, 32, 64]}
    assert min(covered.values()) >= 0.9, covered


def test_with_fewer_seeds_not_even_the_range_would_cover():
    assert coverage(KINDS["a third fail"], 4) < 0.9


def test_the_probability_of_beating_counts_pairs_and_halves_ties():
    assert probability_of_beating([1, 2, 3], [2, 0]) == (1 + 1.5 + 2) / 6
    assert probability_of_beating([2, 0], [1, 2, 3]) == 1.5 / 6


def test_the_measures_of_one_seed_by_hand():
    found = measures([Curve(STEPS, np.array([12, 18, 16]))], random_return=10)
    assert found.strength == pytest.approx(16 / 3)
    assert found.efficiency == pytest.approx((2 / 10 + 8 / 20 + 6 / 40) / 16)
    assert found.stability == pytest.approx(1 - 2 / 10)
    assert (found.consistency, found.undefined) == (None, {"consistency": "it takes two seeds"})


def test_the_measures_of_two_seeds_by_hand():
    found = measures([Curve(STEPS, np.array([2, 8, 6])), Curve(STEPS, np.array([4, 8, 10]))], 0)
    assert found.strength == pytest.approx((16 / 3 + 22 / 3) / 2)
    assert found.stability == pytest.approx((0.8 + 1) / 2)
    assert found.consistency == pytest.approx(1 - 2 * (2 + 0 + 4) / 2**0.5 / (3 + 8 + 8))


def test_seeds_evaluated_at_different_steps_are_compared_at_the_same_ones():
    other = np.array([15, 30, 80])
    assert measures([Curve(STEPS, STEPS), Curve(other, other)], 0).consistency == 1


@pytest.mark.parametrize(
    ("values", "random_return", "undefined", "reason"),
    [
        ([1, 2, 3], 2, "efficiency stability consistency", "no better than a random policy"),
        ([1, 2, 3], 9, "efficiency stability consistency", "no better than a random policy"),
        ([1], 0, "stability", "only one evaluation"),
        ([], 0, "strength efficiency stability consistency", "no evaluation"),
        ([1, 2, 3], None, "strength efficiency stability consistency", "isn't known"),
    ],
)
def test_an_undefined_measure_says_why(values, random_return, undefined, reason):
    found = measures([Curve(STEPS[: len(values)], np.array(values))] * 2, random_return)
    assert list(found.undefined) == undefined.split()
    assert all(getattr(found, name) is None and reason in x for name, x in found.undefined.items())

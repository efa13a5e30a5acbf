import math

import jax
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

from canter.nets.distribution import ActionDistribution
from canter.spaces.actions import Action, ActionCodec

HALF_LOG_TAU = math.log(2 * math.pi) / 2
HYBRID = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (2,))])


def distribution(space, odds=(), mean=(), std=(), mask=None, parameter_mask=None, batch=()):
    logits, mean = (np.tile(np.float32(x), (*batch, 1)) for x in (np.log(odds), mean))
    mask = None if mask is None else np.bool_(mask)
    codec = ActionCodec(space, parameter_mask)
    return ActionDistribution(codec, logits, mean, np.float32(np.log(std)), mask)


def action(choices=(), parameters=()):
    return Action(np.int32(choices), np.float32(parameters))


def entropy(*probabilities):
    return -sum(p * math.log(p) for p in probabilities)


def test_a_mask_shares_an_illegal_options_probability_among_the_rest():
    one = distribution(spaces.Discrete(3), [1, 96, 3], mask=[1, 0, 1])
    assert_allclose(one.probabilities(), [0.25, 0, 0.75], rtol=1e-6)
    assert_allclose(one.log_prob(action([0])), math.log(0.25), rtol=1e-6)
    assert_allclose(one.entropy(action([0])), entropy(0.25, 0.75), rtol=1e-6)
    assert one.mode().choices.tolist() == [2]


def test_choices_of_different_sizes_are_independent():
    one = distribution(spaces.MultiDiscrete([2, 3]), [1, 3, 5, 3, 2])
    assert_allclose(one.probabilities(), [0.25, 0.75, 0.5, 0.3, 0.2], rtol=1e-6)
    assert_allclose(one.log_prob(action([1, 2])), math.log(0.75 * 0.2), rtol=1e-6)
    assert_allclose(one.entropy(action([1, 2])), entropy(0.25, 0.75, 0.5, 0.3, 0.2), rtol=1e-6)
    assert one.mode().choices.tolist() == [1, 0]


def test_parameters_are_gaussian():
    one = distribution(spaces.Box(-1, 1, (2,)), mean=[1, -1], std=[2, 1])
    taken = action(parameters=[3, 2])
    assert_allclose(one.log_prob(taken), -0.5 - 4.5 - math.log(2) - 2 * HALF_LOG_TAU, rtol=1e-6)
    assert_allclose(one.entropy(taken), math.log(2) + 1 + 2 * HALF_LOG_TAU, rtol=1e-6)
    assert one.mode().parameters.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("choice", "density", "spread"),
    [
        (0, -0.5 - math.log(2) - HALF_LOG_TAU, math.log(2) + 0.5 + HALF_LOG_TAU),
        (1, -5 - math.log(2) - 2 * HALF_LOG_TAU, math.log(2) + 1 + 2 * HALF_LOG_TAU),
        (2, 0, 0),
    ],
)
def test_a_hybrid_action_counts_the_parameters_that_its_choice_uses(choice, density, spread):
    probabilities, used = [0.5, 0.3, 0.2], [[1, 0], [1, 1], [0, 0]]
    one = distribution(HYBRID, probabilities, [1, -1], [2, 1], parameter_mask=used)
    taken = action([choice], [3, 2])
    assert_allclose(one.log_prob(taken), math.log(probabilities[choice]) + density, rtol=1e-6)
    assert_allclose(one.entropy(taken), entropy(*probabilities) + spread, rtol=1e-6)


def test_samples_follow_the_distribution():
    space = spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(-1, 1, (2,))])
    many = distribution(space, [1, 3, 4, 50, 1], [1, -1], [2, 0.5], [1, 1, 1, 0, 1], batch=[20_000])
    choices, parameters = map(np.asarray, jax.jit(many.sample)(jax.random.key(0)))
    shares = np.bincount(choices @ [3, 1], minlength=6) / 20_000
    assert_allclose(shares, np.outer([0.25, 0.75], [0.8, 0, 0.2]).ravel(), rtol=0.1)
    assert_allclose(parameters.mean(0), [1, -1], atol=0.05)
    assert_allclose(parameters.std(0), [2, 0.5], rtol=0.03)


@jax.jit
@jax.value_and_grad
def entropy_and_log_prob(logits, mask):
    nothing = np.zeros(0, np.float32)
    one = ActionDistribution(ActionCodec(spaces.Discrete(2000)), logits, nothing, nothing, mask)
    return one.entropy(action([7])) + one.log_prob(action([7]))


@pytest.mark.parametrize("scale", [1, 1e4, 1e30])
def test_one_legal_action_among_extreme_logits_is_certain(scale):
    logits = np.float32(scale * np.random.default_rng(0).uniform(size=2000))
    logits[7] = -scale
    value, gradient = entropy_and_log_prob(logits, np.arange(2000) == 7)
    assert value == 0
    assert not np.any(gradient)


def test_a_row_with_no_legal_action_stays_finite():
    value, gradient = entropy_and_log_prob(np.ones(2000, np.float32), np.zeros(2000, bool))
    assert np.isfinite(value)
    assert not np.any(gradient)

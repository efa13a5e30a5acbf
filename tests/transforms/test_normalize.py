import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from canter.transforms.moments import fold, init_moments
from canter.transforms.normalize import NormalizeObservations, NormalizeRewards
from tests.transforms.rollouts import box, chain_of, observe, process, rollout_of


@pytest.mark.parametrize(
    ("mean", "spread"), [(0, 1), (1000, 1e-3), (1e6, 0.2), (0, 1e-6), (0, 1e-25), (0, 1e30)]
)
def test_observations_are_standardised_at_any_scale(mean, spread):
    obs = np.random.default_rng(0).normal(mean, spread, (200, 3)).astype(np.float32)
    chain = chain_of(NormalizeObservations(), obs=box(3))
    statistics, *_ = process(chain, rollout_of(obs[:100]))
    _, _, rollout, _ = process(chain, rollout_of(obs[100:]), statistics)
    exact = obs.astype(float)
    expected = (exact[100:] - exact.mean(0)) / exact.std(0)
    np.testing.assert_allclose(rollout.view.obs, expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int64, np.uint8])
def test_a_scalar_of_any_type_becomes_float32(dtype):
    chain = chain_of(NormalizeObservations(), obs=spaces.Box(0, 255, (), dtype))
    _, _, rollout, _ = process(chain, rollout_of(np.array([250, 10], dtype)))
    assert chain.observation_space == spaces.Box(-10, 10, (), np.float32)
    assert rollout.view.obs.dtype == np.float32
    assert rollout.view.obs.tolist() == [1, -1]


def test_a_constant_reads_zero_and_an_outlier_is_clipped():
    chain = chain_of(NormalizeObservations(), obs=box(2))
    statistics, _, rollout, _ = process(chain, rollout_of(np.float32([[0.1, 1], [0.1, 3]] * 3)))
    assert rollout.view.obs.tolist() == [[0, -1], [0, 1]] * 3
    assert observe(chain, np.float32([0.2, 1e9]), statistics).obs.tolist() == [0, 10]


def test_observations_read_zero_before_any_data():
    assert observe(chain_of(NormalizeObservations()), np.float32(1e6)).obs == 0


def test_categories_masks_and_byte_images_are_left_alone():
    image = spaces.Box(0, 255, (2, 2, 3), np.uint8)
    others = {
        "action_mask": spaces.Box(0, 1, (2,), np.int8),
        "cell": spaces.Discrete(3),
        "cells": spaces.MultiDiscrete([2, 3]),
        "bits": spaces.MultiBinary(2),
        "flag": spaces.Box(0, 1, (2,), bool),
        "image": image,
    }
    space = spaces.Dict(others | {"x": box(2)}, seed=0)
    chain = chain_of(NormalizeObservations(), obs=space)
    assert list(chain.init_statistics()["normalize_observations"]) == ["obs.x"]
    obs = space.sample()
    seen = observe(chain, obs).obs
    for key, part in others.items():
        assert chain.observation_space[key] == part
        np.testing.assert_array_equal(seen[key], obs[key], strict=True)
    assert chain_of(NormalizeObservations(), obs=image).init_statistics() == {}
    assert chain_of(NormalizeObservations(pixels=True), obs=image).observation_space.dtype == "f4"


def test_only_rows_that_acted_are_counted():
    chain = chain_of(NormalizeObservations(), NormalizeRewards(gamma=0))
    values = np.float32([np.nan, 1, 1e9, 7])
    statistics, *_ = process(chain, rollout_of(values, reward=values, idle=(0, 2)))
    for moments in statistics["normalize_observations"]["obs"], statistics["normalize_rewards"]:
        assert (moments["count"], moments["mean"], moments["deviation"]) == (2, 4, 3)


def test_a_rollout_in_which_nobody_acted_changes_nothing():
    chain = chain_of(NormalizeObservations(), NormalizeRewards())
    statistics, _, rollout, _ = process(chain, rollout_of(np.float32([5]), reward=[1], idle=(0,)))
    np.testing.assert_equal(statistics, chain.init_statistics())
    assert (rollout.view.obs, rollout.reward) == (0, 0)


def test_single_rows_still_count_after_a_billion():
    start = {"count": 2.0**30, "mean": 1000.0, "deviation": 1.0}
    moments = init_moments(()) | {key: np.float32(value) for key, value in start.items()}

    def step(moments, _):
        return fold(jnp, moments, jnp.float32([1003]), jnp.array([True])), None

    moments, _ = jax.lax.scan(step, moments, length=10_000)
    gain = {k: float(moments[k]) + float(moments[f"{k}_rest"]) - start[k] for k in start}
    share = 10_000 / 2**30
    assert gain == pytest.approx({"count": 10_000, "mean": 3 * share, "deviation": 4 * share}, 1e-2)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_rewards_are_divided_by_the_root_mean_square_of_the_return(scale):
    chain = chain_of(NormalizeRewards(gamma=0.5))
    statistics, memory, *_ = process(chain, rollout_of(reward=[2 * scale]))
    later = rollout_of(reward=[2 * scale, 6 * scale], first=(1,))
    _, _, rollout, _ = process(chain, later, statistics, memory)
    root_mean_square = np.sqrt((2**2 + 3**2 + 6**2) / 3)
    np.testing.assert_allclose(rollout.reward, np.array([2, 6]) / root_mean_square, rtol=1e-5)


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [([5] * 4, [1] * 4), ([0] * 4, [0] * 4), ([0] * 399 + [7], [0] * 399 + [20])],
    ids=["constant", "zero", "rare"],
)
def test_degenerate_rewards_neither_blow_up_nor_are_clipped(rewards, expected):
    _, _, rollout, _ = process(chain_of(NormalizeRewards(gamma=0)), rollout_of(reward=rewards))
    np.testing.assert_allclose(rollout.reward, expected, rtol=1e-5)

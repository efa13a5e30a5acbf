import functools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canter.replay.buffer import ReplayBuffer
from canter.replay.priorities import Priorities
from canter.spaces.transition import Transition, View

KEY = jax.random.key(0)


def step(obs, reward, first=False, terminated=False, acted=True):
    """Return one step of each lane, which goes from `obs` to `obs + 1`."""
    obs = np.float32(obs).reshape(1, -1, 1)
    reward, flags = np.float32(reward).reshape(obs.shape), (terminated, False, first, acted, acted)
    flags = (np.broadcast_to(np.bool_(x).reshape(1, -1, 1), obs.shape) for x in flags)
    return Transition(View(obs), obs, reward, View(obs + 1), *flags)


@functools.cache
def compiled(buffer):
    return jax.jit(buffer.add), jax.jit(functools.partial(buffer.sample, size=1_024))


def fill(buffer, steps):
    store = buffer.init(steps[0])
    for one in steps:
        store = compiled(buffer)[0](store, one)
    return store


def drawn(buffer, store, gamma):
    """Return the reward, discount and next observation of each observation that is drawn."""
    rows = jax.device_get(compiled(buffer)[1](store, KEY, gamma=gamma)[0])
    outcomes = zip(rows.reward, rows.discount, rows.next_view.obs, strict=True)
    pairs = zip(rows.view.obs, outcomes, rows.counts, strict=True)
    return {obs: outcome for obs, outcome, counts in pairs if counts}


THREE_STEPS = ReplayBuffer(16, lanes=2, n_steps=3)


def test_a_window_stops_at_a_truncation_and_bootstraps_from_the_final_observation():
    script = [(0, 1, True), (1, 1, False), (50, 100, True), (51, 100, False)]
    store = fill(THREE_STEPS, [step([obs] * 2, [paid] * 2, first) for obs, paid, first in script])
    assert drawn(THREE_STEPS, store, 0.5)[0] == (1.5, 0.25, 2)


def test_no_window_crosses_the_write_position_or_into_another_copy():
    steps = [step([t, 1000 + t], [t, 1000 + t], first=t == 0) for t in range(11)]
    expected = {}
    for obs in (*range(4, 11), *range(1004, 1011)):
        window = range(obs, min(obs + 3, obs // 1000 * 1000 + 11))
        expected[obs] = (sum(window), 1, window.stop)
    assert drawn(THREE_STEPS, fill(THREE_STEPS, steps), 1.0) == expected


@pytest.mark.parametrize("prioritized", [False, True])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.sampled_from("...TC ")] * 2), min_size=1, max_size=30))
def test_exactly_the_steps_still_held_are_drawn_with_their_own_returns(prioritized, script):
    """In each lane a step goes on (.), terminates (T), is cut off (C) or isn't taken ( )."""
    buffer = ReplayBuffer(16, lanes=2, n_steps=3, prioritized=prioritized)
    episodes, steps = ([[]], [[]]), []
    for t, events in enumerate(script):
        obs = [
            own[-1][-1][0] + 1 if own[-1] else 1000 * t + 100 * i for i, own in enumerate(episodes)
        ]
        flags = (
            [not own[-1] for own in episodes],
            *([x in kind for x in events] for kind in ("T", ".TC")),
        )
        steps.append(step(obs, obs, *flags))
        for own, x, event in zip(episodes, obs, events, strict=True):
            own[-1] += [(x, event)] * (event != " ")
            own += [[]] * (event in "TC")
    expected = {}
    for own in episodes:
        slots = []
        for episode in filter(None, own):
            slots += [*(episode[i : i + 3] for i in range(len(episode))), None]
        for window in filter(None, slots[-8:]):
            reward = sum(x / 2**i for i, (x, _) in enumerate(window))
            discount = 0 if window[-1][1] == "T" else 0.5 ** len(window)
            expected[window[0][0]] = (reward, discount, window[-1][0] + 1)
    assert drawn(buffer, fill(buffer, steps), 0.5) == expected


def test_an_episodes_last_step_is_drawn_no_more_often_than_the_others():
    buffer = ReplayBuffer(64, lanes=1)
    store = fill(buffer, [step([t % 2], [0], t % 2 == 0, t % 2 == 1) for t in range(30)])
    rows = compiled(buffer)[1](store, KEY, gamma=1.0)[0]
    assert rows.view.obs[rows.counts].mean() == pytest.approx(0.5, abs=0.05)


def test_sequences_are_consecutive_and_count_neither_burn_in_nor_what_is_unwritten():
    buffer = ReplayBuffer(16, lanes=1, n_steps=2, sequence_steps=3, burn_in=2)
    store = fill(buffer, [step([t], [1], first=t == 0) for t in range(40)])
    rows = jax.device_get(compiled(buffer)[1](store, KEY, gamma=1.0)[0])
    obs, counts = rows.view.obs.T[rows.counts[2]], rows.counts.T[rows.counts[2]]
    wanted = obs[:, 2:3] + np.arange(-2, 4)
    assert set(obs[:, 2]) == set(range(27, 40))
    np.testing.assert_equal(obs[wanted <= 40], wanted[wanted <= 40])
    np.testing.assert_equal(counts, (wanted < 40) & np.bool_([0, 0, 1, 1, 1, 0]))
    last = np.take_along_axis(rows.view.obs, rows.last, 0)
    np.testing.assert_equal(last[rows.counts] + 1, rows.next_view.obs[rows.counts])


def test_priorities_set_how_often_a_step_is_drawn_and_weights_undo_that():
    buffer = ReplayBuffer(600, lanes=1, prioritized=True)
    store = fill(buffer, [step([t], [0], first=t == 0) for t in range(2)])
    store = buffer.prioritize(store, np.int32([1, 2]), np.float32([1, -9]), 0.5)
    rows = compiled(buffer)[1](store, KEY, gamma=1.0)[0]
    assert rows.view.obs.mean() == pytest.approx(0.75, abs=0.04)
    np.testing.assert_allclose(rows.weight, np.where(rows.view.obs, 1 / 3, 1), rtol=1e-3)


def test_a_tree_of_several_levels_draws_only_where_there_is_priority():
    @jax.jit
    def draw():
        places, values = np.int32([3, 4_999, 777, 2**31 - 1]), np.float32([1, 1, 0, 5])
        return Priorities.of(5_000).set(places, values).draw(KEY, 100)

    assert set(draw().tolist()) == {3, 4_999}

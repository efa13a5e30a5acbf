import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.spaces.group import Group

GROUP = Group(
    spaces.Dict(x=spaces.Box(-9, 9, (1,))),
    spaces.Tuple([spaces.Discrete(2, start=5), spaces.Box(0, 10, (1,))]),
    masked=True,
)
EPISODE = {
    "observations": {"x": [[0], [1], [2]]},
    "actions": ([6, 5], [[0], [7.5]]),
    "rewards": [1, 2],
    "terminations": [False, False],
    "truncations": [False, True],
    "infos": {"action_mask": [[0, 1], [1, 1], [1, 0]]},
}


def test_an_episode_becomes_steps_with_the_views_that_truly_followed():
    (steps,) = canter.Dataset([EPISODE]).steps(GROUP)
    np.testing.assert_equal(steps.view[:2], ({"x": [[0], [1]]}, [[0, 1], [1, 1]]))
    np.testing.assert_equal(steps.next_view[:2], ({"x": [[1], [2]]}, [[1, 1], [1, 0]]))
    np.testing.assert_equal(steps.action, ([[1], [0]], [[-1], [0.5]]))
    np.testing.assert_equal(steps.reward, [1, 2])
    np.testing.assert_equal(
        (steps.first, steps.terminated, steps.truncated), [[1, 0], [0, 0], [0, 1]]
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": None}, "no 'rewards'"),
        ({"rewards": []}, "It is empty"),
        ({"rewards": [1, np.nan]}, "rewards hold nan"),
        ({"rewards": [[1, 1], [2, 2]]}, "one number for each step"),
        ({"truncations": [False, False]}, "cut short: its last step is neither"),
        ({"truncations": [True]}, "cut short: it has 1 truncations"),
        ({"terminations": [True, False]}, "ends at step 1 of 2"),
        ({"observations": {"x": [[0], [1]]}}, "cut short: it has 2 observations.x, .* call for 3"),
        ({"observations": {"y": [[0], [1], [2]]}}, "no array observations.x"),
        ({"observations": {"x": [[0], [np.inf], [2]]}}, "observations.x holds inf"),
        ({"actions": ([6, 0], [[0], [1]])}, "actions.0 holds 0, which is out of range"),
        ({"actions": ([6, 5], [[0], [11]])}, "actions.1 holds 11.0, which is outside"),
        ({"actions": ([5, 5], [[0], [1]])}, "step 1 is one that its mask forbids"),
        ({"infos": {}}, "no masks"),
        ({"infos": {"action_mask": [[1, 1]] * 2}}, "cut short: it has 2 masks"),
    ],
)
def test_a_faulty_episode_is_refused_with_its_number_and_the_cause(changes, message):
    with pytest.raises(canter.InputError, match=f"dataset, episode 1: .*{message}"):
        canter.Dataset([EPISODE, EPISODE | changes]).steps(GROUP)

import numpy as np
from gymnasium import spaces

from canter.spaces.trees import tree_map
from canter.transforms.episodes import EpisodeReturn, FirstStep, FrameStack, StepCounter
from canter.transforms.values import ClipRewards
from tests.transforms.rollouts import box, chain_of, observe, process, rollout_of


def test_a_stack_holds_only_its_own_episode_even_at_the_final_observation():
    obs = np.float32([1, 2, 3, 11, 12])
    rollout = rollout_of(obs, next_obs=obs + 1, first=(0, 3))
    _, _, seen, _ = process(chain_of(FrameStack(frames=2)), rollout)
    assert seen.view.obs.tolist() == [[1, 1], [1, 2], [2, 3], [11, 11], [11, 12]]
    assert seen.next_view.obs.tolist() == [[1, 2], [2, 3], [3, 4], [11, 12], [12, 13]]


def test_a_stack_skips_steps_off_turn_even_the_first():
    rollout = rollout_of(np.float32([9, 1, 9, 2]), idle=(0, 2))
    _, _, seen, _ = process(chain_of(FrameStack(frames=3)), rollout)
    assert seen.view.obs[[1, 3]].tolist() == [[1, 1, 1], [1, 1, 2]]


def test_stacked_categories_stay_categories_and_the_mask_is_not_stacked():
    space = spaces.Dict(
        {
            "action_mask": spaces.MultiBinary(3),
            "bits": spaces.MultiBinary(3),
            "cell": spaces.Discrete(3, start=-1),
            "x": box(1, dtype=np.float64),
        },
        seed=0,
    )
    chain = chain_of(FrameStack(frames=2), obs=space)
    assert chain.observation_space == spaces.Dict(
        action_mask=spaces.MultiBinary(3),
        bits=spaces.MultiBinary((2, 3)),
        cell=spaces.MultiDiscrete([3, 3], np.int32, start=[-1, -1]),
        x=box(2, 1),
    )
    assert observe(chain, space.sample()).obs in chain.observation_space


def test_fields_follow_episodes_and_the_return_is_the_environments_own():
    chain = chain_of(ClipRewards(), StepCounter(), FirstStep(), EpisodeReturn())
    rollout = rollout_of(reward=[100, 100, 7, 100, 5], first=(0, 4), idle=(2,))
    _, _, _, fields = process(chain, rollout)
    assert fields["step_count"].tolist() == [0, 1, 2, 2, 0]
    assert fields["first_step"].tolist() == [True, False, False, False, True]
    assert fields["episode_return"].tolist() == [100, 200, 200, 300, 5]
    assert chain.observation_space == box()


def test_the_counter_and_the_marker_can_be_shown_to_the_policy():
    chain = chain_of(StepCounter(show=True), FirstStep(show=True))
    _, _, seen, _ = process(chain, rollout_of(np.float32([5, 6, 7]), first=(0, 2)))
    expected = {"obs": [5, 6, 7], "step_count": [0, 1, 0], "first_step": [True, False, True]}
    np.testing.assert_equal(seen.view.obs, expected)
    assert seen.next_view.obs["step_count"].tolist() == [1, 2, 1]
    assert tree_map(np.asarray, observe(chain, np.float32(5)).obs) in chain.observation_space

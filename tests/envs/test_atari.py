import gymnasium
import numpy as np
import pytest

from canter.envs.atari import standard_transforms
from canter.envs.source import resolve
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.transforms.names import parse_transform
from tests.envs.samples import Counter, make, play, play_solo, same

BREAKOUT = "ALE/Breakout-v5"


def test_frames_and_rewards_are_those_of_gymnasiums_wrapper():
    with make("ALE/SpaceInvaders-v5", atari={"fire": False}) as envs:
        rows, _ = play_solo(envs, 150)
        seed = envs.snapshot().notes["copies"][0]["dict"][0][1]
    assert rows.view.obs.shape == (150, 1, 1, 84, 84) and rows.view.obs.dtype == np.uint8
    game = gymnasium.wrappers.AtariPreprocessing(
        gymnasium.make("ALE/SpaceInvaders-v5", frameskip=1)
    )
    assert np.array_equal(game.reset(seed=seed)[0], rows.view.obs[0, 0, 0])
    frames, rewards, *_ = zip(*map(game.step, rows.action.ravel()), strict=True)
    assert np.array_equal(frames, rows.next_view.obs[:, 0, 0])
    assert list(rewards) == rows.reward.ravel().tolist() and max(rewards) > 1


@pytest.mark.parametrize(("fire", "lives"), [(True, 0), (False, 5)])
def test_a_policy_that_never_fires_plays_a_whole_game(fire, lives):
    kwargs = {"max_num_frames_per_episode": 1600}
    with make(BREAKOUT, atari={"fire": fire}, kwargs=kwargs) as envs:
        while not (ended := envs.step({"agent": np.zeros((1, 1), int)})):
            pass
        assert envs.frames["agent"].terminated.item() == fire
    assert ended[0].info["lives.last"] == lives


def test_points_won_while_canter_plays_are_part_of_the_score():
    settings = {"kwargs": {"max_num_frames_per_episode": 120}}  # Skiing charges for each frame.
    scores = []
    for atari in (True, False):
        with make("ALE/Skiing-v5", atari=atari, **settings) as envs:
            scores.append(play(envs, 30)[1][0].total_reward)
    assert scores[0] == scores[1] < 0


def test_a_worker_plays_the_same_game():
    with make(BREAKOUT, workers=1) as there, make(BREAKOUT) as here:
        assert same(play(there, 20), play(here, 20))


@pytest.mark.parametrize(
    ("env", "settings", "names"),
    [
        (BREAKOUT, {}, ["clip_rewards", "frame_stack"]),
        ("PongNoFrameskip-v4", {"atari": {"size": 42}}, ["clip_rewards", "frame_stack"]),
        (BREAKOUT, {"wrappers": ["FrameStackObservation"]}, ["clip_rewards"]),
        (BREAKOUT, {"atari": False}, []),
        (BREAKOUT, {"kwargs": {"obs_type": "ram"}}, []),
        ("CartPole-v1", {}, []),
    ],
)
def test_the_policys_transforms_go_with_the_preprocessing(env, settings, names):
    spec = EnvSpec.parse(EnvSpec.parse(settings).model_dump(mode="json"))
    transforms = standard_transforms(resolve(env, spec), spec)
    assert [x["name"] for x in transforms if parse_transform(x)] == names


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (BREAKOUT, {"frame_skip": 4}, "atari: false"),
        (BREAKOUT, {"kwargs": {"frameskip": 4}}, "atari: false"),
        (BREAKOUT, {"wrappers": ["AtariPreprocessing"]}, "atari: false"),
        (BREAKOUT, {"atari": {"nops": 3}}, "^atari: .* Did you mean 'noops'.$"),
        (Counter, {"atari": True}, "needs an ale-py game"),
    ],
)
def test_skipping_twice_and_wrong_settings_are_refused(env, settings, message):
    with pytest.raises(InputError, match=message):
        make(env, **settings)

import gymnasium
import numpy as np
import pytest
from PIL import ImageColor

from canter.errors import InputError
from canter.tasks import ids, scenes
from canter.tasks.as_env import TaskEnv
from tests.tasks.walk import Walk

HOP = 1, (np.zeros(1), np.full(1, 300), np.zeros(1))


def started(name, mode="rgb_array", **kwargs):
    ids.register()
    env = gymnasium.make(f"canter/{name}", render_mode=mode, **kwargs)
    env.reset(seed=0)
    return env


def centre_of(colour, frame):
    """Return the mean column and row of the pixels of exactly this colour."""
    return np.argwhere((frame == ImageColor.getrgb(colour)).all(axis=2)).mean(axis=0)[::-1]


@pytest.mark.parametrize("name", [x.removeprefix("canter/") for x in ids.TASKS][:5])
def test_a_classic_task_looks_as_gymnasiums_does_in_the_same_state(name):
    ours, theirs = started(name), gymnasium.make(name, render_mode="rgb_array")
    theirs.reset(seed=1)
    assert (ours.render() != theirs.render()).any()
    theirs.unwrapped.state = np.array(ours.unwrapped.state.physics, float)
    np.testing.assert_array_equal(ours.render(), theirs.render())
    assert ours.metadata["render_fps"] == theirs.metadata["render_fps"]


@pytest.mark.parametrize("name", ["Moving-v0", "Sliding-v0", "HardMove-v0"])
def test_the_agent_and_the_target_are_drawn_where_they_are(name):
    env = started(name)
    state, frame = env.unwrapped.state, env.render()
    for colour, (x, y) in ((scenes.AGENT, state.position), (scenes.GOAL, state.target)):
        np.testing.assert_allclose(centre_of(colour, frame), (216 + 200 * x, 216 - 200 * y), atol=3)


def test_a_hop_is_shown_as_an_arc_that_ends_where_the_step_does():
    env = started("Platform-v0").unwrapped
    first = env.render()
    ticks = env.step(HOP)[-1]["ticks"]
    frames = [first, *env.render_motion(), env.render()]
    assert len(frames) == 1 + -(-ticks // 4)
    columns, rows = np.array([centre_of(scenes.AGENT, frame) for frame in frames]).T
    assert 0 < np.diff(columns).min() <= np.diff(columns).max() < 6
    assert rows.argmin() == pytest.approx(len(rows) / 2, abs=2)


def test_drawing_changes_nothing_and_a_reset_clears_the_trail():
    drawn, plain = started("Platform-v0"), started("Platform-v0", None)
    first = drawn.render()
    np.testing.assert_equal(drawn.step(HOP), plain.step(HOP))
    drawn.reset()
    np.testing.assert_array_equal(drawn.render(), first)
    assert not list(drawn.unwrapped.render_motion())


def test_human_mode_shows_the_frames_in_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    with started("Moving-v0", "human") as env:
        shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
        np.testing.assert_array_equal(shown, env.unwrapped.render())


def test_a_task_without_render_is_told_what_to_add():
    env = TaskEnv(Walk(), "rgb_array")
    env.reset()
    with pytest.raises(InputError, match=r"Walk can't be drawn.*render\(self, state, trail\)"):
        env.render()

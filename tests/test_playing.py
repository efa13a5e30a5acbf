import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import jax.numpy as jnp
import numpy as np
import pygame
import pytest
from PIL import Image, ImageSequence

import canter
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.playing import play
from canter.playing.camera import Camera
from canter.playing.screens import Video
from canter.training.place import Place
from tests.training.runs import small, train


def grey(level):
    return np.full((31, 45, 3), 20 * level, np.uint8)


class Fader(gymnasium.Env):
    """Grows brighter with each step, and pays what it was told to."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = gymnasium.spaces.Box(0, 100, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    fails_at = None

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps == self.fails_at:
            raise RuntimeError("The simulator broke.")
        return np.full(1, self.steps, np.float32), self.pay, self.steps == 6, False, {}

    def render(self):
        return grey(self.steps) if self.render_mode == "rgb_array" else None


class Lottery(Fader):
    def step(self, action):
        self.pay = self.np_random.random()
        return super().step(action)


class Count(canter.Task):
    observation_space, action_space = Fader.observation_space, Fader.action_space

    def __init__(self, pay):
        self.pay = pay

    def reset(self, key):
        return jnp.zeros(1), jnp.zeros(1)

    def step(self, state, action, key):
        return state + 1, canter.Outcome(state + 1, self.pay, state[0] == 3, False, {})

    def render(self, state, trail):
        return grey(state[0] + len(trail))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    wrapper = {"name": "ClipReward", "kwargs": {"max_reward": 3}}
    env = {"id": f"{__file__}:Fader", "kwargs": {"pay": 5}, "wrappers": [wrapper], "frame_skip": 2}
    return train(small(env), tmp_path_factory.mktemp("play") / "run")


def levels(gif):
    with Image.open(gif) as image:
        return [round(np.mean(x.convert("L")) / 20) for x in ImageSequence.Iterator(image)]


def test_a_gif_has_every_frame_from_each_episodes_first_to_its_last(run):
    assert play(run, "-a: 100%d.gif", episodes=2) == [18, 18]
    assert levels("-a: 100%d.gif") == [*range(7)] * 2
    assert Image.open("-a: 100%d.gif").info["duration"] == 100
    assert os.listdir() == ["-a: 100%d.gif"]  # noqa: PTH208


def test_an_mp4_has_even_sides_and_the_environments_rate(run):
    play(run, "new/show.MP4")
    arguments = ["-i", "new/show.MP4", "-f", "rawvideo", "-pix_fmt", "gray", "-"]
    read = subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), *arguments], capture_output=True)
    assert re.search(rb"h264.*yuv420p.*46x32.* 10 fps", read.stderr)
    assert [round(level / 20) for level in read.stdout[:: 46 * 32]] == [*range(7)]


def test_a_failure_leaves_an_earlier_video_as_it_was(run):
    class Breaks(Fader):
        fails_at = 5

    Path("show.gif").write_text("earlier")
    with pytest.raises(RuntimeError, match="The simulator broke"):
        play(run, "show.gif", env=Breaks)
    assert [x.read_text() for x in Path().iterdir()] == ["earlier"]


def test_closing_the_window_ends_the_show(run, monkeypatch):
    shown, flip = [], pygame.display.flip

    def watch():
        flip()
        shown.append(pygame.display.get_surface().get_at((0, 0)).r // 20)
        if len(shown) == 9:
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.display, "flip", watch)
    pygame.display.quit()
    assert play(run, episodes=50) == [18]
    assert shown == [*range(7), 0, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a screen.")
def test_without_a_screen_the_cure_is_named(run, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    pygame.display.quit()
    with pytest.raises(InputError, match=r"no screen.*--video"):
        play(run)


def test_what_cannot_be_played_is_refused(run):
    class Blind(Fader):
        render = gymnasium.Env.render

    Path("folder.gif").mkdir()
    for arguments, message in [
        ({"video": "show.avi"}, "ends in .mp4 or .gif"),
        ({"video": "folder.gif"}, "it is a folder"),
        ({"video": "show.gif", "episodes": 0}, "episodes must be"),
        ({"video": "show.gif", "env": Blind}, "`render` gave nothing"),
    ]:
        with pytest.raises(InputError, match=message):
            play(run, **arguments)
    assert [x.name for x in Path().iterdir()] == ["folder.gif"]


def test_a_users_task_is_drawn_by_its_own_render(run):
    assert play(run, "count.gif", env=Count) == [12]
    assert levels("count.gif") == [0, 2, 4, 6, 8]


def test_the_seed_decides_the_episodes_and_they_are_those_of_an_evaluation(run):
    first, again, other = (play(run, "a.mp4", 2, seed, env=Lottery) for seed in (0, 0, 1))
    assert first == again != other
    assert first == canter.evaluate(run, Lottery, 2, num_envs=1, workers=0).returns


def test_a_pettingzoo_environment_is_filmed_too():
    place = Place(EnvSpec(id="mpe/simple_spread-v4", kwargs={"max_cycles": 3}))
    with contextlib.ExitStack() as stack:
        camera = Camera(stack.enter_context(Video(Path("team.gif"))), stack)
        envs = camera.open(place, np.random.SeedSequence(0))
        ended = [envs.step(dict.fromkeys(envs.groups, np.ones((1, 3), int))) for _ in range(3)]
    assert [len(episodes) for episodes in ended] == [0, 0, 1]
    assert len(levels("team.gif")) == 4

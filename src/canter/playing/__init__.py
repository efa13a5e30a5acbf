"""`play`: a run's best policy in a window, or in a video."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from canter.batch import require_whole
from canter.playing.camera import Camera
from canter.playing.screens import Video, Window
from canter.request import Request
from canter.seeds import Stream, spawn
from canter.training.folder import RunFolder
from canter.training.place import evaluation_place
from canter.training.policy_file import read_policy


def play(
    run: str | os.PathLike[str],
    video: str | os.PathLike[str] | None = None,
    episodes: int = 1,
    seed: int = 0,
    *,
    env: Any = None,
    parts: Sequence[type] = (),
) -> list[float]:
    """Show episodes in a window, or write them to an MP4 or GIF, and return their returns.

    Give `env` only where the spec can't name it. Closing the window ends the show early.
    """
    require_whole(1, episodes=episodes)
    require_whole(seed=seed)
    folder = RunFolder(run)
    request = Request.of(folder.read_spec(), {} if env is None else {"env": env}, parts)
    parts = [*parts, *request.spec.parts()]
    team, saved = read_policy(folder.checkpoint("best"), parts)
    rules, stream = request.spec.evaluation, spawn(seed, Stream.EVALUATION)
    sample = saved.sample if rules.deterministic is None else not rules.deterministic

    with contextlib.ExitStack() as stack:
        screen = stack.enter_context(Window() if video is None else Video(Path(video)))
        place = evaluation_place(request.spec, request.env, request.evaluation_env)
        player = place.player(team, Camera(screen, stack).open(place, stream))
        played = player.play(
            saved.weights, sample, episodes, rules.max_episode_steps, stream, screen.is_closed
        )
    return [one.episode.total_reward for one in played]

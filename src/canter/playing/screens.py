"""Where the frames of `play` go: a window, or a video file."""

import abc
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from canter.errors import InputError, require_extra

# H.264 as players expect it, which takes even sides. A GIF starts as a lossless video, so that
# its palette can be chosen from every frame without holding them all in memory.
_ENCODINGS = {
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -crf 18 -movflags +faststart",
    ".gif": "-c:v libx264rgb -qp 0 -preset ultrafast",
}
_MOST_GIF_FPS = 50  # Browsers slow down a GIF that is any faster.


class Screen(contextlib.AbstractContextManager["Screen"]):
    _shape: tuple[int, ...] = ()

    def show(self, frame: np.ndarray, fps: float) -> None:
        """Take a frame `uint8[height, width, 3]`."""
        if not self._shape:
            self._shape = frame.shape
            self._open((frame.shape[1], frame.shape[0]), fps)
        if frame.shape != self._shape:
            raise InputError(f"The frames changed their shape from {self._shape} to {frame.shape}.")
        self._write(frame)

    def is_closed(self) -> bool:
        """Say whether the viewer has had enough."""
        return False

    @abc.abstractmethod
    def _open(self, size: tuple[int, int], fps: float) -> None: ...

    @abc.abstractmethod
    def _write(self, frame: np.ndarray) -> None: ...


class Window(Screen):
    def __init__(self) -> None:
        require_extra("pygame", "play")
        import pygame

        self._pygame, self._closed = pygame, False
        with contextlib.suppress(pygame.error):
            pygame.display.init()
        # With no screen, SDL falls back on a driver that shows nothing.
        driver = pygame.display.get_init() and pygame.display.get_driver()
        if driver in (False, "offscreen", "dummy") and driver != os.environ.get("SDL_VIDEODRIVER"):
            raise InputError("There is no screen for a window. Write a video with --video FILE.mp4")

    def is_closed(self) -> bool:
        return self._closed

    def __exit__(self, *_: object) -> None:
        self._pygame.display.quit()

    def _open(self, size: tuple[int, int], fps: float) -> None:
        self._pygame.display.set_caption("Canter")
        self._surface = self._pygame.display.set_mode(size)
        self._clock, self._fps = self._pygame.time.Clock(), fps

    def _write(self, frame: np.ndarray) -> None:
        pygame = self._pygame
        self._closed |= any(event.type == pygame.QUIT for event in pygame.event.get())
        if not self._closed:
            pygame.surfarray.blit_array(self._surface, frame.swapaxes(0, 1))
            pygame.display.flip()
            self._clock.tick(self._fps)


class Video(Screen):
    """The file is replaced only once the whole video is made."""

    def __init__(self, path: Path) -> None:
        self._path, self._kind = path.expanduser().absolute(), path.suffix.lower()
        if self._kind not in _ENCODINGS:
            raise InputError(f"A video's name ends in .mp4 or .gif, unlike {path}.")
        require_extra("imageio_ffmpeg", "play")
        import imageio_ffmpeg  # type: ignore[import-untyped]

        self._ffmpeg = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error"]
        self._encoder: Any = None
        try:
            if self._path.is_dir():
                raise InputError(f"Can't write to {path}: it is a folder.")
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # ffmpeg reads meaning into names, so it works in here, under plain ones.
            self._scratch = Path(tempfile.mkdtemp(prefix=".canter-", dir=self._path.parent))
        except OSError as error:
            raise InputError(f"Can't write to {path}: {error.strerror}.") from None

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if self._encoder:
                self._encoder.communicate()
            if self._encoder and error is None:
                self._finish()
        finally:
            shutil.rmtree(self._scratch)

    def _open(self, size: tuple[int, int], fps: float) -> None:
        self._fps = fps
        raw = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -"
        command = [*self._ffmpeg, *f"{raw} {_ENCODINGS[self._kind]} video.mp4".split()]
        self._encoder = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=self._scratch)

    def _write(self, frame: np.ndarray) -> None:
        self._encoder.stdin.write(frame.data)

    def _finish(self) -> None:
        if self._encoder.returncode:
            raise subprocess.CalledProcessError(self._encoder.returncode, self._encoder.args)
        if self._kind == ".gif":
            slowed = f"fps={min(self._fps, _MOST_GIF_FPS)}:eof_action=pass"
            for arguments in (
                "-vf palettegen -update 1 palette.png",
                f"-i palette.png -lavfi [0]{slowed}[v];[v][1]paletteuse=dither=none video.gif",
            ):
                command = [*self._ffmpeg, "-i", "video.mp4", *arguments.split()]
                subprocess.run(command, stdin=subprocess.DEVNULL, cwd=self._scratch, check=True)
        (self._scratch / f"video{self._kind}").replace(self._path)

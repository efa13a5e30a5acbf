"""Smooth shapes on an image, in a task's own coordinates."""

from collections.abc import Sequence

import numpy as np

from canter.errors import require_extra
from canter.spaces.trees import Array

Point = Sequence[float] | Array
# Pillow's shapes have jagged edges, so they are drawn larger and then shrunk.
_FINER = 3


class Canvas:
    """`corner` is the point at the lower left, and `scale` the pixels in a unit. y points up."""

    def __init__(self, size: tuple[int, int], corner: Point, scale: float, colour: str) -> None:
        require_extra("PIL", "play")
        from PIL import Image, ImageDraw

        self._image = Image.new("RGB", (size[0] * _FINER, size[1] * _FINER), colour)
        self._draw = ImageDraw.Draw(self._image, "RGBA")
        self._corner, self._scale = np.array(corner), scale * _FINER

    def line(self, points: Sequence[Point], colour: str, pixels: float = 1) -> None:
        self._draw.line(self._at(points), colour, round(pixels * _FINER))

    def polygon(self, points: Sequence[Point], colour: str) -> None:
        self._draw.polygon(self._at(points), colour)

    def box(self, low: Point, high: Point, colour: str, rounding: float = 0) -> None:
        left, bottom, right, top = self._at([low, high])
        self._draw.rounded_rectangle((left, top, right, bottom), rounding * self._scale, colour)

    def disc(self, centre: Point, radius: float, colour: str, rim: str | None = None) -> None:
        self._draw.circle(self._at([centre]), radius * self._scale, colour, rim, 2 * _FINER)

    def text(self, point: Point, words: str, colour: str, anchor: str = "lm") -> None:
        x, y = self._at([point])
        self._draw.text((x, y), words, colour, anchor=anchor, font_size=14 * _FINER)

    def pixels(self) -> np.ndarray:
        return np.array(self._image.reduce(_FINER))

    def _at(self, points: Sequence[Point]) -> list[float]:
        x, y = ((np.array(points, float) - self._corner) * self._scale).T
        return np.column_stack([x, self._image.height - y]).ravel().tolist()

"""Pictures of the hybrid tasks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from canter.spaces.trees import Array
from canter.tasks.canvas import Canvas

if TYPE_CHECKING:
    from canter.tasks import moving, platform

NIGHT, FIELD, GRID, LABEL = "#10161f", "#19222f", "#232f40", "#93a3b8"
AGENT, GOAL, WON, DANGER, FLAME = "#5ec8ff", "#ffc45e", "#5fe0a0", "#ff6b7a", "#ff9a4d"
FAINT, DIM = "30", "90"
"""Opacities, to follow a colour."""


def draw_field(state: "moving.State", trail: Sequence["moving.State"], radius: float) -> Array:
    """Draw the agent as an arrowhead, with its path so far and the target."""
    canvas = Canvas((432, 464), (-1.08, -1.24), 200, NIGHT)
    canvas.box((-1, -1), (1, 1), FIELD, 0.03)
    for at in np.linspace(-0.75, 0.75, 7):
        canvas.line([(at, -1), (at, 1)], GRID)
        canvas.line([(-1, at), (1, at)], GRID)

    arrived = np.linalg.norm(state.target - state.position) < radius and state.speed == 0
    goal = WON if arrived else GOAL
    canvas.disc(state.target, radius, goal + FAINT, rim=goal)
    canvas.disc(state.target, 0.012, goal)
    if trail:
        canvas.line([x.position for x in (*trail, state)], AGENT + DIM, 2)

    ahead = state.heading
    axes = 0.012 * np.array([ahead, (-ahead[1], ahead[0])])

    def shape(colour: str, *points: tuple[float, float]) -> None:
        canvas.polygon(list(state.position + np.array(points) @ axes), colour)

    change = state.speed - trail[-1].speed if trail else 0
    if change > 0:
        shape(FLAME, (-2, 1.8), (-5 - 10 * change, 0), (-2, -1.8))
    if change < 0:
        canvas.disc(state.position, 0.07, DANGER + FAINT)
    outside = (abs(state.position) > 1).any()
    shape(DANGER if outside else AGENT, (5.5, 0), (-4, 3.8), (-2, 0), (-4, -3.8))

    canvas.text((-1, -1.11), f"step {state.steps}", LABEL)
    if any(x.speed for x in (*trail, state)):
        canvas.text((1, -1.11), f"speed {state.speed:.1f}", LABEL, "rm")
    return canvas.pixels()


def draw_course(
    state: "platform.State",
    trail: Sequence["platform.State"],
    platforms: Sequence[tuple[int, int]],
    ground: int,
    body: tuple[int, int],
) -> Array:
    """Draw the whole course from the side, with the player's path so far."""
    canvas = Canvas((896, 240), (-30, -10), 0.8, NIGHT)
    finish, (width, height) = platforms[-1][1], body
    across = np.linspace(-30, 1_090, 120)
    for colour, level, wave in (("#141c27", 120, 95), (FIELD, 65, 60)):
        hills = level + 26 * np.sin(across / wave) + 11 * np.sin(across / 37 + wave)
        canvas.polygon([(-30, -10), *zip(across, hills, strict=True), (1_090, -10)], colour)
    for left, right in platforms:
        canvas.box((left, -20), (right, ground), "#33445c", 3)
        canvas.box((left, ground - 6), (right, ground), "#6f87a8", 3)

    goal, top = WON if state.x >= finish else GOAL, ground + 75
    canvas.line([(finish, ground), (finish, top)], LABEL, 2)
    canvas.polygon([(finish, top), (finish + 34, top - 12), (finish, top - 24)], goal)
    for past in trail:
        canvas.disc((past.x + width / 2, past.y + height / 2), 2, AGENT + DIM)

    def figure(x: float, y: float, facing: float, colour: str) -> None:
        canvas.box((x, y), (x + width, y + height), colour, 6)
        for eye in (-1, 6):
            canvas.disc((x + width / 2 + facing * eye, y + 0.7 * height), 2.2, NIGHT)

    for x, vx in zip(state.enemy_x, state.enemy_vx, strict=True):
        figure(x, ground, np.sign(vx), DANGER)
    figure(state.x, state.y, 1, AGENT)
    canvas.text((0, 262), f"step {state.steps}", LABEL)
    canvas.text((finish + 25, 262), f"{state.x / finish:.0%} of the course", LABEL, "rm")
    return canvas.pixels()

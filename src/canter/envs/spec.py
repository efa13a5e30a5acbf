"""The `env` section of a spec."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from canter.envs.naming import absolute, name_of
from canter.settings import Settings

OPPONENTS = ("pool", "random", "none")


class WrapperSpec(Settings):
    """A wrapper that each copy runs inside."""

    name: str
    """A class in `gymnasium.wrappers`, `package.module:Name` or `file.py:Name`."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments that follow the environment."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _anchor(cls, name: str) -> str:
        return absolute(name)


class AtariSpec(Settings):
    """Atari's preprocessing, which gives one grey frame a step and ends at game over."""

    frame_skip: int = Field(4, ge=1, le=1_000)
    """How many frames each action lasts; the brighter of the last two is seen at each pixel."""
    size: int = Field(84, ge=1, le=1024)
    """The height and the width of a frame."""
    noops: int = Field(30, ge=0, le=10_000)
    """A game starts with a random number of idle frames, up to this."""
    fire: bool = True
    """Press FIRE as a game starts and after each lost life, so that no policy waits for ever."""


class EnvSpec(Settings):
    """Which environment to run, and how."""

    id: str | None = None
    """A Gymnasium or PettingZoo id, `package.module:Name` or `file.py:Name`."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for its constructor."""
    num_envs: int | None = Field(None, ge=1, le=65_536)
    """How many copies run side by side; by default the algorithm chooses."""
    episode_ends: Literal["all", "any", "group"] = "all"
    """With several agents and no root flag: whose end resets a copy."""
    groups: dict[str, tuple[str | int, ...]] | Literal["separate"] | None = None
    """Which agents share a policy: `{name: [agents]}`, or `separate` for one each."""
    opponent: str | Callable[..., Any] | None = None
    """`pool` (the default if zero-sum), `random`, `none`, a run's folder, or a function."""
    opponent_agents: tuple[str, ...] | None = None
    """The agents that it plays; by default the learner takes each side in turn."""
    atari: bool | AtariSpec | None = None
    """Atari's preprocessing: `false`, `true` or its settings; by default, on for ale-py's ids."""
    wrappers: tuple[WrapperSpec, ...] = ()
    """Wrappers for each copy, innermost first."""
    frame_skip: int = Field(1, ge=1, le=1_000_000)
    """How many times each action is repeated, with the rewards summed."""
    time_limit: int | None = Field(None, ge=1)
    """Truncate episodes after this many steps, in place of a Gymnasium id's own limit."""
    reset_options: dict[str, Any] | None = None
    """The `options` of every reset."""
    drop_observations: tuple[str, ...] = ()
    """Keys of a `Dict` observation to leave out, dotted where they are nested."""
    max_items: int | None = Field(None, ge=1, le=65_536)
    """The most items that a `Sequence` observation may hold; shorter ones are padded."""
    replay_actions: bool = True
    """Whether Canter may step a copy outside a run: to restore an episode, or to time a step."""
    restart: bool = False
    """Rebuild a copy that raises, crashes or hangs, and cut its episode off."""
    timeout_seconds: float | None = Field(None, gt=0)
    """How long one call to a copy may take. Unset, workers allow 300 and the caller any time."""
    process_per_copy: bool = False
    """Give each copy its own process, for an environment that keeps its state in its module."""

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, value: Any) -> Any:
        return {"id": value} if isinstance(value, str) else value

    @field_validator("opponent", mode="before")
    @classmethod
    def _anchor_opponent(cls, value: Any) -> Any:
        if not isinstance(value, str | os.PathLike) or value in OPPONENTS:
            return (callable(value) and name_of(value)) or value
        return str(Path(value).absolute()) if Path(value).is_dir() else absolute(os.fspath(value))

    @property
    def has_opponent(self) -> bool:
        return self.opponent not in (None, "none")

    @field_validator("atari", mode="before")
    @classmethod
    def _one_error(cls, value: Any) -> Any:
        """Report a wrong setting alone, and not with each other type that the key could have."""
        return value if value is None or isinstance(value, bool) else AtariSpec.parse(value)

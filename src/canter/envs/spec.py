"""The `env` section of a spec."""

from typing import Any, Literal

from pydantic import Field, model_validator

from canter.settings import Settings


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

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, value: Any) -> Any:
        return {"id": value} if isinstance(value, str) else value

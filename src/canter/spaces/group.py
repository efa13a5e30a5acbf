"""A group of alike agents, which share one policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gymnasium import Space

SOLO = "agent"
"""The name of the only group, and of the only agent, of a single-agent environment."""


@dataclass(frozen=True)
class Group:
    """Who is in a group, what they see and what they can do."""

    observation_space: Space
    action_space: Space
    agents: tuple[str, ...] = (SOLO,)
    """In the order of the agent axis."""
    masked: bool = False
    """Whether views carry a mask of legal actions."""
    parameter_mask: tuple[tuple[int, ...], ...] | None = None
    """The environment's attribute of that name: which parameters each choice uses."""
    turn_based: bool = False
    """One agent moves at each step, and the others' actions aren't read."""
    privileged_space: Space | None = None
    """That of the environment's `state()`, if views carry it."""
    time_limit: int | None = field(default=None, compare=False)
    """The step at which a team's episodes are truncated, if known. Only defaults read it."""


def is_solo(groups: Mapping[str, Group]) -> bool:
    """Say whether these are a single-agent environment's. `agent_0` and so on are not."""
    return {name: group.agents for name, group in groups.items()} == {SOLO: (SOLO,)}

"""What `check` found, in plain values: `dataclasses.asdict` makes it JSON."""

from dataclasses import dataclass, field


@dataclass
class GroupFindings:
    agents: list[str]
    observation_space: str
    action_space: str
    masked: bool
    parameters: list[list[str]] | None = None
    """For a hybrid action, the names of the parameters that each choice uses."""


@dataclass
class Findings:
    """What is wrong with an environment, what it is like, and what can train it."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be checked, and what is allowed but may not be meant."""
    groups: dict[str, GroupFindings] = field(default_factory=dict)
    algorithms: list[str] = field(default_factory=list)
    steps: int = 0
    steps_per_second: float | None = None
    episodes: int = 0
    mean_return: float | None = None
    """Of a random policy."""

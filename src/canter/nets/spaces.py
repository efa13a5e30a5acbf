"""What a network is built from."""

from dataclasses import dataclass

from gymnasium import Space

from canter.nets.options import Options
from canter.spaces.actions import ActionCodec


@dataclass(frozen=True, eq=False)
class Spaces:
    """What a policy sees and chooses from, after its transforms.

    It is compared by identity, so a network can hold it as a static field.
    """

    observation: Space
    action: ActionCodec
    privileged: int = 0
    """The length of the vector that only critics see."""
    agents: int = 1
    raw_bytes: int = 1
    """What replay holds of one view."""
    time_limit: int | None = None
    turn_based: bool = False

    @property
    def options(self) -> Options:
        """The outputs of a Q-function. An action with no choice has one."""
        return Options(self.action.choice_sizes or (1,))

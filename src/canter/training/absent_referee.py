"""The referee of a run that has no environment to play in."""

from canter.training.experience import Halt
from canter.training.referee import Candidate, Referee
from canter.training.team import TeamWeights


class AbsentReferee(Referee):
    """It never has a best, so the last weights stand in for one."""

    def is_due(self) -> bool:
        return False

    def play_off(self, weights: TeamWeights) -> None:
        pass

    def measure(self, best: Candidate, step_seconds: float, halt: Halt) -> None:
        return None

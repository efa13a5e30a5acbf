"""The evaluator of a run that has no environment to play in."""

from canter.training.evaluator import Candidate, Evaluator
from canter.training.experience import Halt
from canter.training.team import TeamWeights


class NoEvaluator(Evaluator):
    """It never has a best, so the last weights stand in for one."""

    def is_due(self) -> bool:
        return False

    def play_off(self, weights: TeamWeights) -> None:
        pass

    def measure(self, best: Candidate, step_seconds: float, halt: Halt) -> None:
        return None

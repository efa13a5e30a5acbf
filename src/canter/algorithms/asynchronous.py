"""The settings of learning in workers that share one set of weights, for A3C and PPO."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from canter.algorithms.algorithm import Asynchrony
from canter.algorithms.policy_gradient import PolicyGradient
from canter.settings import Needs


class Asynchronous(PolicyGradient):
    asynchronous: bool = False
    """Whether each worker learns from its own rollouts, and changes shared weights unlocked."""
    read_every: Annotated[Literal["rollout", "step"], Needs("asynchronous", True)] = "rollout"
    """Whether such a worker copies the shared weights for each rollout, or acts on them live."""

    @model_validator(mode="after")
    def _refuse_what_is_not_shared(self) -> Self:
        if self.asynchronous and self.self_imitation:
            raise ValueError("self_imitation needs one replay, which asynchronous workers lack.")
        if self.asynchronous and self.central_critic:
            raise ValueError("asynchronous workers have no central_critic.")
        return self

    def asynchrony(self) -> Asynchrony | None:
        return self.read_every if self.asynchronous else None

"""What the algorithms that learn from recorded episodes alone have in common."""

# mypy: disable-error-code="misc"

from typing import Any, ClassVar

from pydantic import Field

from canter.algorithms.algorithm import Budget, Plan
from canter.algorithms.off_policy import OffPolicy
from canter.nets.spaces import Spaces

_UPDATES_IN_A_COLLECTION = 100


class Offline(OffPolicy):
    """Its replay is a data set, and a run's `steps` count updates.

    A setting that means nothing here is declared again as a constant, so a spec can't give it.
    """

    DEFAULTS: ClassVar = OffPolicy.DEFAULTS | {"n_steps": 1}

    rollout_steps: int | None = Field(None, ge=1, le=1_000_000)
    """Updates between two looks at the limits and the callbacks; by default 100."""
    replay_size: int | None = Field(None, ge=1, le=2_000_000_000)
    """Observations that replay holds; by default enough for the data set."""

    warm_up_steps: ClassVar[int] = 0
    updates_per_step: ClassVar[float] = 1.0
    prioritized: ClassVar[bool] = False
    priority_exponent: ClassVar[float] = 0.0
    importance_exponent: ClassVar[float] = 0.0
    learn_between_episodes: ClassVar[bool] = False
    central_critic: ClassVar[bool] = False
    asynchronous: ClassVar[bool] = False

    def budget(self, compiled: bool) -> Budget:
        return Budget(1, 20_000)

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        usual = super().defaults(spaces, compiled, num_envs)
        return usual | {"rollout_steps": _UPDATES_IN_A_COLLECTION}

    def search_space(self) -> dict[str, Any]:
        known = type(self).model_fields.keys() - {"noise"}
        return {key: x for key, x in super().search_space().items() if key in known}

    def plan(self) -> Plan:
        """A collection is one blank step, which is owed all of its updates."""
        plan = super().plan()
        assert plan.replay is not None
        replay = plan.replay._replace(updates_per_step=plan.rollout_steps)
        return plan._replace(rollout_steps=1, replay=replay)

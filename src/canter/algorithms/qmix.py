"""QMIX (Rashid et al., 2018), and with no mixer VDN (Sunehag et al., 2018).

It is DQN on the value of a whole group, which is paid the mean of its agents' rewards. Each agent
acts on its own values alone. Unlike the paper's, agents have memory only if the network does.
"""

import dataclasses
from typing import Any, ClassVar, Literal

from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Plan
from canter.algorithms.dqn import DQN
from canter.errors import InputError
from canter.nets.mixer import MixedQNetwork
from canter.nets.spaces import Spaces
from canter.spaces.transition import Replayed


class QMIX(DQN):
    """Q-learning for a team of alike agents with one reward, and discrete actions."""

    FIXED: ClassVar = (*DQN.FIXED, "mixer_width")

    name: Literal["qmix"] = "qmix"  # type: ignore[assignment]
    """Which algorithm."""
    mixer_width: int | None = Field(32, ge=1, le=16_384)
    """The width of the network that mixes the agents' values; `null` adds them up."""

    @property
    def privileged(self) -> bool:
        return True

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        if spaces.agents < 2:
            raise InputError("qmix is for a team of several agents.")
        if self.distribution:
            raise InputError("qmix mixes single values, so leave out `distribution`.")
        # A row holds the whole team.
        team = dataclasses.replace(spaces, raw_bytes=spaces.raw_bytes * spaces.agents)
        return super().defaults(team, compiled, num_envs) | {"minibatch_size": 64}

    def plan(self) -> Plan:
        plan = super().plan()
        return plan._replace(replay=plan.replay and plan.replay._replace(joint=True))

    def build(self, spaces: Spaces, key: Array) -> MixedQNetwork:
        return MixedQNetwork(spaces, self.network, key, self.mixer_width, self.dueling, self.noisy)

    def estimates(
        self, network: Any, target: Any, rows: Replayed, key: Array
    ) -> tuple[Array, Array]:
        now, later = rows.view.privileged, rows.next_view.privileged
        each = rows._replace(
            view=rows.view._replace(privileged=None),
            next_view=rows.next_view._replace(privileged=None),
            first=now.first,
            last=rows.last[..., None],
        )
        q, next_q = super().estimates(network, target, each, key)
        return network.mix(q, now.state, now.present), target.mix(
            next_q, later.state, later.present
        )

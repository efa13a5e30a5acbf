"""An algorithm of your own: advantage-weighted regression (Peng et al., 2019), on-policy."""

from typing import Literal

import jax
import jax.numpy as jnp

import canter
from canter import parts
from canter.parts import losses


class AWR(parts.PolicyGradient):
    """Imitate each action, the more so the better it turned out.

    Acting, advantages, the critic and the update are inherited. Override `init`, `act`, `prepare`
    and `learn` to replace them.
    """

    name: Literal["awr"] = "awr"
    temperature: float = 1.0
    """A setting like any other: it is saved, and can be searched over."""

    def policy_loss(self, log_prob: jax.Array, rows: parts.Rows, progress: jax.Array):
        advantage = losses.standardize(rows.advantage, rows.acted)
        weight = jnp.minimum(jnp.exp(advantage / self.temperature), 20)
        return -weight * log_prob, {"weight": weight}


def main(steps=100_000):
    run = canter.train("CartPole-v1", AWR(temperature=0.5), steps=steps // 2, schedule_steps=steps)
    run = canter.resume(run, steps=steps, parts=[AWR])
    policy = canter.load(run, parts=[AWR])
    return canter.evaluate(policy, "CartPole-v1", episodes=10).mean_return


if __name__ == "__main__":
    print(main())

"""An encoder of your own, in Equinox. It works with every algorithm, and with memory."""

import equinox as eqx
import jax
import jax.numpy as jnp

import canter


class Fourier(eqx.Module):
    """Sines of learnt projections, beside the observation itself."""

    projection: eqx.nn.Linear
    dropout: eqx.nn.Dropout

    def __init__(self, space, key):
        self.projection = eqx.nn.Linear(space.shape[0], 32, key=key)
        self.dropout = eqx.nn.Dropout(0.02)

    def __call__(self, obs: jax.Array, key=None):
        """Map one observation, after its transforms, to one vector."""
        return jnp.concatenate([obs, self.dropout(jnp.sin(self.projection(obs)), key=key)])


def main(steps=20_000):
    algorithm = canter.DQN(network=canter.Network(encoder=Fourier, hidden=[64]))
    run = canter.train("CartPole-v1", algorithm, steps=steps // 2, schedule_steps=steps)
    run = canter.resume(run, steps=steps, parts=[Fourier])
    policy = canter.load(run, parts=[Fourier])
    return canter.evaluate(policy, "CartPole-v1", episodes=10).mean_return


if __name__ == "__main__":
    print(main())

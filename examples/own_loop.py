"""A loop of your own: Q-learning from Canter's collector, replay, network and loss."""

import functools

import jax
import numpy as np

import canter
from canter import parts

COPIES, STEPS, UPDATES = 8, 8, 16
buffer, optimizer = parts.ReplayBuffer(50_000, lanes=COPIES, n_steps=3), parts.Optimizer()


def loss(q, target, rows):
    taken = jax.numpy.take_along_axis(q(rows.view.obs), rows.action[:, None], 1)
    best = target(rows.next_view.obs).max(1, keepdims=True)
    errors = parts.Scalar().loss(taken, rows.reward / 100, rows.discount, best)
    return parts.losses.mean(errors, rows.counts)


@functools.partial(jax.jit, donate_argnames="store")
def learn(q, moments, store, steps, seed):
    store, target = buffer.add(store, steps), q

    def update(carry, key):
        rows, _ = buffer.sample(store, key, size=128, gamma=0.99)
        gradients = jax.grad(loss)(carry[0], target, rows)
        return optimizer.step(carry[0], gradients, carry[1], learning_rate=1e-3)[:2], None

    keys = jax.random.split(jax.random.key(seed), UPDATES)
    return *jax.lax.scan(update, (q, moments), keys)[0], store


def main(steps=40_000):
    network = canter.Network(hidden=[64, 64], activation="relu", layer_norm=True)
    q = parts.MLP(4, 2, network, output_gain=0.1, key=jax.random.key(0))
    moments, store, returns = optimizer.init(q), None, []
    random, best = np.random.default_rng(0), jax.jit(lambda q, obs: q(obs).argmax(1))

    def explore(obs):
        return np.where(random.random(COPIES) < 0.05, random.integers(2, size=COPIES), best(q, obs))

    with canter.make_envs("CartPole-v1", num_envs=COPIES) as envs:
        for collection in range(steps // (COPIES * STEPS)):
            rollout = envs.rollout(STEPS, explore)
            new = parts.transitions(rollout)
            q, moments, store = learn(q, moments, store or buffer.init(new), new, collection)
            returns += [episode.total_reward for episode in rollout.episodes]
    return np.mean(returns[-10:])


if __name__ == "__main__":
    print(main())

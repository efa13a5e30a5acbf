"""Episodes as arrays, played by scripts."""

import numpy as np

from canter.spaces.trees import tree_map
from tests.probes import Rooms


def play(env, choose, count):
    episodes = []
    for seed in range(count):
        rows, seen, over = [], [env.reset(seed=seed)[0]], False
        while not over:
            action = choose(seen[-1])
            obs, reward, terminated, truncated, _ = env.step(action)
            seen.append(obs)
            rows.append((action, reward, terminated, truncated))
            over = terminated or truncated
        names = ("observations", "actions", "rewards", "terminations", "truncations")
        columns = [
            tree_map(lambda *x: np.array(x), *rows) for rows in (seen, *zip(*rows, strict=True))
        ]
        episodes.append(dict(zip(names, columns, strict=True)))
    return episodes


def in_rooms(actions="discrete", expert=False, count=400):
    """Return episodes of random actions, or of only those random actions that win."""
    env = Rooms(actions)
    env.action_space.seed(0)

    def choose(obs):
        room, action = obs.argmax(), env.action_space.sample()
        wrong = room in (Rooms.LEFT, Rooms.RIGHT) and Rooms.side(action) != room
        return choose(obs) if expert and wrong else action

    return play(env, choose, count)

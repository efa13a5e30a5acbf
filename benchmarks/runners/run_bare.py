"""Step an environment with random actions and nothing else, in a process on each core."""

import itertools
import multiprocessing
import os
import time

from jobs import STEADY_SECONDS, answer, factory


def rate(job: dict) -> float:
    env = factory(job)()
    env.reset(seed=job["seed"])
    team = getattr(env, "possible_agents", None)

    def draw():
        return (
            {x: env.action_space(x).sample() for x in team} if team else env.action_space.sample()
        )

    actions, began = itertools.cycle([draw() for _ in range(100)]), time.perf_counter()
    for steps, action in enumerate(actions, 1):
        _, _, terminated, truncated, _ = env.step(action)
        if not env.agents if team else terminated or truncated:
            env.reset()
        if (seconds := time.perf_counter() - began) > STEADY_SECONDS:
            return steps / seconds
    raise ValueError("There are no actions.")


def run(job: dict) -> dict:
    factory(job)()  # The processes then have its imports, and start together.
    with multiprocessing.Pool() as pool:
        return {"marks": [(0, 0), (sum(pool.map(rate, [job] * os.cpu_count())), 1)]}


if __name__ == "__main__":
    answer(run)

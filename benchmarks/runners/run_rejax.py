"""Train with Rejax, on gymnax's environment of the same name."""

import math
import time

import jax
import optax
import rejax
from jobs import answer


def run(job: dict) -> dict:
    settings, steps = job["settings"], job["steps"]
    if settings.pop("decays", False):
        collections = math.ceil(steps / (settings["num_envs"] * settings["num_steps"]))
        updates = collections * settings["num_epochs"] * settings["num_minibatches"]
        settings["learning_rate"] = optax.linear_schedule(settings["learning_rate"], 0, updates)
    algorithm = getattr(rejax, settings.pop("algorithm")).create(
        env=job["env"].removeprefix("canter/"),
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        **settings,
    )
    timed = job["measure"] == "rate"
    if timed:
        algorithm = algorithm.replace(eval_callback=lambda *_: ())
    train, key = jax.jit(algorithm.train), jax.random.PRNGKey(job["seed"])
    marks, done = [], 0
    # A run is one compiled call, so the steady state is a second call.
    for _ in range(2 if timed else 1):
        state, _ = jax.block_until_ready(train(key))
        done += int(state.global_step)
        marks.append((done, time.perf_counter()))
    return {"marks": marks}


if __name__ == "__main__":
    answer(run)

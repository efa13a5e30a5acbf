"""Train with Rejax, on gymnax's environment of the same name."""

import math
import time

import jax
import optax
import rejax
from jobs import answer
from rejax.evaluate import evaluate


def run(job: dict) -> dict:
    settings = job["settings"]
    steps = settings.pop("budget", job["steps"])
    stretch = settings.pop("check_every", steps)
    if settings.pop("decays", False):
        collections = math.ceil(steps / (settings["num_envs"] * settings["num_steps"]))
        updates = collections * settings["num_epochs"] * settings["num_minibatches"]
        settings["learning_rate"] = optax.linear_schedule(settings["learning_rate"], 0, updates)
    algorithm = getattr(rejax, settings.pop("algorithm")).create(
        env=job["env"].removeprefix("canter/"),
        total_timesteps=stretch,
        eval_freq=stretch,
        skip_initial_evaluation=True,
        **settings,
    )
    key, timed = jax.random.PRNGKey(job["seed"]), job["measure"] == "rate"
    if job["measure"] == "score":
        return {"reached": reaches(algorithm, key, job, steps)}
    if timed:
        algorithm = algorithm.replace(eval_callback=lambda *_: ())
    train, marks, done = jax.jit(algorithm.train), [], 0
    # A run is one compiled call, so the steady state is a second call.
    for _ in range(2 if timed else 1):
        state, _ = jax.block_until_ready(train(key))
        done += int(state.global_step)
        marks.append((done, time.perf_counter()))
    return {"marks": marks}


def reaches(algorithm, key: jax.Array, job: dict, budget: int) -> bool:
    """Train and evaluate in turn until the target is met, all in one compiled call."""

    def score(algorithm, state, key):
        def likeliest(obs, _):
            choices = algorithm.actor.apply(state.actor_ts.params, obs[None], method="_action_dist")
            return choices.mode()[0]

        place = algorithm.env, algorithm.env_params
        return evaluate(likeliest, key, *place, job["episodes"])[1].mean()

    def stretch(carry):
        state, scores = algorithm.replace(eval_callback=score).train(train_state=carry[0])
        return state, scores[0] >= job["target"]

    @jax.jit
    def train(key):
        start = algorithm.init_state(key), False
        return jax.lax.while_loop(lambda x: ~x[1] & (x[0].global_step < budget), stretch, start)[1]

    return bool(train(key))


if __name__ == "__main__":
    answer(run)

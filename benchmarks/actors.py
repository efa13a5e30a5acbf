"""How asynchronous workers scale, in steps per second once all have started. Linux only.

    python benchmarks/actors.py a3c [ENV ...]               # one worker and two, a core each
    python benchmarks/actors.py impala [--cluster ADDRESS]  # one actor and 16, at 10 ms a step

For IMPALA it also gives the learner's CPU time: its main thread's for each update, and its other
threads' for each message, which is a rollout in and the weights out.
"""

import argparse
import contextlib
import os
import tempfile
import time

import gymnasium
import psutil

import canter

ENVS = ("ALE/Breakout-v5", "CartPole-v1")
ROLLOUT_STEPS = 32


class Sleepy(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        time.sleep(0.01)
        return super().step(action)


class Measured(Exception):
    pass


def measure(env, algorithm, seconds, prepare=lambda: None, **settings):
    """Return the steps, updates, seconds, and CPU seconds of this process and its main thread."""
    marks, started = [], []

    def watch(progress):
        if not started and all(progress.worker_steps):
            prepare()
            started.append(progress.seconds)
        if started and progress.seconds > started[0] + 2:
            counts = progress.env_steps, progress.updates, progress.seconds
            marks.append((*counts, time.process_time(), time.thread_time()))
        if marks and marks[-1][2] > marks[0][2] + seconds:
            raise Measured

    settings |= {"steps": 10**9, "evaluation": {"every_steps": 10**9}, "progress": False}
    with tempfile.TemporaryDirectory() as out, contextlib.suppress(Measured):
        canter.train(env, algorithm, out=out, callbacks=[watch], **settings)
    return [last - first for first, last in zip(marks[0], marks[-1], strict=True)]


def hold_to_cores():
    # Evaluation may have idle workers of its own, which don't run JAX.
    workers = [x for x in psutil.Process().children() if "PJRT_NPROC" in x.environ()]
    for worker, core in zip(workers, sorted(os.sched_getaffinity(0)), strict=False):
        for thread in worker.threads():
            os.sched_setaffinity(thread.id, {core})


def a3c(envs, seconds):
    for env in envs:
        rates = []
        for workers in (1, 2):
            # Each worker does the same work in both: eight copies, and eight steps a rollout.
            algorithm = {"name": "a3c", "rollout_steps": 8, "minibatch_size": 64}
            steps, _, spent, *_ = measure(
                env, algorithm, seconds, hold_to_cores, workers=workers, num_envs=8 * workers
            )
            rates.append(steps / spent)
        print(f"{env}: {rates[0]:,.0f} and {rates[1]:,.0f} steps/s, {rates[1] / rates[0]:.2f}x")


def impala(cluster, seconds):
    rates = []
    for actors in (1, 16):
        algorithm = {"name": "impala", "rollout_steps": ROLLOUT_STEPS, "minibatch_size": 128}
        steps, updates, spent, cpu, main = measure(
            Sleepy, algorithm, seconds, workers=actors, num_envs=actors, cluster=cluster
        )
        rates.append(steps / spent)
        print(
            f"{actors} actors: {rates[-1]:,.0f} steps/s, {rates[-1] / rates[0]:.1f}x; "
            f"{1e3 * main / updates:.2f} ms an update of {steps // updates} steps, "
            f"{1e3 * (cpu - main) / (steps / ROLLOUT_STEPS):.2f} ms a message",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("algorithm", choices=["a3c", "impala"])
    parser.add_argument("envs", nargs="*", default=ENVS)
    parser.add_argument("--cluster")
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    if arguments.algorithm == "a3c":
        a3c(arguments.envs, arguments.seconds)
    else:
        impala(arguments.cluster, arguments.seconds)

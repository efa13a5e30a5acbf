"""Steps per second of eight copies: a bare loop, Gymnasium's vector environments and Canter.

    python benchmarks/stepping.py [ENV ...] [--seconds 1] [--repeats 5]
    python benchmarks/stepping.py --memory

Canter is timed through `make_envs`: its `step`, which the ratios are for, and its `rollout`.
The runners take turns, and each is given its best turn. TorchRL joins where it can be imported.
"""

import argparse
import contextlib
import functools
import importlib.util
import itertools
import time

import gymnasium

from canter import make_envs

ENVS = ("CartPole-v1", "LunarLander-v3", "HalfCheetah-v5")
COPIES = 8
ROLLOUT_STEPS = 128


@contextlib.contextmanager
def bare_loop(name, seeds=range(COPIES)):
    envs = [gymnasium.make(name) for _ in seeds]
    for seed, env in zip(seeds, envs, strict=True):
        env.reset(seed=seed)

    def step(actions):
        for env, action in zip(envs, actions, strict=True):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    yield step


@contextlib.contextmanager
def gymnasium_vector(cls, name, **kwargs):
    # In this mode every step is a real one, as it is for the other runners.
    factories = [functools.partial(gymnasium.make, name)] * COPIES
    with contextlib.closing(cls(factories, autoreset_mode="SameStep", **kwargs)) as envs:
        envs.reset(seed=0)
        yield envs.step


@contextlib.contextmanager
def canter(name):
    with make_envs(name, COPIES) as envs:
        yield envs.step
        print(f"{name}: Canter chose {envs.workers} extra processes")


@contextlib.contextmanager
def canter_rollout(name):
    # It draws its own random actions, and keeps every step.
    with make_envs(name, COPIES) as envs:
        yield lambda _: envs.rollout(ROLLOUT_STEPS)


@contextlib.contextmanager
def torchrl(name):
    import torch
    from torchrl.envs import GymEnv, ParallelEnv

    factory = functools.partial(GymEnv, name, categorical_action_encoding=True)
    with contextlib.closing(ParallelEnv(COPIES, factory)) as envs:
        envs.set_seed(0)
        state = envs.reset()

        def step(actions):
            nonlocal state
            _, state = envs.step_and_maybe_reset(state.set("action", torch.as_tensor(actions)))

        yield step


def sample_actions(name):
    with gymnasium.make(name) as env:
        space = gymnasium.vector.utils.batch_space(env.action_space, COPIES)
    space.seed(0)
    return [space.sample() for _ in range(1000)]


def steps_per_second(step, actions, seconds):
    start = time.perf_counter()
    for count, batch in enumerate(itertools.cycle(actions), 1):
        step(batch)
        if (elapsed := time.perf_counter() - start) >= seconds:
            return count * COPIES / elapsed
    raise ValueError("There are no actions.")


def lockstep_limit(name, actions, seconds):
    """Return the steps/s of two processes that talk for free, if each step waits for the slower."""
    half, waited, steps = COPIES // 2, 0.0, 0
    with bare_loop(name, range(half)) as one, bare_loop(name, range(half, COPIES)) as other:
        for batch in itertools.cycle(actions):
            marks = [time.perf_counter()]
            for step, own in ((one, batch[:half]), (other, batch[half:])):
                step(own)
                marks.append(time.perf_counter())
            waited, steps = waited + max(marks[1] - marks[0], marks[2] - marks[1]), steps + COPIES
            if waited >= seconds:
                return steps / waited
    raise ValueError("There are no actions.")


def compare(names, seconds, repeats):
    vector = gymnasium.vector
    runners = {
        "Bare loop": bare_loop,
        "SyncVectorEnv": functools.partial(gymnasium_vector, vector.SyncVectorEnv),
        "AsyncVectorEnv": functools.partial(gymnasium_vector, vector.AsyncVectorEnv),
        **({"TorchRL": torchrl} if importlib.util.find_spec("torchrl") else {}),
        "Canter": canter,
        "Canter's rollout": canter_rollout,
    }
    peers = list(runners)[1:-2]
    rows = [["Steps/s", *runners, "Lockstep limit", *(f"Canter / {peer}" for peer in peers)]]
    rows.append(["---"] * len(rows[0]))
    for name in names:
        actions, best = sample_actions(name), dict.fromkeys(runners, 0.0)
        with contextlib.ExitStack() as stack:
            steps = {key: stack.enter_context(runner(name)) for key, runner in runners.items()}
            for turn, (key, step) in itertools.product(range(repeats + 1), steps.items()):
                length = ROLLOUT_STEPS if runners[key] is canter_rollout else 1
                rate = length * steps_per_second(step, actions, seconds)
                best[key] = max(best[key], rate) if turn else 0.0  # The first turn warms up.
        best["limit"] = lockstep_limit(name, actions, seconds)
        ratios = (f"{best['Canter'] / best[peer]:.2f}x" for peer in peers)
        rows.append([name, *(f"{rate:,.0f}" for rate in best.values()), *ratios])
    print("\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows))


def watch_memory(name, workers, steps=1_000_000):
    import psutil

    actions, sizes = itertools.cycle(sample_actions(name)), []
    with make_envs(name, COPIES, workers=workers) as envs:
        processes = [psutil.Process(), *psutil.Process().children()]
        for _ in range(5):
            for batch in itertools.islice(actions, steps // 5 // COPIES):
                envs.step(batch)
            sizes.append(sum(process.memory_info().rss for process in processes) / 2**20)
    readings = ", ".join(f"{size:.1f}" for size in sizes)
    print(f"{name}, workers={workers}, MiB after each fifth of {steps:,} steps: {readings}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("envs", nargs="*", metavar="ENV")
    parser.add_argument("--seconds", type=float, default=1.0, help="the length of a turn")
    parser.add_argument("--repeats", type=int, default=5, help="turns for each runner")
    parser.add_argument("--memory", action="store_true", help="watch memory over a million steps")
    args = parser.parse_args()
    if args.memory:
        for name, workers in itertools.product(args.envs or ENVS[:1], (0, 1)):
            watch_memory(name, workers)
    else:
        compare(args.envs or ENVS, args.seconds, args.repeats)


if __name__ == "__main__":
    main()

"""Train for half an hour with the defaults, and print the resident memory as it goes.

Blackjack's episodes last a step or two, so anything kept for each episode shows soon.
"""

import argparse
import tempfile

import psutil

import canter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("env", nargs="?", default="Blackjack-v1")
    parser.add_argument("--algo", default="ppo")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--samples", type=int, default=30)
    args = parser.parse_args()
    readings: list[float] = []

    def sample(progress: canter.Progress) -> None:
        if progress.fraction * args.samples >= len(readings) + 1:
            readings.append(psutil.Process().memory_info().rss / 2**20)
            where = f"{progress.seconds / 60:5.1f} min {progress.env_steps:13,} steps"
            print(f"{where} {readings[-1]:8.1f} MiB", flush=True)

    with tempfile.TemporaryDirectory() as out:
        settings = {"seconds": 60 * args.minutes, "out": out, "progress": False}
        result = canter.train(args.env, args.algo, callbacks=[sample], **settings).result
    half = readings[len(readings) // 2 :]
    print(f"{result.env_steps:,} steps. The second half: {min(half):.1f} to {max(half):.1f} MiB.")


if __name__ == "__main__":
    main()

"""Train on board games, and count the results against a random player.

    python benchmarks/games.py [GAME...] [--seeds 3]

The seconds are those of the whole command, so run it on a quiet machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time

GAMES = "classic/tictactoe-v3", "classic/connect_four-v3", "specs/ppo-connect-four.yaml"
EPISODES = 4_000


def command(*words: object) -> dict:
    line = [sys.executable, "-m", "canter", *map(str, words), "--json"]
    return json.loads(subprocess.run(line, check=True, capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| Game | Seed | Seconds | First: won, lost | Second: won, lost |\n|---|---|---|---|---|")
    for game in options.games:
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as folder:
                began = time.perf_counter()
                command("train", game, "--seed", seed, "--out", run := f"{folder}/run")
                seconds = time.perf_counter() - began
                seats = command("eval", run, "--episodes", EPISODES)["matches"].values()
            shares = ([x[key] / sum(x.values()) for key in ("wins", "losses")] for x in seats)
            cells = (f"{won:.1%}, {lost:.2%} |" for won, lost in shares)
            print(f"| `{game}` | {seed} | {seconds:.0f} |", *cells, flush=True)


if __name__ == "__main__":
    main()

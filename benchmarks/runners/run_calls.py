"""Time single calls on a trained policy, with Canter or with SB3. The answer is in seconds."""

import tempfile
import timeit
from pathlib import Path
from unittest import mock

import numpy as np
from jobs import FOLDER, answer, factory

NOISE, STEPS = str(FOLDER / "problems.py:Noise"), 2_048


def best(call, number: int = 1) -> float:
    """The first of the repeats compiles, if anything does."""
    return min(timeit.repeat(call, number=number, repeat=4)) / number


def with_canter(job: dict, folder: Path, obs: np.ndarray) -> dict:
    import canter
    from canter.training.loop import Loop

    settings = {"kwargs": job["kwargs"], "steps": STEPS, "progress": False}
    saves = []
    with mock.patch.object(Loop, "run", autospec=True, side_effect=Loop.run) as called:
        callbacks = [lambda _: saves.append(best(called.call_args[0][0]._save))]
        run = canter.train(NOISE, out=folder / "run", callbacks=callbacks, **settings)
    policy, env = canter.load(run), factory(job)
    return {
        "act": best(lambda: policy.act(obs[0]), 2_000),
        "act on 256": best(lambda: policy.act(obs), 200),
        "save a checkpoint": saves[-1],
        "load, and act once": best(lambda: canter.load(run).act(obs[0])),
        "evaluate": best(lambda: canter.evaluate(policy, env, job["episodes"])),
    }


def with_sb3(job: dict, folder: Path, obs: np.ndarray) -> dict:
    import torch
    from run_sb3 import evaluate_policy, make
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", make(job, 1, 0), device="cpu").learn(STEPS)
    model.save(path := folder / "model.zip")
    return {
        "act": best(lambda: model.predict(obs[0], deterministic=True), 500),
        "act on 256": best(lambda: model.predict(obs, deterministic=True), 200),
        "save a checkpoint": best(lambda: model.save(path)),
        "load, and act once": best(lambda: PPO.load(path).predict(obs[0])),
        "evaluate": best(lambda: evaluate_policy(model, make(job, 16, 0), job["episodes"])),
    }


def run(job: dict) -> dict:
    obs = np.zeros((256, job["kwargs"]["features"]), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        return (with_canter if job["library"] == "Canter" else with_sb3)(job, Path(folder), obs)


if __name__ == "__main__":
    answer(run)

"""Train with Stable-Baselines3, or with SBX, which shares its interface."""

import importlib
import json
import sys
import time

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack


class Watch(BaseCallback):
    """Notes the time after each round of learning, and stops training at the job's target."""

    def __init__(self, job: dict, check_every: int | None) -> None:
        super().__init__()
        self.job, self.check_every, self.checked_at = job, check_every, 0
        self.marks: list[tuple[int, float]] = []
        self.reached = False
        # One copy for each episode is the quickest way for SB3 to play them.
        self.judge = check_every and make(job["env"], job["episodes"], job["seed"] + 10_000)

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps
        if steps:
            self.marks.append((steps, time.perf_counter()))
        if self.judge and not self.reached and steps - self.checked_at >= self.check_every:
            mean, _ = evaluate_policy(self.model, self.judge, self.job["episodes"])
            self.reached, self.checked_at = bool(mean >= self.job["target"]), steps

    def _on_step(self) -> bool:
        return not self.reached

    def _on_training_end(self) -> None:
        self._on_rollout_start()


def make(env: str, copies: int, seed: int) -> VecEnv:
    if env.startswith("ALE/"):
        importlib.import_module("ale_py")
        # The wrappers skip frames, so the game must not.
        settings = {"frameskip": 1, "render_mode": None}
        return VecFrameStack(make_atari_env(env, copies, seed, env_kwargs=settings), 4)
    # By default SB3 asks for frames, and LunarLander then simulates its exhaust, which is slow.
    return make_vec_env(env, copies, seed, env_kwargs={"render_mode": None})


def run(job: dict) -> dict:
    torch.set_num_threads(job["threads"])
    settings = job["settings"]
    library = importlib.import_module({"SB3": "stable_baselines3", "SBX": "sbx"}[job["library"]])
    algorithm = getattr(library, settings.pop("algorithm"))
    for name in settings.pop("decaying", ()):
        settings[name] = LinearSchedule(settings[name], 0.0, 1.0)
    envs = make(job["env"], settings.pop("n_envs"), job["seed"])
    budget, watch = settings.pop("budget", None), Watch(job, settings.pop("check_every", None))
    policy = "CnnPolicy" if job["env"].startswith("ALE/") else "MlpPolicy"
    model = algorithm(policy, envs, seed=job["seed"], device="cpu", **settings)
    model.learn(job["steps"] or budget, watch)
    return {"marks": watch.marks, "reached": watch.reached}


if __name__ == "__main__":
    print(json.dumps(run(json.loads(sys.argv[1]))))

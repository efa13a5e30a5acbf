"""Train with Stable-Baselines3 or sb3-contrib, or with SBX, which shares their interface."""

import importlib
import time

import torch
from jobs import Marks, answer, factory
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv, VecFrameStack, VecNormalize

FINAL_EPISODES = 100


class Watch(BaseCallback):
    """Notes the time after each round of learning, and when the job's target is reached."""

    def __init__(self, job: dict, check_every: int | None) -> None:
        super().__init__()
        self.job, self.check_every, self.checked_at = job, check_every, 0
        self.marks, self.enough = Marks(job), False
        self.reached_at: float | None = None
        # One copy for each episode is the quickest way for SB3 to play them.
        self.judge = check_every and make(job, job["episodes"], job["seed"] + 10_000)

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps
        if steps > getattr(self.model, "learning_starts", 0):
            self.enough |= self.marks.note(steps)
        if self.judge and not self.reached_at and steps - self.checked_at >= self.check_every:
            self.checked_at = steps
            mean, _ = evaluate_policy(self.model, self.judge, self.job["episodes"])
            if mean >= self.job["target"]:
                self.reached_at, self.enough = time.perf_counter(), not self.job["go_on"]

    def _on_step(self) -> bool:
        return not self.enough

    def _on_training_end(self) -> None:
        if not self.enough:
            self._on_rollout_start()


def make(job: dict, copies: int, seed: int, processes: bool = False) -> VecEnv:
    if job["env"].startswith("ALE/"):
        importlib.import_module("ale_py")
        # The wrappers skip frames, so the game must not.
        settings = {"frameskip": 1, "render_mode": None}
        return VecFrameStack(make_atari_env(job["env"], copies, seed, env_kwargs=settings), 4)
    # Given an id, SB3 would ask for frames, and LunarLander would simulate its exhaust.
    kind = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    return make_vec_env(factory(job), copies, seed, **kind if processes else {})


def find(library: str, name: str) -> type:
    module = importlib.import_module("sbx" if library == "SBX" else "stable_baselines3")
    return getattr(module, name, None) or getattr(importlib.import_module("sb3_contrib"), name)


def run(job: dict) -> dict:
    torch.set_num_threads(job["threads"])
    settings = job["settings"]
    algorithm = find(job["library"], settings.pop("algorithm"))
    for name in settings.pop("decaying", ()):
        settings[name] = LinearSchedule(settings[name], 0.0, 1.0)
    if settings.pop("hindsight", False):
        settings["replay_buffer_class"] = HerReplayBuffer
    envs = make(job, settings.pop("n_envs"), job["seed"], settings.pop("processes", False))
    envs = VecNormalize(envs) if settings.pop("normalize", False) else envs
    budget, watch = settings.pop("budget", 10**7), Watch(job, settings.pop("check_every", None))
    policy = settings.pop("policy", "CnnPolicy" if job["env"].startswith("ALE/") else "MlpPolicy")
    model = algorithm(policy, envs, seed=job["seed"], device="cpu", **settings)
    model.learn(job["steps"] or budget, watch)
    result = {"marks": watch.marks, "reached": bool(watch.reached_at)}
    if job["go_on"]:
        result["score"] = float(evaluate_policy(model, watch.judge, FINAL_EPISODES)[0])
        result["afterwards"] = time.perf_counter() - (watch.reached_at or time.perf_counter())
    return result


if __name__ == "__main__":
    answer(run)

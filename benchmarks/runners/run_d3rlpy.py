"""Train d3rlpy's IQL on the episodes in a file. `offline.py` describes the job and the answer."""

import json
import sys
import time

import d3rlpy
import numpy as np
import torch


def run(job: dict) -> dict:
    torch.set_num_threads(job["threads"])
    arrays, marks = np.load(job["file"]), []
    episodes = [
        d3rlpy.dataset.Episode(obs[:-1], actions, rewards[:, None], terminated=False)
        for obs, actions, rewards in zip(*arrays.values(), strict=True)
    ]
    d3rlpy.algos.IQLConfig().create(device="cpu:0").fit(
        d3rlpy.dataset.create_infinite_replay_buffer(episodes),
        n_steps=job["updates"],
        n_steps_per_epoch=job["updates"],
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
        callback=lambda _, epoch, step: marks.append((step, time.perf_counter())),
    )
    return {"marks": marks}


if __name__ == "__main__":
    print(json.dumps(run(json.loads(sys.argv[1]))))

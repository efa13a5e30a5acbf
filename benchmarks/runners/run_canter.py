"""Train with Canter. `compare.py` describes the job and the answer."""

import json
import sys
import tempfile
import time

import canter


def run(job: dict) -> dict:
    marks = []
    evaluation = {"episodes": job["episodes"]}
    if job["target"] is None:
        # As for the peers, nothing is evaluated until training is over.
        evaluation["every_steps"] = 2**40
    if job["measure"] == "rate":
        evaluation |= {"episodes": 1, "max_episode_steps": 100}
    with tempfile.TemporaryDirectory() as folder:
        result = canter.train(
            job["env"],
            steps=job["steps"],
            seed=job["seed"],
            stop_at=job["target"],
            evaluation=evaluation,
            out=f"{folder}/run",
            callbacks=[lambda progress: marks.append((progress.env_steps, time.perf_counter()))],
            progress=False,
            **job["settings"],
        ).result
    return {"marks": marks, "reached": result.stopped_by == "stop_at"}


if __name__ == "__main__":
    print(json.dumps(run(json.loads(sys.argv[1]))))

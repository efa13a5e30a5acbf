"""Train with Canter. `compare.py` describes the job and the answer."""

import contextlib
import tempfile

from jobs import FOLDER, Marks, answer

import canter


class Enough(Exception):
    """The run has given its rate."""


def run(job: dict) -> dict:
    marks, evaluation = Marks(job), {"episodes": job["episodes"]}
    if job["measure"] in ("rate", "process"):
        # As for the peers, nothing is evaluated until training is over.
        evaluation["every_steps"] = 2**40
    if job["measure"] == "rate":
        evaluation |= {"episodes": 1, "max_episode_steps": 100}

    def note(progress: canter.Progress) -> None:
        # Marks count from the end of any warm-up, in which nothing is learnt.
        if progress.updates and marks.note(progress.env_steps):
            raise Enough

    env = str(FOLDER / job["env"]) if ".py:" in job["env"] else job["env"]
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Enough):
        run = canter.train(
            env,
            kwargs=job["kwargs"],
            steps=job["steps"],
            seed=job["seed"],
            stop_at=job["target"],
            evaluation=evaluation,
            out=f"{folder}/run",
            callbacks=[note],
            progress=False,
            **job["settings"],
        )
        reached, score = run.result.stopped_by == "stop_at", run.result.evaluation.mean_return
        result = {"marks": marks, "reached": reached, "score": score}
        if job.get("go_on") and job["target"] is None:
            last, rules = canter.load(run, "last"), {"kwargs": job["kwargs"], "seed": 1}
            result["last"] = canter.evaluate(last, env, job["episodes"], **rules).mean_return
        return result
    return {"marks": marks}


if __name__ == "__main__":
    answer(run)

"""A callback that makes the task harder as the agent gets better."""

import canter


class Curriculum:
    """Weaken CartPole's motor by a fifth at each stage of the run, if the agent is coping."""

    def __init__(self):
        self.stage = 0

    def __call__(self, progress: canter.Progress):
        stage = int(5 * progress.fraction)
        if stage > self.stage and (progress.recent_return or 0) > 100:
            self.stage = stage
            # It reaches every training copy, and survives a resume. Evaluation keeps its own.
            progress.envs.set_attr("force_mag", 10 * 0.8**stage)


def main(steps=100_000):
    run = canter.train("CartPole-v1", steps=steps, callbacks=[Curriculum()])
    return run.result.evaluation.mean_return


if __name__ == "__main__":
    print(main())

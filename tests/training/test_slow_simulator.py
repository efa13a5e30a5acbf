"""A simulator whose steps take 50 ms, on a clock that only pretends to wait."""

import time

from tests.envs.samples import Counter
from tests.training.runs import small, train


def test_the_default_evaluation_is_sized_to_the_cost_and_says_so(monkeypatch):
    steps, real = [0], time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: real() + 0.05 * steps[0])

    class Slow(Counter):
        def step(self, action):
            steps[0] += 1
            return super().step(action)

    spec = small(lambda: Slow(35_000)) | {"evaluation": {}}
    evaluation = train(spec).result.evaluation
    assert evaluation.lengths == [35_000]
    assert "Only 1 of 100 episodes were played, because they are slow" in evaluation.notes[0]
    assert steps[0] == 128 + 35_000

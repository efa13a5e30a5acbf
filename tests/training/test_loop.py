import json
import time
from pathlib import Path

import numpy as np
import pytest

import canter
from canter.training.checkpoint import section
from tests.training.runs import (
    SIMULATORS,
    assert_same_run,
    at_step,
    column,
    resume,
    rows,
    saved,
    simulator,
    small,
    train,
)


@pytest.fixture(scope="module")
def two_collections(tmp_path_factory):
    return train(small(steps=64, schedule_steps=128), tmp_path_factory.mktemp("healthy"))


def test_steps_are_rounded_up_to_a_whole_collection():
    seen = []
    run = train(small(simulator("Paying"), steps=80), callbacks=[seen.append])
    assert (run.result.stopped_by, run.result.env_steps, run.result.updates) == ("steps", 96, 12)
    assert [(x.env_steps, x.updates, x.fraction, x.recent_return, x.best_score) for x in seen] == [
        (32, 4, 0.4, 4.0, None),
        (64, 8, 0.8, 4.0, None),
        (96, 12, 1.0, 4.0, 4.0),
    ]
    assert column("episodes") == {32: 8, 64: 16, 96: 24}
    assert column("evaluation/mean_return") == {64: 4.0}
    assert json.loads(Path("run/result.json").read_text()) == run.result.to_json()


def test_seconds_end_a_run_and_are_a_total_over_resumes(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    tick = [lambda _: now.__setitem__(0, now[0] + 10)]
    run = train(small(steps=None, seconds=25), callbacks=tick)
    assert (run.result.stopped_by, run.result.env_steps, run.result.seconds) == ("time", 96, 30)
    assert run.spec.steps is None
    assert len(run.result.evaluation.returns) == 4
    now[0] = 1_000
    result = resume(seconds=45, callbacks=tick).result
    assert (result.stopped_by, result.env_steps, result.seconds) == ("time", 160, 50)


def test_a_run_too_short_for_one_collection_still_leaves_a_policy():
    result = train(small(simulator("Paying"), seconds=1e-9)).result
    assert (result.stopped_by, result.env_steps, result.updates) == ("time", 0, 0)
    assert result.evaluation.returns == [4.0] * 4
    assert resume(seconds=None).result.env_steps == 128


def test_how_often_a_run_saves_changes_neither_its_weights_nor_its_metrics():
    train(small(), "rarely")
    train(small(checkpoint_every_seconds=0))
    assert_same_run("run", "rarely")
    assert [row["env_steps"] for row in rows()] == [32, 64, 96, 128]


@pytest.mark.parametrize(
    ("what", "message"),
    [
        ("nan reward", "reward is nan"),
        ("infinite reward", "reward is inf"),
        ("two rewards", "reward must be one number"),
        ("nan obs", "obs.*nan"),
        ("infinite obs", "obs.*inf"),
    ],
)
def test_a_bad_number_stops_the_run_with_its_checkpoint_intact(what, message, two_collections):
    with pytest.raises(canter.EnvError, match=f"(?i){message}") as caught:
        train(small(simulator("Cued", what=what)))
    caught.match("(?i)copy 3")
    assert saved().notes["standing"]["env_steps"] == 64
    for part in ("weights", "learner"):
        healthy = section(saved(two_collections).arrays, part)
        np.testing.assert_equal(section(saved().arrays, part), healthy)
    assert resume(kwargs={"what": None}).result.env_steps == 128


def test_weights_that_diverge_are_never_saved():
    train(small(steps=32))
    before = saved().arrays
    with pytest.raises(canter.DivergenceError, match="after step 32"):
        resume(steps=128, algorithm={"learning_rate": 1e38})
    np.testing.assert_equal(saved().arrays, before)


def test_an_exception_in_a_callback_keeps_what_was_learnt():
    with pytest.raises(ZeroDivisionError):
        train(small(), callbacks=at_step(96, lambda _: 1 / 0))
    assert saved().notes["standing"]["env_steps"] == 96
    assert not Path("run/result.json").exists()


def test_evaluation_can_leave_out_a_wrapper_of_training():
    env = simulator("Paying") | {"wrappers": [f"{SIMULATORS}:Doubled"]}
    run = train(small(env, steps=32, evaluation={"env": {"wrappers": []}}))
    assert column("mean_return") == {32: 8.0}
    assert run.result.evaluation.returns == [4.0] * 4
    assert resume(steps=64).result.evaluation.returns == [4.0] * 4

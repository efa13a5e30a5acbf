"""Every algorithm against every feature and back end: `pytest -m matrix -n0`.

A cell learns known values or actions, or is refused before anything is written. `Rooms` has the
faults that depend on the algorithm and the back end: time limits, both flags at once, the true
last observation, dummy reset steps, observations far from zero, and actions that start at -1 or
have uneven bounds.
"""

import re
import shutil

import jax
import numpy as np
import pytest

import canter
from canter.algorithms.names import ALGORITHMS
from tests.distributed.rooms import once
from tests.matrix.cells import ALWAYS_ASYNCHRONOUS, CELLS, COLUMNS, OFFLINE
from tests.matrix.problems import Recall
from tests.matrix.trainer import Trainer
from tests.probes import logged, same_weights

pytestmark = pytest.mark.matrix


@pytest.fixture(scope="module", params=ALGORITHMS)
def trainer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    yield Trainer(request.param, folder)
    # A process can map only so many compiled programs.
    jax.clear_caches()
    shutil.rmtree(folder)


def is_refused(trainer, column):
    with pytest.raises(canter.InputError) as refusal:
        trainer.train_for(column)
    assert not (trainer.folder / column).exists()
    named = set(re.findall(r"\w+", str(refusal.value))) & ALGORITHMS.keys() - {trainer.name}
    assert all(CELLS[name, column] for name in named)
    # No algorithm learns a team from a data set, and a setting that it lacks is refused as such.
    lacks_the_setting = "'asynchronous' is not a setting" in str(refusal.value)
    assert named or lacks_the_setting or (trainer.name in OFFLINE and column != "asynchronous")


def learns_the_rooms(trainer, column):
    run = trainer.train_for(column)
    assert trainer.mistakes(run) == {}
    if column not in ("agents", "turns"):
        played = zip(run.result.evaluation.lengths, run.result.evaluation.returns, strict=True)
        assert set(played) == {(5, 5), (1, 1), (2, 2)}
    if column == "asynchronous" and trainer.name not in ("ppo", "a3c"):
        assert logged(run, "policy_lag")


def learns_its_kind_of_action(trainer, column):
    if column == "discrete":
        assert trainer.train_for("recall").result.evaluation.mean_return > 2.7
    else:
        learns_the_rooms(trainer, "compiled" if column == "continuous" else "in process")


def learns_what_only_that_shows(trainer, column):
    """Chance is a half at best."""
    assert trainer.train_for("recall").result.evaluation.info[column] > 0.9


def takes_the_only_legal_action(trainer, _):
    """That one never paid. In training and evaluation, the environment raises on an illegal one."""
    policy = canter.load(trainer.train_for("recall"))
    obs = Recall("discrete").reset(seed=0)[0] | {"action_mask": np.int8([0, 0, 1])}
    for deterministic in (True, False):
        action = policy.act({"a_0": obs} if trainer.is_team else obs, deterministic=deterministic)
        assert jax.tree.leaves(action)[0] == 2


def plays_from_its_file(trainer, _):
    import onnxruntime

    canter.export(
        trainer.train_for("recall"), "policy.onnx", env=trainer.spec("recall")["env"]["id"]
    )
    session, env = onnxruntime.InferenceSession("policy.onnx"), Recall("discrete")
    inputs, outputs = ([x.name for x in xs] for xs in (session.get_inputs(), session.get_outputs()))
    paid = []
    for seed in range(32):
        obs, memory = env.reset(seed=seed)[0], np.zeros((1, 16), np.float32)
        for _ in range(3):
            feed = {f"obs.{key}": x[None] for key, x in obs.items()}
            feed |= {"mask": feed["obs.action_mask"] == 1, "memory.hidden": memory}
            found = dict(zip(outputs, session.run(None, {x: feed[x] for x in inputs}), strict=True))
            memory = found["next_memory.hidden"]
            obs, reward, *_ = env.step(found[outputs[0]][0])
            paid.append(reward)
    assert np.mean(paid) > 0.9


def is_the_same_run_with_a_worker_and_a_resume(trainer, _):
    """Workers that act on their own never repeat a run, so those need only go on to learn."""
    spec, folder = trainer.spec("workers"), trainer.folder / "cut"
    if not folder.exists():
        stop = once(lambda progress: progress.env_steps >= spec["steps"] / 2)
        assert trainer.train(spec, "cut", callbacks=stop).result.stopped_by == "interrupt"
    run = trainer.train(spec, "cut", resume=True)
    assert run.result.stopped_by == "steps"
    if trainer.name in ALWAYS_ASYNCHRONOUS:
        assert trainer.mistakes(run) == {}
    else:
        whole = trainer.train_for("in process")
        assert same_weights(canter.load(run, "last"), canter.load(whole, "last"))
        assert run.result.evaluation == whole.result.evaluation


CHECKS = {
    **dict.fromkeys(("in process", "VectorEnv", "compiled", "asynchronous"), learns_the_rooms),
    **dict.fromkeys(("workers", "resume"), is_the_same_run_with_a_worker_and_a_resume),
    **dict.fromkeys(("discrete", "continuous", "hybrid"), learns_its_kind_of_action),
    **dict.fromkeys(("agents", "turns"), learns_the_rooms),
    **dict.fromkeys(Recall.SKILLS, learns_what_only_that_shows),
    "masks": takes_the_only_legal_action,
    "export": plays_from_its_file,
}


@pytest.mark.parametrize("column", COLUMNS)
def test_a_cell_learns_or_is_refused_as_the_manual_says(trainer, column):
    (CHECKS[column] if CELLS[trainer.name, column] else is_refused)(trainer, column)

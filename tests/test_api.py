import json
import shutil
from pathlib import Path

import pytest

import canter
from canter.algorithms.names import ALGORITHMS
from tests.training.runs import assert_same_run, contents, saved, simulator, small, train, write
from tests.training.simulators import Costly, Cued, Paying


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(small(), tmp_path_factory.mktemp("run"))


def test_objects_and_keywords_say_the_same_as_a_spec_file(run):
    algorithm = canter.PPO(rollout_steps=8, minibatch_size=16, epochs=2, network={"hidden": [8]})
    evaluation = {"episodes": 4, "every_steps": 64, "periodic_episodes": 2}
    by_call = train(
        Cued, "call", algorithm=algorithm, num_envs=4, steps=128, workers=0, evaluation=evaluation
    )
    by_file = train(Path(write(small())), "file")
    assert by_call.spec == by_file.spec == run.spec
    assert_same_run(by_call, run)
    assert_same_run(by_file, run)


def test_another_seed_gives_another_run(run):
    assert train(small(), seed=1).result.evaluation.returns != run.result.evaluation.returns


def test_the_result_is_plain_json_with_the_documented_keys(run):
    stored = json.loads((run.path / "result.json").read_text())
    assert stored == run.result.to_json()
    assert (stored["format"], stored["stopped_by"], stored["env_steps"]) == (1, "steps", 128)
    assert stored["updates"] == 16
    assert stored["evaluation"]["lengths"] == [5] * 4
    assert stored["evaluation"]["success_rate"] is None
    assert stored["best_env_steps"] == saved(run, "best").notes["env_steps"]
    assert type(run.result.evaluation.mean_return) is float


def test_evaluating_repeats_by_seed_and_writes_nothing(run):
    before = contents(run)
    first = canter.evaluate(run, episodes=3)
    assert canter.evaluate(canter.load(run), Cued, episodes=3) == first
    assert canter.evaluate(run, episodes=3, seed=1).returns != first.returns
    assert contents(run) == before


def test_a_run_is_evaluated_in_its_own_evaluation_environment_unless_given_another():
    run = train(small(simulator("Paying", pay=2), steps=32, evaluation={"env": Costly}))
    assert canter.evaluate(run, episodes=2).returns == [-4.0] * 2
    assert canter.evaluate(run, Paying, episodes=2).returns == [4.0] * 2
    assert canter.evaluate(run, Paying, episodes=2, kwargs={"pay": 3}).returns == [12.0] * 2


def test_an_unnamed_environment_is_needed_to_evaluate_but_not_to_load():
    run = train(small(lambda: Paying(), steps=32))
    with pytest.raises(canter.InputError, match=r"canter\.evaluate\(run, env\)"):
        canter.evaluate(run)
    assert canter.evaluate(run, lambda: Paying(2), episodes=2).returns == [8.0] * 2
    assert canter.load(run).act([0.0]) in (0, 1)


def test_a_misspelt_keyword_is_refused_before_anything_is_written():
    with pytest.raises(canter.InputError, match="Did you mean 'steps'"):
        canter.train(Paying, step=10)
    assert list(Path().iterdir()) == []


def test_only_the_best_and_the_last_checkpoint_can_be_loaded(run):
    with pytest.raises(canter.InputError, match="'best' or 'last', not 'latest'"):
        canter.load(run, "latest")
    with pytest.raises(canter.InputError, match=r"no checkpoint at .*nowhere"):
        canter.load("nowhere")


def test_every_algorithm_is_a_public_name():
    assert all(getattr(canter, cls.__name__) is cls for cls in ALGORITHMS.values())


def test_without_progress_nothing_is_printed(capfd):
    train(small(steps=32))
    assert capfd.readouterr() == ("", "")


def test_a_checkpoints_file_loads_without_its_folder(run):
    shutil.copy(run.folder.checkpoint("best"), "policy.safetensors")
    alone, whole = canter.load("policy.safetensors"), canter.load(run)
    obs = whole.observation_space.sample()
    assert (alone.probabilities(obs) == whole.probabilities(obs)).all()


def test_evaluating_a_function_is_refused_with_the_way_to_do_it():
    with pytest.raises(canter.InputError, match="make_envs"):
        canter.evaluate(lambda obs: 0, Cued)

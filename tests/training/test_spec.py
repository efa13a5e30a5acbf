import datetime
import math

import pytest

import canter
from canter.request import Request
from canter.training.spec import Spec
from canter.training.spec_file import read_spec, to_values
from canter.training.yaml_text import parse_yaml, walk
from tests.training.runs import assert_same_run, resume, simulator, small, train


def parse(text):
    return Request.of({"env": "CartPole-v1"}, parse_yaml(text, "the spec") or {}).spec


@pytest.mark.parametrize("text", ["1e6", "1E6", "1e+6", "1.0e6", "1_000_000", "1000000"])
def test_a_count_may_be_written_as_people_write_it(text):
    steps = parse(f"steps: {text}").steps
    assert (steps, type(steps)) == (1_000_000, int)


@pytest.mark.parametrize("text", ["1e-3", "1.e-3", "0.001", ".001", "'1e-3'"])
def test_a_rate_may_be_written_as_people_write_it(text):
    assert parse(f"algorithm: {{learning_rate: {text}}}").algorithm.learning_rate == 0.001


def test_a_key_that_is_left_out_has_its_default():
    spec = parse("algorithm: {gamma: 0.5}\nevaluation: {episodes: 7}")
    assert to_values(spec.algorithm) == to_values(canter.PPO()) | {"gamma": 0.5}
    assert to_values(spec.evaluation) == to_values(parse("").evaluation) | {"episodes": 7}
    assert [key for key, field in Spec.model_fields.items() if field.is_required()] == ["env"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stpes: 5", "'stpes' is not a setting of Spec. Did you mean 'steps'?"),
        ("learning_rate: 1", "Did you mean 'algorithm.learning_rate'?"),
        ("hidden: [8]", "Did you mean 'algorithm.network.hidden'?"),
        ("algorithm: {learning_rte: 1}", "Did you mean 'learning_rate'?"),
        ("algorithm: {network: {hiden: [8]}}", "algorithm.network: 'hiden' is not a setting"),
        ("evaluation: {env: {kwarg: {}}}", "evaluation.env: 'kwarg' is not a setting"),
        ("algorithm: {buffer_size: 10}", "algorithm: 'buffer_size' is not a setting of PPO."),
        ("algorithm: pop", "There is no algorithm 'pop'. Did you mean 'ppo'?"),
        ("algorithm: {gamma: 1.5}", "algorithm.gamma: Input should be less than or equal to 1"),
        ("algorithm: {learning_rate: .nan}", "algorithm.learning_rate: Input should be a finite"),
        ("steps: 1.5", "steps: Input should be a valid integer"),
        ("steps: 0", "steps: Input should be greater than or equal to 1, not 0."),
        ("steps: 1,000", "not '1,000'"),
        ("steps: 1e18", "steps: Input should be less than or equal to 1000000000000000,"),
        ("algorithm: {rollout_steps: 1e6}\nnum_envs: 101", "a collection has at most 100,000,000"),
        ("jobs: 64\nworkers: 17", "This asks for 1,088 workers"),
        ("num_envs: 2000\nprocess_per_copy: true", "This asks for 2,000 workers"),
        pytest.param(
            f"search: {{space: {{steps: {{choice: {[1] * 1001}}}}}}}",
            "at most 1,000 choices",
            id="choices",
        ),
        ("steps: true", "steps: "),
        ("algorithm: {learning_rate: true}", "algorithm.learning_rate: "),
    ],
)
def test_a_wrong_key_or_value_is_named(text, message):
    with pytest.raises(canter.InputError) as caught:
        parse(text)
    assert message in str(caught.value)


def test_every_wrong_value_is_told_at_once():
    with pytest.raises(canter.InputError) as caught:
        parse("seed: -1\nseconds: 0")
    assert [line.partition(":")[0] for line in str(caught.value).splitlines()] == [
        "seconds",
        "seed",
    ]


def test_training_from_a_runs_spec_repeats_the_run():
    first = train(
        "CartPole-v1",
        "first",
        algorithm={"network": {"hidden": [8]}, "epochs": 1},
        transforms=["frame_stack"],
        steps=1,
        seed=5,
        evaluation={"episodes": 3},
    )
    values = read_spec(first.path / "spec.yaml")
    resolved = {path for path, value in walk(values) if value is not None}
    assert {("env", "num_envs"), ("algorithm", "rollout_steps"), ("schedule_steps",)} <= resolved
    again = train("first/spec.yaml")
    assert_same_run(again, first)
    assert (again.path / "spec.yaml").read_text() == (first.path / "spec.yaml").read_text()


@pytest.mark.parametrize(
    "setting",
    [{1: 0.5}, math.inf, (3, 4), datetime.date(2020, 1, 31), ["1e3", "null", "no", 1e-7, None]],
    ids=["whole numbers as keys", "infinity", "a tuple", "a date", "text like other values"],
)
def test_a_resumed_environment_is_never_built_with_other_arguments(setting):
    first = train(small(simulator("Described", setting=setting), steps=32)).result
    try:
        again = resume(steps=64)
    except canter.InputError as error:  # What a spec can't hold must be asked for.
        assert "env.kwargs.setting" in str(error)
        again = resume(steps=64, kwargs={"setting": setting})
    assert again.result.evaluation.returns == first.evaluation.returns


def test_a_class_of_settings_that_is_called_raises_the_same_plain_error():
    with pytest.raises(canter.InputError, match=r"^network\.hidden: [^\n]*, not 64\.$"):
        canter.PPO(network={"hidden": 64})


def test_a_preset_gives_its_own_name_to_the_folder():
    assert (
        Request.of({"env": "Maze-v0", "algorithm": "rainbow"}, {}).title().endswith("rainbow-seed0")
    )

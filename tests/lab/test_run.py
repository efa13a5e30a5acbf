import struct
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from tensorboardX.proto.event_pb2 import Event

import canter
from canter.training.spec_file import read_spec, to_yaml
from tests.training.runs import column, contents, resume, rows, simulator, small, train
from tests.training.simulators import Paying


class Recorded(canter.Logger):
    def __init__(self):
        self.calls = []

    def start(self, folder, spec):
        self.calls.append((folder, spec["env"]["num_envs"]))

    def log(self, row):
        self.calls.append(row)

    def finish(self, result):
        self.calls.append(result)


def events(file):
    data = file.read_bytes()
    while data:
        (size,) = struct.unpack("<Q", data[:8])
        yield Event.FromString(data[12 : 12 + size])
        data = data[16 + size :]


def test_a_logger_and_tensorboard_and_pandas_get_every_row():
    logger = Recorded()
    run = train(small(Paying, steps=64), loggers=[logger], tensorboard=True)
    assert logger.calls == [(Path("run").absolute(), 4), *rows(), run.result]
    resume(steps=128)
    written = {
        event.step: value.simple_value
        for file in Path("run/tensorboard").iterdir()
        for event in events(file)
        for value in event.summary.value
        if value.tag == "training/entropy"
    }
    assert written == pytest.approx(column("entropy"))
    assert canter.metrics(run).set_index("env_steps").entropy.to_dict() == column("entropy")


def test_a_logger_is_told_when_the_run_raises():
    logger = Recorded()
    with pytest.raises(Exception, match="step"):
        train(small(simulator("Cued", what="raise", at=1)), loggers=[logger])
    assert logger.calls[1:] == [None]


def test_debugging_is_in_process_uncompiled_verbose_and_checks_for_nan(capfd):
    def look(progress):
        assert progress.envs.workers == 0
        assert jax.jit(lambda x: float(x))(1) == 1
        jnp.log(-1.0)

    with pytest.raises(FloatingPointError, match="nan"):
        train(small(Paying, workers=1, algorithm={"epochs": 1}), debug=True, callbacks=[look])
    assert "policy_loss" in capfd.readouterr().err
    assert jnp.isnan(jnp.log(-1.0))


def test_a_run_from_a_release_that_lacked_some_settings_is_the_same_run():
    result, values = train(small(steps=32)).result, read_spec(Path("run/spec.yaml"))
    del values["tensorboard"], values["evaluation"]["minimize"], values["env"]["frame_skip"]
    del values["algorithm"]["network"]["memory_size"], values["algorithm"]["network"]["activation"]
    Path("run/spec.yaml").write_bytes(to_yaml(values))
    before = contents("run")
    assert train(small(steps=32), resume=True).result == resume(workers=None).result == result
    with pytest.raises(canter.InputError, match=r"can't change algorithm\.network\.activation"):
        resume(algorithm={"network": {"activation": "silu"}})
    assert contents("run") == before


def test_a_finished_run_mends_a_lost_best_and_follows_a_limit_raised_in_its_file():
    train(small(steps=32))
    Path("run/checkpoints/best.safetensors").unlink()
    assert resume().result.best_env_steps == 32
    assert Path("run/checkpoints/best.safetensors").is_file()
    Path("run/spec.yaml").write_bytes(to_yaml(read_spec(Path("run/spec.yaml")) | {"steps": 64}))
    assert resume().result.env_steps == 64


@pytest.mark.parametrize(
    ("name", "settings", "switch"),
    [
        ("dqn", {"atoms": 5}, "distribution"),
        ("dqn", {"value_limit": 5}, "distribution to categorical"),
        ("sac", {"importance_exponent": 1}, "prioritized to true"),
        ("ppo", {"bonus_weight": 2}, "distillation to true"),
    ],
)
def test_a_setting_whose_switch_is_off_is_refused(name, settings, switch):
    message = f"algorithm.{next(iter(settings))} has no effect here: set {switch}, or"
    with pytest.raises(canter.InputError, match=message):
        train(small("canter/CartPole-v1", name, algorithm=settings))
    assert not Path("run").exists()


def test_a_switch_may_be_turned_off_with_its_settings_left_in_place():
    off = {"distillation": False, "bonus_weight": 2}
    assert train(small(steps=32, algorithm=off)).spec.algorithm.bonus_weight == 2


def test_a_resume_keeps_a_stored_setting_that_is_unread_but_takes_no_new_one():
    result, values = train(small(steps=32)).result, read_spec(Path("run/spec.yaml"))
    values["algorithm"]["bonus_gamma"] = 0.5
    Path("run/spec.yaml").write_bytes(to_yaml(values))
    assert resume().result == result
    with pytest.raises(canter.InputError, match="bonus_weight has no effect"):
        resume(algorithm={"bonus_weight": 2})

"""What `export` writes, and when it writes nothing."""

import json
import sys
from pathlib import Path
from typing import Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import onnx
import pytest

import canter
from canter.exporting import operators, verify
from canter.exporting.runtime import open_session
from canter.training.spec_file import merge, read_spec, to_yaml
from tests.cli.conftest import canter as command  # noqa: F401
from tests.exporting.runs import untrained, world
from tests.exporting.worlds import World

OBS = np.float32([[1, -2, 0.5, 0, 2]])


class Encoder(eqx.Module):
    linear: eqx.nn.Linear

    def __init__(self, space, key):
        self.linear = eqx.nn.Linear(5, 4, key=key)

    def __call__(self, obs):
        return self.linear(obs)


class Mine(canter.PPO):
    name: Literal["mine"] = "mine"


class Sorting(Encoder):
    def __call__(self, obs):
        return jnp.sort(obs)


class Fading(canter.Transform):
    """Its memory doesn't start as zeros."""

    def init_memory(self, observation_space):
        return np.full((), 3, np.float32)

    def remember(self, context, memory, obs):
        return memory / 2, obs + memory[..., None]


@pytest.fixture(autouse=True)
def _brief_check(monkeypatch):
    monkeypatch.setattr(verify, "STEPS", 30)


@pytest.fixture(scope="module")
def sampling(tmp_path_factory):
    return untrained(tmp_path_factory.mktemp("export") / "run", world("hybrid"), sample=True)


def run_file(path, **feed):
    session = open_session(Path(path).read_bytes())
    return dict(zip((x.name for x in session.get_outputs()), session.run(None, feed), strict=True))


def test_a_policy_that_samples_is_exported_as_one(sampling, command):  # noqa: F811
    done = command("export", sampling, "deep/policy.onnx")
    assert done.returncode == 0, done.stderr
    assert "noise: float32[batch, 5]" in done.stdout
    assert "This policy samples" in done.stdout

    rows, policy = 20_000, canter.load(sampling, seed=0)
    obs, mask = OBS.repeat(rows, 0), np.tile([True, False, True], (rows, 1))
    noise = np.random.default_rng(0).random((rows, 5), np.float32)
    noise[0], noise[1] = 0, 1
    found = run_file("deep/policy.onnx", obs=obs, mask=mask, noise=noise)
    choices, parameters = policy.act(obs, mask)
    assert set(found["action.0"]) == {0, 2}
    assert found["action.0"].mean() == pytest.approx(choices.mean(), abs=0.04)
    np.testing.assert_allclose(found["action.1"].mean(0), parameters.mean(0), atol=0.03)
    np.testing.assert_allclose(found["action.1"].std(0), parameters.std(0), atol=0.03)


def test_the_likeliest_action_can_be_asked_for(sampling, command):  # noqa: F811
    done = command("export", sampling, "policy.onnx", "--deterministic", "--json")
    assert json.loads(done.stdout)["files"] == [
        {
            "path": str(Path("policy.onnx").absolute()),
            "agents": ["agent"],
            "inputs": ["obs: float32[batch, 5]", "mask: bool[batch, 3]"],
            "outputs": ["action.0: int64[batch]", "action.1: float32[batch, 2]"],
            "deterministic": True,
            "decisions": 30,
            "ties": 0,
        }
    ]
    model = onnx.load("policy.onnx")
    assert [(x.domain, x.version) for x in model.opset_import] == [("", 13)]


@pytest.mark.parametrize(
    ("place", "algorithm"), [("masked", "rainbow"), ("hybrid", {"name": "td3", "noise_steps": 4})]
)
def test_exploration_draws_what_the_policy_draws(place, algorithm):
    (file,) = canter.export(untrained("run", world(place), algorithm, sample=True), "policy.onnx")
    assert (file.deterministic, file.decisions, file.ties) == (False, 30, 0)
    assert file.inputs[-1].startswith("noise: ")


def test_a_users_own_parts_are_exported_and_memory_starts_as_zeros():
    algorithm, parts = {"network": {"encoder": Encoder}}, [Encoder, Fading]
    run = untrained("run", world("continuous"), algorithm, transforms=[Fading()])
    (file,) = canter.export(run, "policy.onnx", parts=parts, env=World)
    assert file.inputs[1:] == ["memory.fading: float32[batch]", "memory.started: bool[batch]"]
    policy = canter.load(run, parts=parts)
    memory = {"memory.fading": np.float32([0]), "memory.started": np.array([False])}
    for left in (1.5, 0.75):
        found = run_file(file.path, obs=OBS, **memory)
        np.testing.assert_allclose(found["action"], policy.act(OBS), atol=1e-5, strict=True)
        memory = {name: found[f"next_{name}"] for name in memory}
        assert memory["memory.fading"] == left


def test_an_algorithm_and_an_encoder_that_the_spec_names_need_no_parts():
    run = untrained("run", world("plain"), Mine(network={"encoder": Encoder}))
    assert canter.export(run, "policy.onnx")[0].decisions == 30


@pytest.mark.parametrize(
    ("name", "env"), [("mixed", {"id": None, "kwargs": {}}), ("sets", {"replay_actions": False})]
)
def test_views_are_made_up_where_no_environment_may_be_stepped(name, env, monkeypatch):
    spec, seen, step = untrained("run", world(name)) / "spec.yaml", [], verify.Check.step
    spec.write_bytes(to_yaml(merge(read_spec(spec), {"env": env})))

    def watched(check, bits):
        seen.append(check._frame.view.mask.tobytes())
        return step(check, bits)

    monkeypatch.setattr(verify.Check, "step", watched)
    monkeypatch.setattr(World, "__init__", lambda *_, **__: pytest.fail("it was built"))
    (file,) = canter.export("run", "policy.onnx")
    assert (file.decisions, file.ties) == (30, 0)
    assert len(set(seen)) > 10


def test_several_groups_give_a_file_each():
    run = untrained("run", "mpe2.simple_adversary_v3:parallel_env")
    files = canter.export(run, "team.onnx")
    assert {file.path.name: (file.agents, file.decisions) for file in files} == {
        "team.adversary.onnx": (("adversary_0",), 30),
        "team.agent.onnx": (("agent_0", "agent_1"), 60),
    }
    assert sorted(Path().glob("*.onnx")) == [Path("team.adversary.onnx"), Path("team.agent.onnx")]


def test_an_unsupported_primitive_is_named_and_leaves_no_file():
    run = untrained("run", world("plain"), {"network": {"encoder": Sorting}})
    with pytest.raises(canter.InputError, match="primitive `sort`"):
        canter.export(run, "policy.onnx", parts=[Sorting])
    assert list(Path().iterdir()) == [Path("run")]


@pytest.mark.parametrize(
    ("table", "name", "wrong", "how"),
    [
        (operators._ARITHMETIC, "max", "Min", r"in action\.1: "),
        (
            operators.SHAPED,
            "argmax",
            lambda g, eqn, x: operators._reduce(g, eqn, g.op("Neg", x)),
            "in 30 of 30 decisions",
        ),
    ],
)
def test_a_file_that_differs_never_replaces_the_old(sampling, monkeypatch, table, name, wrong, how):
    Path("policy.onnx").write_text("old")
    monkeypatch.setitem(table, name, wrong)
    with pytest.raises(canter.ExportError, match=how):
        canter.export(sampling, "policy.onnx", deterministic=True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"policy.onnx": "old"}


def test_bad_input_is_refused_with_its_cause(sampling, monkeypatch):
    Path("taken.onnx").mkdir()
    for run, path, cause in [
        (sampling, sampling / "spec.yaml", "must end in .onnx"),
        (sampling, "taken.onnx", "it is a folder"),
        ("nowhere", "policy.onnx", "isn't a run's folder"),
    ]:
        with pytest.raises(canter.InputError, match=cause):
            canter.export(run, path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(canter.InputError, match=r"pip install .*\[onnx\]"):
        canter.export(sampling, "policy.onnx")

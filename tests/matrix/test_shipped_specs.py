"""Every spec in `specs/` trains for a few steps. The default tests only build their runs."""

import math

import gymnasium
import pytest

import canter
from canter.request import Request, spec_values
from tests.conftest import ROOT
from tests.probes import logged
from tests.recorded.episodes import play

pytestmark = pytest.mark.matrix


@pytest.mark.parametrize("file", sorted(ROOT.glob("specs/**/*.yaml")), ids=lambda file: file.stem)
def test_a_shipped_spec_takes_a_few_updates(file):
    if "minatar" in file.stem:
        pytest.importorskip("minatar")
    if "fetch" in file.stem:
        pytest.skip("Gymnasium-Robotics 1.4 can't build Fetch with MuJoCo 4.")
    spec = Request.of(spec_values(file), {}).spec
    rules = {"episodes": 1, "max_episode_steps": 20, "deterministic": True}
    brief = {"steps": 256, "seeds": None, "workers": 0, "evaluation": rules}
    if spec.dataset:
        env = gymnasium.make(spec.env.id)
        env.action_space.seed(0)
        brief["dataset"] = play(env, lambda _: env.action_space.sample(), 2)
    elif "warm_up_steps" in type(spec.algorithm).model_fields:
        brief["algorithm"] = {"warm_up_steps": 192}
    run = canter.train(file, progress=False, **brief)
    assert run.result.updates > 0
    assert logged(run, "learning_rate")[-1] > 0
    assert math.isfinite(run.result.evaluation.mean_return)

"""Every spec in `specs/` trains for a few steps. The default tests only build their runs."""

import json
import math

import gymnasium
import pytest

import canter
from canter.request import Request, spec_values
from tests.recorded.episodes import play
from tests.test_specs import shipped

pytestmark = pytest.mark.matrix


@shipped("**/*.yaml")
def test_a_shipped_spec_takes_a_few_updates(file):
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
    last = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    # With several agents, a group's name comes before each of its metrics.
    assert min(x for key, x in last.items() if key.endswith("learning_rate")) > 0
    assert math.isfinite(run.result.evaluation.mean_return)

"""Each example learns, and what it defines can be named in a spec."""

import re
import runpy
import statistics

import gymnasium
import pytest

import canter
from canter.envs.naming import load_name
from tests.conftest import ROOT
from tests.training import runs

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
STEPS = {"own_encoder": 8_000, "own_algorithm": 40_000, "own_loop": 20_000, "curriculum": 20_000}
SPECS = sorted(EXAMPLES.glob("*.yaml"))
PARTS = set(EXAMPLES.glob("*.py")) - {spec.with_suffix(".py") for spec in SPECS}


def scripted_return(env, rule, episodes=100):
    total = 0
    for seed in range(episodes):
        (obs, _), over = env.reset(seed=seed), False
        while not over:
            if isinstance(env, gymnasium.Env):
                obs, reward, _, over, _ = env.step(rule(obs))
            else:
                obs, rewards, *_ = env.step({agent: rule(own) for agent, own in obs.items()})
                reward, over = statistics.fmean(rewards.values()), not env.agents
            total += reward
    return total / episodes


@pytest.mark.parametrize("spec", SPECS, ids=lambda path: path.stem)
def test_a_problem_is_sound_and_a_short_run_gets_over_halfway_to_its_rule(spec):
    found = canter.check(spec)
    assert (found.problems, found.notes) == ([], [])
    run = canter.train(spec, steps=30_000, workers=0, evaluation={"episodes": 32}, progress=False)
    rule = load_name(f"{spec.with_suffix('.py')}:scripted")
    scripted = scripted_return(load_name(run.spec.env.id)(), rule)
    stated = float(re.search(r"about (-?\d+)", rule.__doc__)[1])
    assert scripted == pytest.approx(stated, rel=0.1)
    gained = run.result.evaluation.mean_return - found.mean_return
    assert gained > (scripted - found.mean_return) / 2


@pytest.mark.parametrize("path", sorted(PARTS), ids=lambda path: path.stem)
def test_an_example_is_short_and_beats_a_random_policys_22(path):
    assert len(path.read_text().splitlines()) < 60
    assert runpy.run_path(str(path))["main"](STEPS[path.stem]) > 80


def test_a_spec_names_your_own_parts_and_only_load_needs_them_passed():
    algorithm = {
        "name": f"{EXAMPLES}/own_algorithm.py:AWR",
        "network": {"encoder": f"{EXAMPLES}/own_encoder.py:Fourier"},
    }
    run = runs.train(runs.small("CartPole-v1", algorithm=algorithm))
    assert runs.resume(steps=160).result.env_steps == 160
    assert len(canter.evaluate(run, episodes=2).returns) == 2
    own, encoder = run.spec.parts()
    with pytest.raises(canter.InputError, match=r"AWR.*`parts`"):
        canter.load(run)
    with pytest.raises(canter.InputError, match=r"parts=\[Fourier\]"):
        canter.load(run, parts=[own])
    assert canter.load(run, parts=[own, encoder]).act([0.0] * 4) in (0, 1)

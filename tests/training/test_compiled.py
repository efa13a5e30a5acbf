"""Training on a user's own task, inside the compiled loop."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import canter
from canter.seeds import spawn
from canter.training.compiled import CompiledCollector
from canter.training.setup import set_up
from canter.training.spec import Spec
from tests.probes import TINY, Spy, logged, spy_on, targets, train


class Steps(canter.Task):
    """Counts to `length` and is truncated. Action `t % 3` is illegal at step t, and costs 1,000."""

    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, length=3, options=3):
        self.length, self.options = length, options
        self.observation_space = spaces.Dict(
            t=spaces.Box(0, np.inf, ()),
            noise=spaces.Box(0, 1, (1,)),
            action_mask=spaces.MultiBinary(options),
        )

    def observe(self, t, key):
        legal = (jnp.arange(self.options) != t % 3) & (t != self.length)
        return {"t": jnp.float32(t), "noise": jax.random.uniform(key, (1,)), "action_mask": legal}

    def reset(self, key):
        return jnp.int32(0), self.observe(jnp.int32(0), key)

    def step(self, t, action, key):
        reward, t = jnp.where(action + 1 == t % 3, -1000.0, 1.0), t + 1
        over = t == self.length
        info = {"collision": t == 1, "height": 10.0 * t, "is_success": over}
        return t, canter.Outcome(self.observe(t, key), reward, False, over, info)


@pytest.fixture(scope="module")
def spied(tmp_path_factory):
    return spy_on(Steps, tmp_path_factory.mktemp("run"), num_envs=4, steps=128)


def test_episodes_go_on_across_collections_with_their_true_final_observations(spied):
    rows = jax.tree.map(lambda *parts: np.concatenate(parts)[:, :, 0], *spied[1])
    steps = np.arange(32)[:, None].repeat(4, 1) % 3
    np.testing.assert_equal((rows.view.obs["t"], rows.next_view.obs["t"]), (steps, steps + 1))
    np.testing.assert_equal((rows.first, rows.truncated), (steps == 0, steps == 2))
    assert not rows.terminated.any()


def test_truncation_bootstraps_from_the_final_observation(spied):
    rows = targets(spied[1][0], lambda obs: 10 * obs["t"], gamma=0.9, gae_lambda=1)
    assert_allclose(rows.target[:3, 0, 0], [1 + 0.9 * 26.2, 1 + 0.9 * 28, 28], rtol=1e-6)


def test_every_copy_and_step_has_its_own_randomness(spied):
    noise = np.concatenate([rollout.view.obs["noise"] for rollout in spied[1]])
    assert np.unique(noise).size == noise.size


def test_only_legal_actions_are_taken(spied):
    run, rollouts = spied
    assert all((rollout.reward == 1).all() for rollout in rollouts)
    assert np.unique(rollouts[0].action.choices).tolist() == [0, 1, 2]
    assert run.result.evaluation.returns == [3] * 4
    obs = {"t": 0, "noise": [0.5], "action_mask": [1, 0, 0]}
    assert canter.load(run, parts=[Spy]).act(obs) == -1


def test_numbers_in_info_are_summed_and_the_last_is_kept(spied):
    run, found = spied[0], spied[0].result.evaluation
    expected = {"collision": 1, "collision.last": 0, "height": 60, "height.last": 30}
    assert {key: found.info[key] for key in expected} == expected
    assert {key: logged(run, f"info/{key}")[-1] for key in expected} == expected
    assert (found.success_rate, found.identical_episodes) == (1, False)


def test_an_episode_that_never_ends_is_cut_off_at_a_stated_cap(spied):
    policy = canter.load(spied[0], parts=[Spy])
    found = canter.evaluate(policy, Steps(-1), 130, max_episode_steps=40, deterministic=False)
    assert (found.returns, found.lengths, found.capped_episodes) == ([40] * 130, [40] * 130, 130)
    assert "cut off at the cap of 40 steps" in found.notes[0]


class Broken(Steps):
    """At its second step, copy 2 breaks `field`."""

    def __init__(self, field):
        super().__init__()
        self.field = field

    def step(self, t, action, key):
        t, outcome = super().step(t, action, key)
        # Nothing tells a task which copy it is, so the fault is put in as the copies are batched.
        spoil = jax.custom_batching.custom_vmap(lambda t: t < 0)
        spoil.def_vmap(lambda n, _, t: ((jnp.arange(n) == 2) & (t == 2), True))
        values = outcome.obs | {"reward": outcome.reward}
        bad = False if self.field == "action_mask" else jnp.nan
        values[self.field] = jnp.where(spoil(t), bad, values[self.field])
        return t, outcome._replace(reward=values.pop("reward"), obs=values)


@pytest.mark.parametrize(
    ("field", "fault"),
    [("noise", r"obs\.noise is NaN"), ("action_mask", "no legal action")],
)
def test_a_fault_in_training_names_its_copy_and_field(field, fault):
    with pytest.raises(canter.EnvError, match=f"Copy 2 .*{fault}"):
        train(Broken(field), "run", num_envs=4)


def test_a_fault_in_evaluation_names_its_copy_and_field(spied):
    with pytest.raises(canter.EnvError, match=r"Copy 2 .*reward is NaN"):
        canter.evaluate(canter.load(spied[0], parts=[Spy]), Broken("reward"), 4)


def test_a_mask_of_the_wrong_size_is_refused():
    with pytest.raises(canter.InputError, match=r"mask of shape \(4,\).*flat mask of 3"):
        train(Steps(options=4), "run", num_envs=4)


def program(seed=0, **settings):
    """Return what a run compiles to make its first weights, and to collect and learn."""
    spec = {"env": {"id": "canter/CartPole-v1", "num_envs": 2}, "algorithm": TINY | settings}
    with contextlib.ExitStack() as stack:
        setup = set_up(stack, Spec.parse(spec | {"seed": seed}))
    team, collector, bits = setup.team, setup.collector, np.zeros(2, np.uint32)
    assert isinstance(collector, CompiledCollector)
    inputs = team.numbers, team.init(spawn(seed)), {}, collector._carry, 0.0, bits
    lowered = jax.jit(team._init).lower(team.numbers, bits), collector.update.lower(*inputs)
    return hash(tuple(one.as_text() for one in lowered))


def test_runs_that_differ_only_in_floats_or_seed_are_one_program():
    halved = {name: (value or 1) / 2 for name, value in canter.PPO(**TINY).numbers().items()}
    gamma, usual = halved.pop("gamma"), program()
    assert program(seed=1, **halved) == usual
    assert program(epochs=2) != usual
    assert program(gamma=gamma) == usual

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

from canter.algorithms.algorithm import Plan
from canter.algorithms.losses import clipped_surrogate, standardize
from canter.algorithms.on_policy import Rows
from canter.algorithms.optimizer import Optimizer
from canter.algorithms.ppo import PPO
from canter.errors import InputError
from canter.spaces.actions import Action
from canter.spaces.group import Group
from canter.spaces.transition import View
from canter.training.agent import Agent

KEY = jax.random.key(0)
OBSERVATIONS = spaces.Box(-1, 1, (2,))
CHOICE, ONE, TWO, THREE = spaces.Discrete(2), *(spaces.Box(-1, 1, (n,)) for n in (1, 2, 3))
BOXES = spaces.Tuple([TWO, ONE])
OWN, SHARED = ((1, 1, 0), (0, 0, 1)), ((0, 1, 1), (0, 0, 0))


def build(actions, attribute=None, **settings):
    """Return PPO with linear networks, and its first state."""
    ppo = PPO(network={"hidden": []}, **settings)
    agent = Agent(Group(OBSERVATIONS, actions, parameter_mask=attribute), ppo, ())
    ppo = ppo.resolve(agent.spaces, False, 1)
    return ppo, jax.jit(lambda: ppo.init(agent.spaces, Optimizer(), KEY))()


def rows_of(choices, parameters=0, log_prob=-1.0, advantage=(1, -1), target=(1, 3), acted=(1, 1)):
    action = Action(np.int32(choices)[:, None], np.float32([[0.3], [-0.7]]).repeat(parameters, 1))
    log_prob, *targets = (np.float32(np.broadcast_to(x, 2)) for x in (log_prob, advantage, target))
    view = View(np.eye(2, dtype=np.float32))
    return Rows(view, np.zeros(2, bool), None, action, log_prob, np.bool_(acted), *targets)


def test_the_loss_has_its_hand_worked_value():
    ppo, state = build(CHOICE, value_weight=0.5, entropy_weight=0.1, clip=0.3)
    uniform = jax.tree.map(np.zeros_like, state.policy)
    # The ratios are 2 and 1.25, and the advantages standardise to 1 and -1.
    rows = rows_of([0, 1], log_prob=np.log([0.25, 0.4]), advantage=[7, 3])
    loss, metrics = jax.jit(ppo.loss)(uniform, rows, 0.0)
    assert jax.tree.map(float, metrics) == pytest.approx(
        {
            "policy_loss": (-1.3 + 1.25) / 2,
            "value_loss": (1 + 9) / 2,
            "entropy": math.log(2),
            "kl": (1 + 0.25 - math.log(2.5)) / 2,
            "clipped_fraction": 0.5,
            "explained_variance": 1 - 5,
        },
        abs=1e-6,
    )
    assert_allclose(loss, -0.025 + 0.5 * 5 - 0.1 * math.log(2), rtol=1e-6)


@pytest.mark.parametrize(("limit", "penalty"), [(1, 0.5 * 2**2), (np.inf, 0)])
def test_a_mean_beyond_the_actions_bounds_is_drawn_back(limit, penalty):
    ppo, state = build(spaces.Box(-limit, limit, (2,)), bounds_weight=0.5)
    policy = jax.tree.map(np.zeros_like, state.policy)
    policy = eqx.tree_at(lambda x: x.actor.layers[0].bias, policy, np.float32([-3, 0.9]))
    rows = rows_of([0, 0], parameters=2)
    rows = rows._replace(action=rows.action._replace(choices=np.zeros((2, 0), np.int32)))
    both = (jax.jit(x.loss)(policy, rows, 0.0)[0] for x in (ppo, ppo.replace(bounds_weight=0.0)))
    assert_allclose(np.subtract(*both), penalty, atol=1e-5)


def test_clipping_limits_gains_and_never_losses():
    ratio, advantage = jnp.array([2, 2, 0.5, 0.5]), jnp.array([1, -1, 1, -1])
    assert clipped_surrogate(ratio, advantage, 0.25).tolist() == [-1.25, 2, -0.5, 0.75]


def test_standardising_reads_only_the_rows_that_count():
    x = jnp.array([1.0, 3.0, 1e6])
    assert standardize(x, jnp.array([True, True, False]))[:2].tolist() == [-1, 1]
    assert standardize(x, jnp.array([False, True, False]))[1] == 3


@pytest.mark.parametrize(
    ("actions", "attribute", "setting", "used"),
    [
        (spaces.Tuple([CHOICE, BOXES]), None, None, OWN),
        (spaces.Dict(kind=CHOICE, amounts=BOXES), None, None, OWN),
        (spaces.Tuple([CHOICE, THREE]), None, SHARED, SHARED),
        (spaces.Dict(kind=CHOICE, amounts=THREE), SHARED, None, SHARED),
        (spaces.Tuple([CHOICE, THREE]), OWN, SHARED, SHARED),
        (spaces.Tuple([CHOICE, THREE]), None, None, ((1, 1, 1), (1, 1, 1))),
    ],
    ids=["inferred", "inferred in a Dict", "spec", "attribute", "spec over attribute", "all ones"],
)
def test_only_the_parameters_that_a_choice_uses_get_a_gradient(actions, attribute, setting, used):
    ppo, state = build(actions, attribute, parameter_mask=setting, entropy_weight=0.1, clip=1e3)
    gradient = jax.jit(jax.grad(lambda policy, rows: ppo.loss(policy, rows, 0.0)[0]))
    for choice in (0, 1):
        found = gradient(state.policy, rows_of([choice, choice], parameters=3))
        layer = found.actor.layers[-1]
        for array in (layer.weight, layer.bias, found.log_std):
            assert (np.asarray(array)[..., -3:] != 0).tolist() in (
                list(used[choice]),
                [list(used[choice])] * 2,
            )


@pytest.mark.parametrize("acted", [(1, 0), (0, 0)])
def test_a_minibatch_with_one_live_row_or_none_leaves_finite_weights(acted):
    ppo, state = build(spaces.Tuple([CHOICE, ONE]))
    rows = rows_of([0, 1], parameters=1, acted=acted)
    after, metrics = jax.jit(lambda rows: ppo.learn(state, rows, Optimizer(), 0.0, KEY))(rows)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((after, metrics)))
    assert bool(eqx.tree_equal(after.policy, state.policy)) == (acted == (0, 0))


def test_the_step_size_follows_its_schedule():
    ppo, state = build(CHOICE, learning_rate=0.1, final_learning_rate_fraction=0.2)
    learn = jax.jit(lambda progress: ppo.learn(state, rows_of([0, 1]), Optimizer(), progress, KEY))
    for progress, rate in [(0.0, 0.1), (0.5, 0.06), (1.0, 0.02)]:
        after, metrics = learn(progress)
        assert_allclose(metrics["learning_rate"], rate, rtol=1e-6)
        # Adam's first step moves a weight by the step size, whatever its gradient.
        assert_allclose(after.policy.critic.layers[0].bias, rate, rtol=1e-3)


@pytest.mark.parametrize(("max_norm", "kept"), [(1.0, [0.6, 0.8]), (10.0, [3, 4])])
def test_only_a_long_gradient_is_shortened(max_norm, kept):
    optimizer, weights = Optimizer(), np.zeros(2, np.float32)
    step = jax.jit(optimizer.step)
    _, moments, norm = step(weights, np.float32([3, 4]), optimizer.init(weights), 0.1, max_norm)
    assert norm == 5
    assert_allclose(moments.mean, 0.1 * np.array(kept), rtol=1e-6)


def test_left_over_rows_make_no_minibatch_of_their_own():
    assert [Plan(1, 64, 1).minibatches(rows) for rows in (1, 64, 65, 128, 129)] == [1, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("actions", "mask", "message"),
    [
        (spaces.Tuple([CHOICE, THREE]), [[1, 0], [0, 1]], "2 rows, one for each choice, of 3"),
        (spaces.Tuple([CHOICE, ONE]), [[1], [2]], "zeros and ones"),
        (CHOICE, [[1], [1]], "needs a hybrid action"),
    ],
)
def test_a_parameter_mask_that_does_not_fit_is_refused(actions, mask, message):
    with pytest.raises(InputError, match=message):
        build(actions, parameter_mask=mask)

"""The targets and gradients of the algorithms that learn action values, worked by hand."""

import equinox as eqx
import jax
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

from canter.algorithms.algorithm import ERRORS
from canter.algorithms.exploration import correlated_noise
from canter.algorithms.names import parse_algorithm
from canter.algorithms.optimizer import Optimizer
from canter.algorithms.value_heads import Categorical, Quantiles
from canter.errors import InputError
from canter.spaces.actions import Action
from canter.spaces.group import SOLO, Group
from canter.spaces.transition import Replayed, View
from canter.training.agent import Agent
from canter.training.fitting import fit
from canter.transforms.names import parse_transform

KEY = jax.random.key(0)
OBSERVATIONS, PARAMETERS = spaces.Box(-1, 1, (2,)), spaces.Box(-1, 1, (2,))
HYBRID, MOVING = spaces.Tuple([spaces.Discrete(3), PARAMETERS]), [[1, 0], [0, 1], [0, 0]]


def build(name, actions, **settings):
    group = Group(OBSERVATIONS, actions)
    algorithm = fit(
        parse_algorithm({"name": name, "network": {"hidden": [8]}} | settings), {SOLO: group}
    )
    own = Agent(group, algorithm, ()).spaces
    return algorithm, jax.jit(lambda: algorithm.init(own, Optimizer(), KEY))()


def rows_of(choices=1, parameters=0, mask=None):
    obs, flags = np.float32([[0.5, -0.5], [0.1, 0.9]]), np.ones(2, bool)
    action = Action(np.zeros((2, choices), np.int32), np.full((2, parameters), 0.3, np.float32))
    outcome = np.zeros(2, np.float32), np.full(2, 0.9, np.float32), View(obs[::-1], mask)
    return Replayed(View(obs), action, *outcome, flags, np.ones(2), flags, None, np.zeros(2, int))


def constant(network, values):
    blank = jax.tree.map(np.zeros_like, network)
    return eqx.tree_at(lambda x: x.head.layers[-1].bias, blank, np.float32(values))


@pytest.mark.parametrize(
    ("double", "mask", "target"),
    [(False, None, 90), (False, [0, 1], 0.9), (True, None, 0.9), (True, [1, 0], 90)],
)
def test_a_target_takes_the_best_legal_action_by_the_right_network(double, mask, target):
    dqn, state = build("dqn", spaces.Discrete(2), double=double, dueling=False)
    networks = (constant(state.policy.network, values) for values in ([0, 5], [100, 1]))
    _, metrics = dqn.loss(*networks, rows_of(mask=mask and np.bool_([mask] * 2)), KEY)
    assert_allclose(metrics[ERRORS], target, rtol=1e-6)


def test_dueling_adds_centred_advantages_and_several_choices_are_averaged():
    dqn, state = build("dqn", spaces.MultiDiscrete([2, 3]))
    policy = state.policy._replace(network=constant(state.policy.network, [10, 1, -1, -3, 0, 3]))
    view = View(np.zeros(2, np.float32), np.bool_([1, 1, 1, 1, 0]))
    assert dqn.act(policy, view, None, KEY, False).action.choices.tolist() == [0, 1]
    assert dqn.value(policy, view, None) == (11 + 10) / 2


def test_exploration_is_a_softmax_or_the_best_action_mixed_with_legal_random_ones():
    view = View(np.zeros(2, np.float32), np.bool_([1, 0, 1]))
    for temperature, expected in ((None, [0.1, 0, 0.9]), (2.0, [0.3, 0, 0.7])):
        dqn, state = build(
            "dqn", spaces.Discrete(3), dueling=False, boltzmann_temperature=temperature
        )
        network = constant(state.policy.network, [0, 9, 2 * np.log(3)])
        policy = state.policy._replace(network=network, epsilon=0.2)
        assert_allclose(dqn.probabilities(policy, view, None), expected, atol=1e-6)


def test_a_categorical_projection_keeps_the_mean_and_clips_at_its_limits():
    head = Categorical(3, 2.0)
    returns, probabilities = np.float32([[0.5, -1, 0], [9, 9, -9]]), np.float32([0.5, 0.25, 0.25])
    expected = [[0.125, 0.75, 0.125], [0.25, 0, 0.75]]
    assert_allclose(head.project(returns, probabilities), expected, atol=1e-6)


def test_the_quantile_loss_weighs_each_side_by_its_level():
    # The target is 1 + 0.5 * 4. The quantiles 1/4 and 3/4 are 3 too low and 0.5 too high.
    loss = Quantiles(2).loss(np.float32([0, 3.5]), np.float32(1), np.float32(0.5), np.float32([4]))
    assert loss == (0.25 * 2.5 + 0.25 * 0.125) / 2


def test_tqc_drops_the_highest_quantiles_of_all_the_critics():
    tqc = parse_algorithm({"name": "tqc", "quantiles": 3, "dropped_quantiles": 1})
    assert tqc.pessimistic(np.float32([9, 1, 8, 2, 3, 4])).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("name", "reached"), [("mpdqn", MOVING), ("pdqn", [[1, 1]] * 3)])
def test_with_multi_pass_a_choices_value_has_no_gradient_for_parameters_it_does_not_own(
    name, reached
):
    critics = build(name, HYBRID, parameter_mask=MOVING)[1].policy.network.critics
    features, parameters = np.float32([0.5, -0.5]), np.float32([0.3, -0.6])
    jacobian = jax.jit(jax.jacobian(lambda parameters: critics(features, parameters)[0, 0]))
    assert (jacobian(parameters) != 0).astype(int).tolist() == reached
    for choice in range(3):
        alone = critics.run(features, parameters, choices=np.int32([choice]))[0]
        assert_allclose(alone[..., choice], critics(features, parameters)[..., choice], atol=1e-7)


def test_with_dropout_and_batch_norm_actions_repeat_and_a_target_copy_has_the_statistics():
    crossq, state = build("crossq", PARAMETERS, critic_dropout=0.5)
    learn = jax.jit(lambda state: crossq.learn(state, rows_of(0, 2), Optimizer(), 0.0, KEY)[0])
    policy, view = learn(state).policy, rows_of().view
    act = jax.jit(lambda key: crossq.act(policy, view, None, key, False).action.parameters)
    np.testing.assert_equal(*(np.asarray(act(key)) for key in jax.random.split(KEY)))
    before, after = state.policy.network.critics, policy.network.critics
    assert_allclose(after.members[0].norms[0].mean[:2], [0.003, 0.002], rtol=1e-4)
    assert eqx.tree_equal(crossq.follow(before, after, 1), after)


def test_a_row_that_does_not_count_has_no_part_in_batch_norm():
    crossq, state = build("crossq", HYBRID, parameter_mask=MOVING)
    rows = rows_of(1, 2)._replace(counts=np.bool_([True, False]))
    wild = rows._replace(view=View(np.float32([[0.5, -0.5], [-10, 10]])))
    loss = jax.jit(lambda rows: crossq.critic_loss(state.policy.network, state, rows, KEY))
    (one, (networks, *_)), (other, _) = loss(wild), loss(rows)
    assert one == other
    # A hundredth of the mean of the first row's view and its next.
    assert_allclose(networks.critics.members[0].norms[0].mean[:2], [0.003, 0.002], rtol=1e-4)


def test_defaults_give_what_is_beside_an_image_a_layer_and_size_replay_by_raw_bytes():
    image, dqn, actions = (
        spaces.Box(0, 255, (200, 200, 2), np.uint8),
        parse_algorithm("dqn"),
        spaces.Discrete(2),
    )
    alone = fit(dqn, {SOLO: Group(image, actions)}, [parse_transform({"name": "frame_stack"})])
    assert (alone.network.hidden, alone.replay_size) == ((), 10_000)
    together = {"camera": Group(image, actions), "arm": Group(OBSERVATIONS, actions)}
    for groups in (together, {SOLO: Group(spaces.Tuple([image, actions]), actions)}):
        assert fit(dqn, groups).network.hidden == (256,)


def test_a_target_moves_by_tau_only_when_it_is_due():
    dqn = parse_algorithm({"name": "dqn", "tau": 0.25, "target_every_updates": 3})
    assert [dqn.follow(0.0, 8.0, updates) for updates in range(1, 7)] == [0, 0, 2, 0, 0, 2]


def test_correlated_noise_keeps_a_unit_spread():
    first = correlated_noise(np.zeros(20_000, np.float32), 10, KEY)
    second = correlated_noise(first, 10, jax.random.key(1))
    assert_allclose(np.cov(first, second), [[1, 0.9], [0.9, 1]], atol=0.03)


@pytest.mark.parametrize(
    ("name", "actions", "message"),
    [
        ("dqn", PARAMETERS, r"dqn needs discrete actions.*can train it: ppo, a2c, reinforce, sac"),
        ("pdqn", spaces.Discrete(2), r"pdqn needs a hybrid action.*can train it: .*dqn, sac"),
        ("sac", spaces.Box(0, np.inf, (1,)), r"sac needs bounds.*can train it: ppo"),
    ],
)
def test_spaces_that_an_algorithm_cannot_take_are_refused_with_those_that_can(
    name, actions, message
):
    with pytest.raises(InputError, match=message):
        build(name, actions)


def test_a_shift_of_all_features_which_batch_norm_undoes_has_no_gradient():
    crossq, state = build("crossq", PARAMETERS)
    networks = state.policy.network

    def loss(shift):
        torso = eqx.tree_at(lambda x: x.encoder, networks.torso, lambda obs, *_: obs + shift)
        return crossq.critic_loss(networks._replace(torso=torso), state, rows_of(0, 2), KEY)[0]

    assert_allclose(jax.jit(jax.grad(loss))(np.zeros(2, np.float32)), 0, atol=1e-7)

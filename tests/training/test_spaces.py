"""Training on every kind of observation, action, reward and mask."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.spaces.trees import tree_leaves
from tests.envs.samples import Counter, Scripted
from tests.probes import LEARN, Bandit, Spy, logged, same_weights, spy_on, train

ARRAYS = {
    "scalar": spaces.Box(990, 1010, ()),
    "half": spaces.Box(-6e4, 6e4, (2,), np.float16),
    "double": spaces.Box(0, 1e-6, (2,), np.float64),
    "flags": spaces.Box(0, 1, (2,), bool),
    "whole": spaces.Box(-5, 5, (2,), np.int64),
    "bytes": spaces.Box(0, 255, (2,), np.uint8),
    "constant": spaces.Box(-7, 7, (1,)),
    "image": spaces.Box(0, 255, (210, 160, 3), np.uint8),
    "action_mask": spaces.Box(0, 1, (2,)),
    "nest": spaces.Tuple(
        [
            spaces.Discrete(3, start=-1),
            spaces.Dict(many=spaces.MultiDiscrete([2, 3]), bits=spaces.MultiBinary([2, 2])),
        ]
    ),
}


class Everything(Bandit):
    observation_space = spaces.Dict(ARRAYS | {"mission": spaces.Text(5)})

    def deal(self):
        return self.observation_space.sample() | {"constant": [7], "action_mask": [0, 1]}


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    settings = {"normalize_observations": True, "drop_observations": ["mission"], "num_envs": 2}
    run, rollouts = spy_on(Everything, tmp_path_factory.mktemp("run"), steps=64, **settings)
    return canter.load(run, "last", parts=[Spy]), rollouts[0].view.obs


def test_every_kind_of_observation_trains_with_finite_weights(everything):
    policy, _ = everything
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(policy.weights))
    assert policy.act(Everything().deal()) == 1


@pytest.mark.parametrize("key", ["scalar", "half", "double", "whole", "bytes"])
def test_quantities_are_standardised_whatever_their_type(everything, key):
    seen = everything[1][key].reshape(32, -1)
    np.testing.assert_allclose(seen.mean(0), 0, atol=1e-4)
    np.testing.assert_allclose(seen.std(0), 1, atol=1e-4)


def test_masks_categories_and_pixels_are_not_normalised(everything):
    seen = everything[1]
    assert (seen["action_mask"] == [0, 1]).all()
    assert [np.unique(x).tolist() for x in tree_leaves(seen["nest"])] == [
        [-1, 0, 1],
        [0, 1],
        [0, 1, 2],
    ]
    assert seen["image"].dtype == np.uint8
    assert not seen["constant"].any()


@pytest.mark.parametrize("part", [spaces.Text(5), spaces.Graph(spaces.Discrete(2), None)])
def test_a_part_with_no_fixed_shape_is_refused_with_the_line_that_drops_it(part):
    space = spaces.Dict(place=spaces.Discrete(2), extra=part)
    with pytest.raises(canter.InputError, match=r"obs\.extra .*drop_observations: \[extra\]"):
        train(lambda: Scripted(space, space.sample()), "run")


def test_a_fraction_in_a_byte_is_an_error_that_names_the_field():
    space = spaces.Dict(pixel=spaces.Box(0, 255, (1,), np.uint8))
    with pytest.raises(canter.EnvError, match=r"obs\.pixel holds 0\.5"):
        train(lambda: Scripted(space, {"pixel": [0.5]}), "run")


class Wide(Bandit):
    """Whole numbers that differ only above their 32nd bit."""

    observation_space = spaces.Box(0, 2**40, (1,), np.int64)

    def deal(self):
        return self.np_random.integers(2, size=1) * 2**32


def test_a_whole_number_beyond_32_bits_does_not_wrap_round():
    run, rollouts = spy_on(Wide, "run", num_envs=2)
    assert np.unique(rollouts[0].view.obs).tolist() == [0, 2**32]
    policy = canter.load(run, parts=[Spy])
    assert policy.value([0]) != policy.value([2**32])


class Panel(Bandit):
    """Each control has a paying position for each cue. An action outside the space is an error."""

    observation_space = spaces.Discrete(3, start=-1)
    action_space = spaces.Dict(
        step=spaces.Discrete(3, start=-1),
        switches=spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[5, 0]), spaces.MultiBinary(2)]),
        dials=spaces.Dict(
            free=spaces.Box(-np.inf, np.inf, (1,)),
            positive=spaces.Box(0, np.inf, (1,)),
            whole=spaces.Box(-10, 10, (1,), int),
        ),
    )

    @staticmethod
    def best(cue):
        dials = {"free": [2.0 * cue], "positive": [1.5 + cue], "whole": [10 if cue > 0 else -10]}
        return {"step": -cue, "switches": ([5 + cue % 2, 1 + cue], [cue > 0, 1]), "dials": dials}

    def deal(self):
        return int(self.np_random.integers(-1, 2))

    def pay(self, action):
        assert self.action_space.contains(action)
        errors = np.abs(flat(action) - flat(self.best(self.obs)))
        return -errors @ [1, 1, 0.2, 1, 1, 1, 1, 1]


def flat(action):
    return np.hstack(list(tree_leaves(action)))


def test_each_part_of_a_nested_action_learns_its_paying_value():
    policy = canter.load(train(Panel, "run", LEARN, num_envs=8, steps=10_000), "last")
    for cue in (-1, 0, 1):
        action = policy.act(cue)
        assert Panel.action_space.contains(action)
        assert type(action["step"]) is int
        np.testing.assert_allclose(flat(action), flat(Panel.best(cue)), atol=0.25)


CHOICE, DIAL = spaces.Discrete(2), spaces.Box(0, 10, (1,))
DIALS = spaces.Box(0, 10, (2,))


class Dials(Bandit):
    """The cue names the paying choice, whose own dial should be at 2 or at 8."""

    def __init__(self, space, parameter_mask=None):
        self.action_space, self.parameter_mask = space, parameter_mask

    def deal(self):
        return int(self.np_random.integers(2))

    def pay(self, action):
        assert self.action_space.contains(action)
        choice, *dials = flat(action)
        return (choice == self.obs) - abs(dials[int(choice)] - 2 - 6 * choice) / 10


@pytest.mark.parametrize(
    ("space", "attribute", "setting"),
    [
        (spaces.Tuple([CHOICE, spaces.Tuple([DIAL, DIAL])]), None, None),
        (spaces.Tuple([CHOICE, DIALS]), np.eye(2), None),
        (spaces.Dict(choice=CHOICE, dials=DIALS), None, [[1, 0], [0, 1]]),
    ],
    ids=["inferred", "attribute", "spec"],
)
def test_each_form_of_hybrid_action_is_learnt_and_its_mask_recorded(space, attribute, setting):
    ppo = LEARN | {"parameter_mask": setting}
    run = train(lambda: Dials(space, attribute), "run", ppo, num_envs=8, steps=5_000)
    assert run.spec.algorithm.parameter_mask == ((1, 0), (0, 1))
    policy = canter.load(run, "last")
    for cue in (0, 1):
        choice, *dials = flat(policy.act(cue))
        assert (choice, dials[cue]) == (cue, pytest.approx(2 + 6 * cue, abs=0.5))


class Tensor:
    def __init__(self, value):
        self.item = lambda: value


class ArrayLike:
    def __init__(self, value):
        self.value = value

    def __array__(self, dtype=None, copy=None):
        return np.array(self.value, dtype)


class Dressed(Counter):
    """Gives its reward as `kind`, and if `shuffled` its keys in a changing order."""

    def __init__(self, kind=float, shuffled=False):
        super().__init__()
        self.observation_space = spaces.Dict(a=spaces.Box(0, 9, ()), b=spaces.Box(-9, 0, ()))
        self.kind, self.shuffled = kind, shuffled

    def step(self, action):
        obs, _, terminated, truncated, _ = super().step(action)
        reward = self.kind(action + 0.5)
        return obs, reward, terminated, truncated, {"is_success": np.True_, "paid": np.float32(1)}

    def observe(self):
        items = [("a", self.t), ("b", -self.t)]
        return dict(items[::-1] if self.shuffled and self.t % 2 else items)


def test_neither_a_rewards_type_nor_the_order_of_keys_changes_what_is_learnt():
    kinds = [np.float32, np.float64, lambda x: np.array([x]), Tensor, ArrayLike]
    dressed = train([functools.partial(Dressed, kind, True) for kind in kinds], "a", steps=160)
    plain = train([Dressed] * 5, "b", steps=160)
    assert logged(dressed, "value_loss") == logged(plain, "value_loss") != []
    assert same_weights(canter.load(dressed, "last"), canter.load(plain, "last"))
    assert dressed.result.evaluation == plain.result.evaluation
    values = jax.tree.leaves(dataclasses.asdict(dressed.result))
    assert {type(value) for value in values} == {int, float, bool, str}


class Strict(Counter):
    """Raises on an illegal move. Nothing is legal once it has ended, nor at step `stuck`."""

    def __init__(self, form, stuck=None):
        super().__init__(length=4, truncate=True)
        self.action_space, self.form, self.stuck = spaces.MultiDiscrete([2, 3]), form, stuck

    def legal(self):
        going = self.t not in (self.length, self.stuck)
        return (np.arange(2) == self.t % 2) & going, (np.arange(3) != self.t % 3) & going

    def action_masks(self):
        return self.form(self.legal())

    def step(self, action):
        assert all(legal[x] for legal, x in zip(self.legal(), action, strict=True))
        return super().step(action)


MASKED = [functools.partial(Strict, form) for form in (np.concatenate, tuple)]


def test_an_environment_that_raises_on_illegal_moves_survives_training_and_evaluation():
    run = train(MASKED, "run", steps=128)
    assert run.result.evaluation.returns == [4] * 4
    assert canter.evaluate(run, MASKED, 20, workers=0, deterministic=False).returns == [4] * 20
    # Only two options of the second choice are ever left to choose from.
    assert logged(run, "entropy")[0] == pytest.approx(np.log(2), abs=1e-3)
    policy = canter.load(run)
    for mask in ([0, 1, 0, 0, 1], ([0, 1], [0, 0, 1])):
        assert policy.act([0], mask=mask).tolist() == [1, 2]
    with pytest.raises(canter.InputError, match="Pass `mask`"):
        policy.act([0])


def test_no_legal_action_is_an_error_while_the_episode_goes_on():
    with pytest.raises(canter.EnvError, match=r"(?i)copy 1.*no legal"):
        train([MASKED[0], functools.partial(Strict, tuple, stuck=2)], "run")


def test_a_padded_table_of_masks_is_refused_rather_than_misread():
    with pytest.raises(canter.InputError, match=r"shape \(2, 3\).*flat mask of 5"):
        train(lambda: Strict(lambda _: np.ones((2, 3), bool)), "run")

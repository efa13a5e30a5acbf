import functools
import subprocess
import sys

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from canter.batch import EnvBatch, make_envs
from canter.errors import InputError
from canter.spaces.trees import tree_map
from canter.transforms.names import TRANSFORMS, parse_transform

# Workers then get this file's classes without importing pytest and Hypothesis.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Counter(gymnasium.Env):
    """Observes 100 times its episode plus its step, in one array that it reuses."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, limit=3):
        self.limit, self.episode, self.obs = limit, -1, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.episode, self.t = self.episode + 1, 0
        self.obs[0] = 100 * self.episode
        return self.obs, {}

    def step(self, action):
        self.t += 1
        self.obs += 1
        info = {"echo": action, "word": "go", "spot": np.array([self.t, 0])}
        info |= {"profit": 5} if self.t == self.limit else {}
        return self.obs, 10.0, False, self.t == self.limit, info


class Picky(Counter):
    def action_masks(self):
        return np.arange(3) != self.t % 3

    def step(self, action):
        assert self.action_masks()[action + 1]
        return super().step(action)


class Pair:
    """Two agents. With a root flag, `a` is done on every step; without, at the limit."""

    possible_agents = agents = ("a", "b")

    def __init__(self, limit, root):
        self.limit, self.root, self.resets = limit, root, -1

    def observation_space(self, agent):
        return spaces.Dict(camera=spaces.Box(0, 255, (5, 5, 3), np.uint8), t=spaces.Box(0, 9, ()))

    def action_space(self, agent):
        return spaces.Box(0, 4, (2,))

    def reset(self, seed=None, options=None):
        self.t, self.resets = 0, 0 if seed is not None else self.resets + 1
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        return self.look(), {}

    def look(self):
        camera = self.rng.integers(256, size=(5, 5, 3), dtype=np.uint8)
        return {agent: {"camera": camera, "t": np.float32(self.t)} for agent in "ab"}

    def step(self, actions):
        self.t += 1
        over = self.t == self.limit
        ends = {"a": True, "b": False, "__all__": over} if self.root else {"a": over, "b": False}
        rewards = {agent: action.sum() for agent, action in actions.items()}
        return self.look(), rewards, ends, dict.fromkeys("ab", False), {"a": {"t": self.t}}


def pairs(root):
    return [functools.partial(Pair, limit, root) for limit in (4, 6)]


def arrays(rollout):
    return rollout._replace(episodes=None)


SIZE = {"height": 2, "width": 3}
REQUIRED = {"crop": SIZE, "resize": SIZE, "select": {"keys": "t"}, "rename": {"names": {"t": "u"}}}
EACH_TRANSFORM = {name: {"name": name, **REQUIRED.get(name, {})} for name in TRANSFORMS}


@pytest.fixture(scope="module", params=[True, False], ids=["root", "any"])
def back_ends(request):
    """The same two copies in process and with workers, started once for every transform."""
    mode = "all" if request.param else "any"
    make = functools.partial(make_envs, pairs(request.param), episode_ends=mode)
    with make(workers=0) as here, make(workers=2) as away:
        assert away.workers == 2
        yield request.param, (here._envs, away._envs)


@pytest.mark.parametrize("name", [None, *EACH_TRANSFORM])
def test_no_transform_or_back_end_changes_when_a_copy_resets(back_ends, name):
    root, engines = back_ends
    transforms = [parse_transform(EACH_TRANSFORM[name])] if name else []
    rollouts = []
    for engine in engines:
        envs = EnvBatch(engine, transforms, 0, ())
        envs.reset(seed=0)
        rollouts.append(rollout := envs.rollout(6))
        assert (envs.call("t"), envs.call("resets")) == ([2, 0], [1, 1])
        assert np.argwhere(rollout.reset).tolist() == [[3, 0], [5, 1]]
        ends = {"a": True, "b": False, "__all__": rollout.reset} if root else {"a": rollout.reset}
        np.testing.assert_equal(rollout.terminated, {"b": False} | ends)
        np.testing.assert_equal(rollout.truncated, dict.fromkeys(rollout.terminated, False))
        for agent, obs in rollout.next_obs.items():
            last = tree_map(lambda x: x[-1, 0, ...], obs)
            assert last in envs.observation_space[agent]
    np.testing.assert_equal(*rollouts)


@pytest.mark.parametrize(("root", "of_a"), [(True, [0, 0]), (False, [2, 0])])
def test_a_step_counter_follows_each_agents_own_episode(root, of_a):
    counter = {"name": "step_counter", "show": True}
    with make_envs(pairs(root), workers=0, episode_ends="any", transforms=[counter]) as envs:
        counts = envs.rollout(6).fields["step_count"]["b"]
        assert counts.T.tolist() == [[0, 1, 2, 3, 0, 1], [0, 1, 2, 3, 4, 5]]
        assert {k: x["step_count"].tolist() for k, x in envs.obs.items()} == {
            "a": of_a,
            "b": [2, 0],
        }


@pytest.mark.parametrize("workers", [0, 1])
def test_a_frame_stack_never_holds_the_previous_episode(workers):
    stack = {"name": "frame_stack", "frames": 2}
    with make_envs(lambda: Counter(2), 2, workers=workers, transforms=[stack]) as envs:
        rollout = envs.rollout(3)
    assert rollout.obs[:, 1, :, 0].tolist() == [[0, 0], [0, 1], [100, 100]]
    assert rollout.next_obs[:, 1, :, 0].tolist() == [[0, 1], [1, 2], [100, 101]]


def test_a_single_agents_rollout_has_no_agent_axis_and_true_final_observations():
    with make_envs([lambda: Counter(2), Counter], workers=0, transforms="clip_rewards") as envs:
        rollout = envs.rollout(3, lambda obs: np.where(obs[:, 0] == 1, 1, -1))
    assert rollout.obs[..., 0].tolist() == [[0, 0], [1, 1], [100, 2]]
    assert rollout.next_obs[..., 0].tolist() == [[1, 1], [2, 2], [101, 3]]
    assert rollout.action.tolist() == [[-1, -1], [1, 1], [-1, -1]]
    assert rollout.truncated.tolist() == rollout.reset.tolist() == [[0, 0], [1, 0], [0, 1]]
    assert rollout.reward.tolist() == [[1, 1]] * 3
    assert [(x.copy, x.total_reward) for x in rollout.episodes] == [(0, 20), (1, 30)]


def test_steps_and_short_rollouts_continue_as_one_long_rollout():
    transforms = ["normalize_observations", "frame_stack", "normalize_rewards", "episode_return"]
    make = functools.partial(make_envs, "Pendulum-v1", 2, transforms=transforms, time_limit=4)
    with make(workers=0) as whole, make(workers=0) as pieces:
        long = arrays(whole.rollout(7))
        start, step = arrays(pieces.rollout(2)), arrays(pieces.step())
        joined = tree_map(
            lambda a, b, c: np.concatenate([a, [b], c]), start, step, arrays(pieces.rollout(4))
        )
    np.testing.assert_equal(joined, long)
    np.testing.assert_array_equal(long.next_obs[:3], long.obs[1:4])


def test_random_actions_are_legal_and_follow_the_seed():
    with make_envs(Picky, 2, workers=0, seed=1) as envs:
        first = envs.rollout(30)
        envs.reset(seed=2)
        other = envs.rollout(30)
        envs.reset(seed=1)
        again = envs.rollout(30)
    assert np.take_along_axis(first.mask, first.action[..., None] + 1, -1).all()
    assert set(first.action.ravel()) == {-1, 0, 1}
    assert first.action.tolist() == again.action.tolist() != other.action.tolist()


def test_info_becomes_arrays_with_nan_where_a_number_is_missing():
    keys = ["echo", "profit", "word", "spot"]
    with make_envs(Counter, workers=0, info_keys=keys) as envs:
        rollout = envs.rollout(3)
        assert list(envs.rollout(1, info_keys=["echo"]).info) == ["echo"]
        assert envs.step([1]).info["echo"].tolist() == [1]
    np.testing.assert_array_equal(rollout.info["echo"], rollout.action, strict=True)
    np.testing.assert_equal(rollout.info["profit"][:, 0], [np.nan, np.nan, 5])
    assert rollout.info["word"].tolist() == [["go"]] * 3
    assert rollout.info["spot"][:, 0].tolist() == [[1, 0], [2, 0], [3, 0]]


@pytest.mark.parametrize("place", ["here", "worker", "vector"])
def test_a_rollout_can_ask_for_any_key_of_info(place):
    env = gymnasium.vector.SyncVectorEnv([Counter] * 2) if place == "vector" else Counter
    with make_envs(env, 2, workers=int(place == "worker")) as envs:
        profit = envs.rollout(3, info_keys=["profit"]).info["profit"]
        assert envs.step().info == envs.rollout(1).info == {}
    np.testing.assert_equal(profit.T, [[np.nan, np.nan, 5]] * 2)


def test_random_actions_do_not_depend_on_the_lengths_of_rollouts():
    with make_envs(Counter, 32, workers=0) as envs:
        whole = envs.rollout(100).action
        envs.reset(seed=0)
        pieces = [envs.rollout(steps).action for steps in (1, 60, 39)]
    np.testing.assert_array_equal(np.concatenate(pieces), whole)
    assert len(np.unique(whole, axis=0)) == 100


def test_a_step_shares_no_array_with_its_action_or_the_next_step():
    with make_envs(lambda: Picky(2), workers=0) as envs:
        action = np.array([1])
        step = arrays(envs.step(action))
        kept = tree_map(np.array, step)
        action[0] = -1
        envs.step(action)
    np.testing.assert_equal(step, kept)


def test_several_agents_act_and_are_reported_by_name():
    rescale = {"name": "rescale_actions", "low": 0}
    with make_envs(pairs(True), workers=0, transforms=[rescale], info_keys="t") as envs:
        step = envs.step({"b": [[1, 1], [0, 0]], "a": [[0, 0.5], [0.25, 0]]})
        with pytest.raises(InputError, match=r"actions of each of \['a', 'b'\]"):
            envs.step({"a": np.zeros((2, 2))})
    np.testing.assert_equal(step.reward, {"a": [2, 1], "b": [8, 0]})
    np.testing.assert_equal(step.info, {"t": {"a": [1, 1], "b": [np.nan, np.nan]}})


def test_a_root_flag_that_is_given_late_is_false_before():
    class Late(Pair):
        def step(self, actions):
            obs, rewards, ends, cuts, infos = super().step(actions)
            return obs, rewards, ends | ({"__all__": True} if ends["a"] else {}), cuts, infos

    with make_envs(lambda: Late(2, False), workers=0) as envs:
        assert envs.rollout(3).terminated["__all__"].tolist() == [[0], [1], [0]]


def test_a_trained_policy_gets_raw_observations_and_is_reset_with_each_episode():
    class Spy:
        def __init__(self):
            self.resets, self.seen = [], []

        def reset(self, where=None):
            self.resets.append(None if where is None else where.tolist())

        def act(self, obs, mask=None):
            self.seen.append(obs.tolist())
            return mask.argmax(-1) - 1

    policy = Spy()
    with make_envs(lambda: Picky(2), workers=0, transforms=["frame_stack"]) as envs:
        envs.rollout(1, policy)
        envs.rollout(2, policy)
        envs.step()
        envs.rollout(1, policy)
    assert policy.seen == [[[0]], [[1]], [[100]], [[200]]]
    assert policy.resets == [None, [False], [True], None]


def test_attributes_and_methods_reach_every_copy():
    with make_envs(Picky, 2, workers=0) as envs:
        envs.set_attr("limit", 1)
        assert envs.step().reset.tolist() == [True, True]
        np.testing.assert_equal(envs.call("action_masks"), list(envs.mask))


def test_a_jax_task_is_stepped_with_its_arguments():
    with make_envs("canter/CartPole-v1", 2, workers=0, time_limit=2) as envs:
        assert envs.rollout(2).truncated.tolist() == [[0, 0], [1, 1]]


def test_a_batch_never_imports_jax():
    script = (
        "import sys; from canter.batch import make_envs\n"
        "with make_envs('CartPole-v1', 2, transforms=['frame_stack']) as envs: envs.rollout(3)\n"
        "sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda envs: envs.step([0, 0]), r"action has the shape \(2,\), not \(1,\)"),
        (lambda envs: envs.step([2]), "action holds 2, which is out of range"),
        (lambda envs: envs.rollout(0), "steps must be an integer of 1 or more"),
        (lambda envs: envs.rollout(1, "runs/mine"), "A policy is a function"),
        (lambda envs: envs.step(np.array([2])), "action holds 2, which is out of range"),
        (lambda envs: envs.step(np.array([-2])), "action holds -2, which is out of range"),
        (lambda envs: envs.step(np.array([0.5])), "action holds 0.5"),
        (lambda _: make_envs("Pendulum-v1").step(np.array([[np.nan]])), "action holds nan"),
        (lambda envs: envs.close() or envs.step(), "closed"),
        (lambda _: make_envs(Counter, episode_end="any"), "Did you mean 'episode_ends'"),
        (lambda _: make_envs(Counter, seed=-1), "seed must be"),
        (lambda _: make_envs(Counter, transforms=["grey_scale"]), "needs a colour image"),
    ],
)
def test_misuse_is_refused_with_its_cause(misuse, message):
    with make_envs(Counter) as envs, pytest.raises(InputError, match=message):
        misuse(envs)


class Drifter(gymnasium.Env):
    """Draws from every source of randomness, and pays for its action."""

    def __init__(self, limit, observation_space, action_space):
        self.limit, self.action_space = limit, action_space
        self.observation_space = cloudpickle.loads(cloudpickle.dumps(observation_space))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.t += 1
        reward = spaces.flatten(self.action_space, action).sum() + np.random.rand()
        ended, cut = self.np_random.random() < 0.2, self.t == self.limit
        return self.observation_space.sample(), reward, ended, cut, {"t": self.t}


@st.composite
def batches(draw):
    limits = draw(st.lists(st.integers(1, 6), min_size=4, max_size=6))
    if draw(st.booleans()):
        root = draw(st.booleans())
        factories = [functools.partial(Pair, limit, root) for limit in limits]
    else:
        extra = st.sampled_from([spaces.Discrete(3, start=-1), spaces.MultiBinary((2, 2))])
        seen = spaces.Dict(Pair.observation_space(None, "a").spaces | {"extra": draw(extra)})
        action = spaces.Tuple([draw(extra), spaces.Box(-1, 3, (draw(st.integers(1, 3)),))])
        factories = [functools.partial(Drifter, limit, seen, action) for limit in limits]
    # In this order, any choice of them fits together.
    order = "crop resize grey_scale cast rename frame_stack clip_observations scale_observations"
    order += " normalize_observations concatenate rescale_actions discretize_actions step_counter"
    order += " first_step episode_return scale_rewards clip_rewards normalize_rewards"
    names = draw(st.sets(st.sampled_from(order.split()), min_size=2, max_size=8))
    return factories, {
        "transforms": [EACH_TRANSFORM[name] for name in order.split() if name in names],
        "time_limit": draw(st.none() | st.integers(1, 5)),
        "episode_ends": "any",
        "seed": draw(st.integers(0, 2**40)),
        "info_keys": ["t"],
    }


@settings(
    max_examples=6,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
@given(batches())
@pytest.mark.slow
def test_rollouts_are_equal_with_any_number_of_workers(batch):
    factories, options = batch
    rollouts = []
    for workers in range(4):
        with make_envs(factories, workers=workers, **options) as envs:
            assert envs.workers == workers
            rollouts.append([envs.rollout(9), envs.rollout(4)])
    for other in rollouts[1:]:
        np.testing.assert_equal(other, rollouts[0])

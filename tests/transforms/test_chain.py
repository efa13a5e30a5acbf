import jax
import jax.numpy as jnp
import numpy as np

from canter.spaces.trees import tree_map
from canter.transforms.episodes import FrameStack, StepCounter
from canter.transforms.normalize import NormalizeObservations, NormalizeRewards
from canter.transforms.transform import Transform
from tests.transforms.rollouts import box, chain_of, process, rollout_of


class Peak(Transform):
    def init_memory(self, observation_space):
        return np.full(observation_space.shape, -np.inf, np.float32)

    def remember(self, context, memory, obs):
        peak = context.xp.maximum(memory, obs)
        return peak, peak


def test_a_users_memory_starts_afresh_and_carries_across_rollouts():
    chain = chain_of(Peak())
    _, memory, seen, _ = process(chain, rollout_of(np.float32([9, 1, -3, -2]), first=(0, 2)))
    _, _, later, _ = process(chain, rollout_of(np.float32([-5]), first=()), memory=memory)
    assert (seen.view.obs.tolist(), later.view.obs.tolist()) == ([9, 9, -3, -2], [-2])


def test_a_rollout_shows_what_acting_step_by_step_would_under_its_statistics():
    rng = np.random.default_rng(0)
    rollout = tree_map(lambda x: np.tile(x, (1, 3, 2)), rollout_of(np.zeros(6, np.float32)))
    view = rollout.view._replace(obs=rng.normal(size=(6, 3, 2, 4)).astype(np.float32))
    rollout = rollout._replace(view=view, next_view=view, first=rng.random((6, 3, 2)) < 0.3)
    transforms = NormalizeObservations(), Peak(), FrameStack(frames=3), StepCounter(show=True)
    chain = chain_of(*transforms, obs=box(4))
    memory = chain.init_memory((3, 2))
    statistics, after, seen = chain.process(
        jnp, chain.init_statistics(), memory, rollout, jax.lax.scan
    )
    statistics = tree_map(np.asarray, statistics)
    for t in range(6):
        moment = view._replace(obs=view.obs[t])
        memory, shown = chain.observe(np, statistics, memory, moment, rollout.first[t])
        for key in ("obs", "step_count"):
            np.testing.assert_allclose(shown.obs[key], seen.view.obs[key][t], rtol=1e-5)
    for key in ("peak", "frame_stack", "step_counter"):
        tree_map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), memory[key], after[key])


def test_state_is_keyed_by_name_and_a_repeat_gets_a_number():
    chain = chain_of(FrameStack(), NormalizeObservations(), FrameStack(), NormalizeRewards())
    assert set(chain.init_statistics()) == {"normalize_observations", "normalize_rewards"}
    memory = chain.init_memory((5, 1))
    assert set(memory) == {"frame_stack", "frame_stack_2", "normalize_rewards_tally"}
    assert memory["frame_stack_2"]["obs"].shape == (5, 1, 3, 4)


def test_transforms_without_memory_need_no_scan():
    chain = chain_of(NormalizeObservations())
    _, _, seen = chain.process(np, chain.init_statistics(), {}, rollout_of(np.arange(2)), None)
    assert seen.view.obs.ravel().tolist() == [-1, 1]

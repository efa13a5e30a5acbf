"""A Gymnasium `VectorEnv`, in any autoreset mode, behind the batch contract."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from canter.envs.actions import read_parameter_mask
from canter.envs.buffers import Buffers, Seat
from canter.envs.contract import Envs, Episode, Given, Snapshot
from canter.envs.grouping import solo_spaces
from canter.envs.info import pick
from canter.envs.json_values import decode_attributes, encode_attributes
from canter.envs.layers import attribute, call, owner, set_attr
from canter.envs.masks import mask_finder, mask_in, refuse_late_mask
from canter.envs.observations import LARGEST, read_observation, read_reward
from canter.envs.padding import padder
from canter.envs.plan import Plan
from canter.envs.shard import blaming, exited
from canter.envs.simulator import AFTER_RESTORE, claim, release, reset_seed
from canter.envs.source import is_atari_vector
from canter.envs.vector_checks import check_info, check_vector, keep_final_steps
from canter.envs.vector_info import VectorTally, one_copy
from canter.errors import EnvError
from canter.seeds import spawn
from canter.spaces.group import SOLO, Group
from canter.spaces.leaves import assemble
from canter.spaces.transition import MASK_KEY, View
from canter.spaces.trees import Array, Tree, tree_leaves, tree_map


class Vector(Envs):
    """A copy that can't stand still, or spends a step on its reset, is not `alive` meanwhile."""

    _resetting: np.ndarray
    """The copies whose next step is a reset."""

    def __init__(self, env: VectorEnv, plan: Plan, seed: np.random.SeedSequence) -> None:
        self._env: Any = env
        self._plan, self.num_envs = plan, env.num_envs
        self._claim = 0 if plan.source.borrowed else claim(env, self)
        self._steps, self._attributes = 0, dict[str, Any]()
        # Gymnasium's own two hold ordinary environments, which can be asked and reset singly.
        self._holder: Any = None
        if isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
            self._holder = env.unwrapped
        # The attribute comes first, because instances may share one dictionary of metadata.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        if self._mode is AutoresetMode.NEXT_STEP and env is self._holder:
            self._mode = AutoresetMode.DISABLED
        try:
            check_vector(env, plan, self._mode, self._holder)
            if self._holder and self._mode is AutoresetMode.SAME_STEP:
                keep_final_steps(self._holder)
            self._set_up(seed)
        except BaseException:
            self.close()
            raise

    def reset(self, seed: np.random.SeedSequence | None = None) -> None:
        self._begin(*self._reset(seed))

    def step(self, actions: Mapping[str, Tree], active: Array | None = None) -> list[Episode]:
        frame, buffers = self.frames[SOLO], self._buffers
        for name, write in buffers.action_writers:
            write(actions[name])
        action = assemble(self._group.action_space, (x[:, 0].copy() for x in buffers.actions[SOLO]))
        obs, reward, terminated, truncated, info = _run(self._env.step, action)
        self._steps += 1
        acted = frame.alive[:, 0] & (True if active is None else np.asarray(active, bool))
        terminated, truncated = (np.asarray(x, bool).reshape(-1) for x in (terminated, truncated))
        done = terminated | truncated
        reward = np.where(acted, self._read_rewards(reward), 0.0)
        same_step = self._mode is AutoresetMode.SAME_STEP and done.any()

        self._write(frame.view, obs, info, live=~done | same_step)
        for now, then in zip(*map(tree_leaves, (frame.view, frame.next_view)), strict=True):
            then[...] = now
        if same_step:
            for i in np.flatnonzero(done).tolist():
                self._write_final(i, info)
        frame.reward[:, 0], frame.acted[:, 0] = reward, acted
        frame.terminated[:, 0], frame.truncated[:, 0] = terminated & acted, truncated & acted
        final = done & (same_step and "final_info" in info)
        self._tally.add(info, acted & ~final)
        self._tally.add(info.get("final_info", {}), acted & final)
        self._picked = {
            key: [
                pick(one_copy(info["final_info"] if final[i] else info, i), key)
                if acted[i]
                else None
                for i in range(self.num_envs)
            ]
            for key in self._plan.info_keys
        }
        buffers.score += reward
        buffers.length += acted
        episodes = [
            Episode(i, float(buffers.score[i]), int(buffers.length[i]), self._tally.totals(i))
            for i in np.flatnonzero(done & acted).tolist()
        ]

        fresh = done
        if self._mode is AutoresetMode.NEXT_STEP:
            fresh, self._resetting = self._resetting, done
        elif self._mode is AutoresetMode.DISABLED and done.any():
            options = deepcopy(self._plan.reset_options or {}) | {"reset_mask": done.copy()}
            obs, info = _run(self._env.reset, options=options)
            self._write(frame.view, obs, info, live=done, only=done)
        self._start_episodes(fresh)
        frame.alive[:, 0] = (acted & ~done) | fresh
        return episodes

    def keep_info(self, keys: Sequence[str]) -> None:
        self._plan = self._plan.keeping(keys)

    def given(self) -> Given:
        return super().given()._replace(info=dict(self._picked))

    def unfinished(self) -> list[Episode]:
        running = map(self._buffers.so_far, range(self.num_envs))
        return [x._replace(info=self._tally.totals(x.copy)) if x.length else x for x in running]

    def snapshot(self, episodes: bool = True) -> Snapshot:
        attributes = encode_attributes(self._attributes)
        return Snapshot({"steps": self._steps, "attributes": attributes, "copies": []}, {})

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        self._steps = snapshot.notes.get("steps", 0)
        for name, value in decode_attributes(snapshot.notes["attributes"]).items():
            self.set_attr(name, value)
        self.reset(spawn(seed, AFTER_RESTORE, self._steps))
        return False

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        if self._copies_have(name):
            return list(self._holder.call(name, *args, **kwargs))
        return [call(self._env, name, args, kwargs)] * self.num_envs

    def set_attr(self, name: str, value: Any) -> None:
        if self._holder:
            self._holder.set_attr(name, [deepcopy(value) for _ in range(self.num_envs)])
        else:
            set_attr(self._env, name, value)
        self._attributes[name] = value

    def close(self) -> None:
        release(self._env, self, self._claim)

    def _set_up(self, seed: np.random.SeedSequence) -> None:
        env = self._env
        spaces = env.single_observation_space, env.single_action_space
        observations, actions = solo_spaces(*spaces, self._plan)
        obs, info = self._reset(seed)
        check_info(info)
        method = attribute(env, "action_masks")
        if self._copies_have("action_masks"):
            method = lambda: self._holder.call("action_masks")  # noqa: E731
        self._find_masks = mask_finder(actions, obs, info, method)
        uses = None
        if self._copies_have("parameter_mask") or owner(env, "parameter_mask"):
            uses = read_parameter_mask(self.call("parameter_mask")[0])
        self._group = Group(observations, actions, (SOLO,), bool(self._find_masks), uses)
        self.groups = {SOLO: self._group}
        self._pad = padder(observations, batched=True)
        self._buffers = Buffers(self.groups, self.num_envs)
        self.frames = self._buffers.frames
        self._seats = [Seat(self._buffers, SOLO, i, 0) for i in range(self.num_envs)]
        self._tally = VectorTally(self.num_envs)
        self._begin(obs, info)

    def _copies_have(self, name: str) -> bool:
        # Asking an AsyncVectorEnv for what its copies lack would shut them down.
        return bool(self._holder) and all(self._holder.call("has_wrapper_attr", name))

    def _reset(self, seed: np.random.SeedSequence | None) -> tuple[Any, Any]:
        seeds: Any = None
        if seed is not None:
            seeds = [reset_seed(spawn(seed, i)) for i in range(self.num_envs)]
            if is_atari_vector(type(self._env.unwrapped)):
                seeds = np.array(seeds)
            elif not self._holder:
                seeds = seeds[0]
        return _run(self._env.reset, seed=seeds, options=deepcopy(self._plan.reset_options))

    def _begin(self, obs: Any, info: Any) -> None:
        frame, every = self.frames[SOLO], np.ones(self.num_envs, bool)
        self._write(frame.view, obs, info, live=every)
        self._start_episodes(every)
        frame.alive[:], self._resetting, self._picked = True, ~every, {}
        for i in range(self.num_envs):
            self._buffers.rest(i)

    def _start_episodes(self, fresh: np.ndarray) -> None:
        self.frames[SOLO].first[:, 0] = fresh
        self._buffers.score[fresh] = self._buffers.length[fresh] = 0
        self._tally.clear(fresh)

    def _write(self, view: View, obs: Any, info: Any, live: Array, only: Array = None) -> None:
        rows = np.arange(self.num_envs) if only is None else np.flatnonzero(only)
        obs = self._pad(obs) if self._pad else obs
        try:
            arrays = read_observation(obs, self._group.observation_space, (self.num_envs,))
        except EnvError:
            for i, seat in enumerate(self._seats):
                with blaming(i):
                    seat.write_obs(_row(obs, i))
            raise
        for target, array in zip(tree_leaves(view.obs), tree_leaves(arrays), strict=True):
            target[rows, 0] = array[rows]
        if not self._find_masks:
            refuse_late_mask(self._group.action_space, info)
            return
        masks = self._find_masks(obs, info)
        in_info = masks is info.get(MASK_KEY)
        for i in rows.tolist():
            if in_info:
                mask = one_copy(info, i).get(MASK_KEY)
            else:
                mask = _row(masks, i) if masks is mask_in(obs) else masks[i]
            with blaming(i):
                self._seats[i].write_mask(self._seats[i].view, mask, live[i])

    def _write_final(self, copy: int, info: Any) -> None:
        seat, obs = self._seats[copy], info["final_obs"][copy]
        with blaming(copy):
            seat.write_next_obs(obs)
            if self._find_masks:
                mask = mask_in(obs)
                if mask is None:
                    mask = one_copy(info.get("final_info", {}), copy).get(MASK_KEY)
                seat.write_mask(seat.next_view, mask, False)

    def _read_rewards(self, reward: Any) -> np.ndarray:
        rewards = np.asarray(reward, float)
        if rewards.size != self.num_envs or not (np.abs(rewards) <= LARGEST).all():
            for i in range(self.num_envs):
                with blaming(i):
                    read_reward(rewards[i])
        return rewards.reshape(self.num_envs)


def _run(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return method(*args, **kwargs)
    except SystemExit as request:
        raise exited(request, "A copy in the VectorEnv") from request


def _row(batch: Tree, copy: int) -> Tree:
    return tree_map(lambda array: array[copy], batch)

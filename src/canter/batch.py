"""`make_envs`: a batch of environments to step by hand. Only a JAX task makes it import JAX."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Self

import numpy as np
from gymnasium.spaces import flatdim

from canter.envs.actions import random_actions
from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.naming import load_name
from canter.envs.observations import batch_reader
from canter.envs.source import Source, resolve
from canter.envs.spec import EnvSpec
from canter.errors import EnvError, InputError
from canter.rollout import Rollout, info_arrays, stack
from canter.seeds import Stream, spawn
from canter.spaces.group import SOLO, is_solo
from canter.spaces.leaves import ArraySpace, assemble, leaves
from canter.spaces.trees import Array, Tree, at, tree_map
from canter.tasks.find import as_gymnasium
from canter.transforms.live import RECORDED, LiveChain
from canter.transforms.names import parse_transform
from canter.transforms.transform import Transform

_BLOCK_NUMBERS = 4096
"""About how many random numbers are drawn at once, for the actions of the steps to come."""


def make_envs(
    env: Any,
    num_envs: int | None = None,
    *,
    workers: int | None = None,
    seed: int = 0,
    transforms: Sequence[Any] = (),
    info_keys: Sequence[str] = (),
    **settings: Any,
) -> "EnvBatch":
    """Return copies of `env`, already reset. `settings` are the keys of a spec's `env` section."""
    require_whole(seed=seed, workers=0 if workers is None else workers)
    parsed = [parse_transform(one, load=load_name) for one in _listed(transforms)]
    source, spec = find_source(env, {"num_envs": num_envs, **settings})
    if spec.has_opponent or spec.opponent_agents:
        raise InputError(
            "make_envs gives you every agent's actions to choose, so it has no opponent."
        )
    count, keys = spec.num_envs or source.num_envs or 1, _listed(info_keys)
    envs = build_envs(source, spec, count, spawn(seed, Stream.ENVS), workers, info_keys=keys)
    try:
        return EnvBatch(envs, parsed, seed, keys)
    except BaseException:
        envs.close()
        raise


class EnvBatch:
    """Copies that are stepped together, and reset as they end. Close it, or use it in `with`."""

    def __init__(
        self, envs: Envs, transforms: Sequence[Transform], seed: int, info_keys: Sequence[str]
    ) -> None:
        self._envs, self._info_keys = envs, tuple(info_keys)
        self.num_envs = envs.num_envs
        self.groups = {name: group.agents for name, group in envs.groups.items()}
        self._solo = is_solo(envs.groups)
        self._chains = {
            name: LiveChain(transforms, group, self._squeeze(envs.frames[name]))
            for name, group in envs.groups.items()
        }
        self.observation_space = self._spaces("observation_space")
        self.action_space = self._spaces("action_space")
        self._readers = {
            name: batch_reader(chain.group.action_space, self.num_envs)
            for name, chain in self._chains.items()
        }
        self._closed = False
        self._start(seed)

    @property
    def workers(self) -> int:
        """How many other processes step copies."""
        return self._envs.workers

    @property
    def obs(self) -> Tree:
        """What to act on now, after any reset."""
        return self._by_agent({k: tree_map(np.array, x.obs) for k, x in self._chains.items()})

    @property
    def mask(self) -> Tree:
        """The actions that are legal now, or `None`."""
        return self._by_agent({k: tree_map(np.array, x.mask) for k, x in self._chains.items()})

    @property
    def turn(self) -> Tree:
        """Whether the next step reads the action: the agent is there, and it is its turn."""
        return self._by_agent({k: np.array(x.frame.turn) for k, x in self._chains.items()})

    def reset(self, seed: int | None = None) -> Tree:
        """Start a new episode in every copy and return `obs`. A seed restarts every stream."""
        require_whole(seed=0 if seed is None else seed)
        self._open().reset(None if seed is None else spawn(seed, Stream.ENVS))
        self._start(seed)
        for chain in self._chains.values():
            chain.look()
        return self.obs

    def step(self, action: Tree = None) -> Rollout:
        """Take one step, with `action` `[env, ...]` or else at random."""
        keys = self._info_keys
        step = self._step(self._random() if action is None else self._read(action), keys, None)
        if not keys:
            return step
        info = info_arrays([step], keys, self._agents())
        return step._replace(info=tree_map(itemgetter(0), info))

    def rollout(
        self, steps: int, policy: Any = None, info_keys: Sequence[str] | None = None
    ) -> Rollout:
        """Go on for `steps` steps: at random, by a function of `obs`, or by a trained policy."""
        require_whole(1, steps=steps)
        keys = self._info_keys if info_keys is None else _listed(info_keys)
        self._open().keep_info(keys)
        choose = self._chooser(policy)
        rows = [self._step(choose(), keys, policy) for _ in range(steps)]
        return stack(rows)._replace(info=info_arrays(rows, keys, self._agents()))

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of every copy, or read an attribute, and return each one's answer."""
        return self._open().call(name, *args, **kwargs)

    def set_attr(self, name: str, value: Any) -> None:
        """Set an attribute of every copy."""
        self._open().set_attr(name, value)

    def close(self) -> None:
        """End the copies and the workers. Closing twice is harmless."""
        self._closed = True
        self._envs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, seed: int | None) -> None:
        self._last_policy: Any = None
        if seed is not None:
            self._rng = np.random.default_rng(spawn(seed, Stream.TRAINING))
            self._drawn: dict[str, list[Tree]] = {name: [] for name in self._chains}

    def _open(self) -> Envs:
        if self._closed:
            raise InputError("These environments are closed.")
        return self._envs

    def _step(self, actions: dict[str, Tree], keys: Sequence[str], policy: Any) -> Rollout:
        envs = self._open()
        if not self._solo:
            return self._step_agents(actions, keys, policy)
        chain, action = self._chains[SOLO], actions[SOLO]
        sent = chain.chain.act(np, action) if chain.chain.transforms else action
        sent = sent[:, None] if type(sent) is np.ndarray else tree_map(_add_agent_axis, sent)
        episodes = envs.step({SOLO: sent})
        self._last_policy = policy
        terminated, truncated = chain.frame.terminated.copy(), chain.frame.truncated.copy()
        reset, info = terminated | truncated, envs.given().info if keys else {}
        ends = terminated, truncated, reset, {SOLO: reset.copy()}, info, episodes
        return Rollout._make(chain.record(action) + ends)

    def _step_agents(self, actions: dict[str, Tree], keys: Sequence[str], policy: Any) -> Rollout:
        envs, chains = self._envs, self._chains
        episodes = envs.step({name: x.chain.act(np, actions[name]) for name, x in chains.items()})
        given = envs.given()
        given = given if keys else given._replace(info={})
        self._last_policy = policy
        rows = {
            k: dict(zip(RECORDED, x.record(actions[k]), strict=True)) for k, x in chains.items()
        }
        taken = _agents_inside(self._by_agent(rows))
        taken["fields"] = _agents_inside(taken["fields"])
        return Rollout(**taken, **given._asdict(), episodes=episodes)

    def _chooser(self, policy: Any) -> Callable[[], dict[str, Tree]]:
        if policy is None:
            return self._random
        if not (hasattr(policy, "act") and hasattr(policy, "reset")):
            if not callable(policy):
                raise InputError(f"A policy is a function or a canter.Policy, not {policy!r:.80}.")
            return lambda: self._read(policy(self.obs))
        if any(x.group.action_space != x.raw.action_space for x in self._chains.values()):
            raise InputError(
                "A trained policy gives the environment's own actions, so these transforms of "
                "actions can't apply. Leave them out: the policy brings its own."
            )

        def choose() -> dict[str, Tree]:
            views = {name: tree_map(np.array, x.frame.view) for name, x in self._chains.items()}
            obs, mask = (self._by_agent({k: x[i] for k, x in views.items()}) for i in (0, 1))
            fresh = self._by_agent({name: np.array(x.first) for name, x in self._chains.items()})
            # What it remembers is of no use unless it took the last step too.
            policy.reset(fresh if policy is self._last_policy else None)
            turn = {} if self._solo else {"turn": self.turn}
            return self._read(policy.act(obs, mask=mask, **turn))

        return choose

    def _random(self) -> dict[str, Tree]:
        actions = {}
        for name, drawn in self._drawn.items():
            if not drawn:
                drawn += self._draw(self._chains[name])
            actions[name] = drawn.pop()
        return actions

    def _draw(self, chain: LiveChain) -> list[Tree]:
        """Return random actions for many steps, or for one if they depend on a mask."""
        space, mask, rows = chain.group.action_space, chain.mask, self.num_envs
        size = rows * len(chain.group.agents) * flatdim(space)
        steps = _BLOCK_NUMBERS // (size or 1) + 1 if mask is None else 1
        mask = tree_map(_add_agent_axis, mask) if self._solo else mask
        drawn = self._squeeze(random_actions(chain.group, mask, steps * rows, self._rng))
        typed = (at(drawn, x.path).astype(x.space.dtype) for x in leaves(space))
        blocks = [x.reshape(steps, rows, *x.shape[1:]) for x in typed]
        if isinstance(space, ArraySpace):
            return list(blocks[0])
        return [assemble(space, parts) for parts in zip(*blocks, strict=True)]

    def _read(self, action: Tree) -> dict[str, Tree]:
        """Check what the user chose, and return it by group."""
        if self._solo:
            return {SOLO: self._checked(action, SOLO)}
        if not isinstance(action, Mapping) or action.keys() != set(self._agents()):
            raise InputError(f"Give a dict with the actions of each of {self._agents()}.")
        actions = {}
        for name, agents in self.groups.items():
            each = [self._checked(action[agent], name, f"For {agent!r}: ") for agent in agents]
            actions[name] = tree_map(lambda *arrays: np.stack(arrays, 1), *each)
        return actions

    def _checked(self, action: Tree, group: str, whose: str = "") -> Tree:
        try:
            return self._readers[group](action)
        except EnvError as error:
            raise InputError(f"{whose}action{str(error).removeprefix('obs')}") from None

    def _agents(self) -> list[str]:
        return [] if self._solo else [agent for group in self.groups.values() for agent in group]

    def _squeeze(self, tree: Tree) -> Tree:
        return tree_map(itemgetter(np.s_[:, 0]), tree) if self._solo else tree

    def _by_agent(self, trees: Mapping[str, Tree]) -> Tree:
        if self._solo:
            return trees[SOLO]
        return {
            agent: tree_map(itemgetter(np.s_[:, place]), trees[name])
            for name, agents in self.groups.items()
            for place, agent in enumerate(agents)
        }

    def _spaces(self, kind: str) -> Any:
        each = {a: getattr(x.group, kind) for x in self._chains.values() for a in x.group.agents}
        return each[SOLO] if self._solo else each


def find_source(env: Any, settings: Mapping[str, Any]) -> tuple[Source, EnvSpec]:
    """Return where copies of `env` come from, and the spec to build them by."""
    spec = EnvSpec.parse(settings)
    if factory := as_gymnasium(env, spec.kwargs):
        env, spec = factory, spec.replace(kwargs={})
    return resolve(env, spec), spec


def require_whole(least: int = 0, /, **values: Any) -> None:
    """Refuse any of `values` that is not an integer of `least` or more."""
    for name, value in values.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise InputError(f"{name} must be an integer of {least} or more, not {value!r:.80}.")


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _add_agent_axis(x: Array) -> Array:
    return x[:, None]


def _agents_inside(by_agent: Mapping[str, Mapping[str, Tree]]) -> dict[str, Tree]:
    keys = next(iter(by_agent.values()))
    return {key: {agent: own[key] for agent, own in by_agent.items()} for key in keys}

"""Small environments whose right answers are known, and a short way to run them."""

import json
import os
import random
import signal
import sys
import time
from copy import deepcopy
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from canter.envs.actions import random_actions
from canter.envs.build import build_envs
from canter.envs.contract import Snapshot
from canter.envs.recorder import Recorder
from canter.envs.source import resolve
from canter.seeds import spawn
from canter.spaces.trees import tree_leaves


def make(
    env,
    num_envs=None,
    *,
    seed=0,
    workers=0,
    first_index=0,
    info_keys=(),
    privileged=False,
    **settings,
):
    from canter.envs.spec import EnvSpec  # Workers import this module, and need no pydantic.

    spec = EnvSpec.parse(settings)
    source = resolve(env, spec)
    count = num_envs or source.num_envs or 1
    seed = spawn(seed)
    return build_envs(source, spec, count, seed, workers, first_index, info_keys, privileged)


def play(envs, steps, seed=0):
    """Return each group's transitions under random legal actions, and the episodes that ended."""
    recorder, episodes, rng = Recorder(envs, steps), [], np.random.default_rng(seed)
    for t in range(steps):
        actions = {
            name: random_actions(group, envs.frames[name].view.mask, envs.num_envs, rng)
            for name, group in envs.groups.items()
        }
        recorder.before(t)
        episodes += envs.step(actions)
        recorder.after(t, actions)
    return recorder.transitions, episodes


def play_solo(envs, steps, seed=0):
    transitions, episodes = play(envs, steps, seed)
    return transitions["agent"], episodes


def same(one, other):
    """Say whether two results of `play` are equal."""
    pairs = zip(tree_leaves(one[0]), tree_leaves(other[0]), strict=True)
    return all(np.array_equal(*pair) for pair in pairs) and one[1] == other[1]


def stored(snapshot):
    """Return a snapshot as it comes back from a file."""
    notes = json.loads(json.dumps(snapshot.notes, allow_nan=False))
    return Snapshot(notes, {key: array.copy() for key, array in snapshot.arrays.items()})


def number(value):
    return np.array([value], np.float32)


class Counter(gymnasium.Env):
    """Observes its step index, pays 1 a step and ends at `length`."""

    def __init__(self, length=3, truncate=False):
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))
        self.action_space = spaces.Discrete(2)
        self.length, self.truncate, self.t, self.closed = length, truncate, 0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t += 1
        over = self.t == self.length
        return self.observe(), 1.0, over and not self.truncate, over and self.truncate, {}

    def observe(self):
        return number(self.t)

    def close(self):
        self.closed += 1

    def pid(self):
        return os.getpid()

    def imported(self, name):
        return name in sys.modules


class OneBuffer(Counter):
    """Returns the same array every time."""

    def observe(self):
        self.buffer = getattr(self, "buffer", number(0))
        self.buffer[0] = self.t
        return self.buffer


class Scripted(gymnasium.Env):
    """Starts at `first`, gives what it is told at each step, and remembers its actions."""

    def __init__(self, space=None, first=0, steps=({},), actions=None, info=None):
        self.observation_space = space or spaces.Discrete(2)
        self.action_space = actions or spaces.Discrete(2)
        self.first, self.steps, self.info, self.seen = first, steps, info or {}, []

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.first, deepcopy(self.info)

    def step(self, action):
        self.seen.append(action)
        step = self.steps[min(self.t, len(self.steps) - 1)]
        self.t += 1
        usual = {"obs": self.first, "reward": 0, "end": False, "cut": False, "info": self.info}
        return tuple((usual | step).values())


class Walk(Counter):
    """A random walk that its actions push, drawn from the generator named by `source`."""

    def __init__(self, length=5, source="own", from_step=0):
        super().__init__(length)
        self.source, self.from_step, self.speed, self.age = source, from_step, 1.0, 0

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.private = np.random.default_rng(seed)
        super().reset(seed=seed)
        self.x = self.draw()
        return number(self.x), {}

    def step(self, action):
        self.age += 1
        self.x += self.speed * (action + self.draw())
        _, _, terminated, truncated, _ = super().step(action)
        return number(self.x), self.x, terminated, truncated, {"x": self.x}

    def observe(self):
        return None

    def draw(self):
        if self.age < self.from_step:
            return 0.0
        generators = {"own": self.np_random, "private": self.private}
        if self.source in generators:
            return generators[self.source].random()
        if self.source == "space":
            return float(self.observation_space.sample()[0])
        if self.source == "clock":
            return int.from_bytes(os.urandom(2)) / 65536
        # By name, so that only watching the calls can tell that it draws.
        return sys.modules[self.source].random()


class RareNumpy(Walk):
    def draw(self):
        return np.random.normal() if self.age >= self.from_step else 0.0


class RarePython(Walk):
    def draw(self):
        return random.random() if self.age >= self.from_step else 0.0


class Levels(Counter):
    """Observes the level of its reset's options, and its attribute `bonus`."""

    def __init__(self, length=3):
        super().__init__(length)
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,))
        self.bonus = 0

    def reset(self, *, seed=None, options=None):
        self.level = (options or {}).pop("level", 0)
        return super().reset(seed=seed)

    def observe(self):
        return np.array([self.t, self.level, self.bonus], np.float32)


class Port(Counter):
    def __init__(self, index):
        super().__init__()
        self.port = 9000 + index


STATE = {"t": 0}


class ModuleState(Counter):
    """Keeps its counter in this module."""

    t = property(lambda self: STATE["t"], lambda self, value: STATE.update(t=value))


class SimulatorError(Exception):
    def __init__(self, code, place):
        super().__init__(f"fault {code} in {place}")
        self.code = code


class Faulty(Counter):
    """Copy `bad` fails at `place`. With a file `once`, only until that file exists."""

    def __init__(self, index, how="raise", place="step", bad=1, at=2, once=None):
        super().__init__(length=4)
        self.how, self.place, self.at, self.once = how, place, at, once
        self.bad = index == bad
        self.fail("constructor")

    def reset(self, *, seed=None, options=None):
        self.fail("reset")
        if self.t:
            self.fail("second reset")
        return super().reset(seed=seed)

    def step(self, action):
        if self.t == self.at:
            self.fail("step")
        return super().step(action)

    def fail(self, place):
        if not self.bad or place != self.place or (self.once and Path(self.once).exists()):
            return
        if self.once:
            Path(self.once).touch()
        if self.how == "exit":
            sys.exit(3)
        if self.how == "quit":
            os._exit(3)
        if self.how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.how == "hang":
            time.sleep(600)
        raise SimulatorError(7, place)


class Slow(Counter):
    def step(self, action):
        time.sleep(0.002)
        return super().step(action)


class Agents:
    """A parallel environment that follows a timetable.

    `lives` has each agent's `(first step, last step, how it ends)`. Each observes its group's
    step count and is paid 1 a step. `root` is the step and the way that the root flag rises.
    """

    def __init__(self, lives, root=None, groups=None, group_flags=False, masks=False):
        self.lives, self.root, self.group_flags, self.masks = lives, root, group_flags, masks
        self.possible_agents = list(lives)
        if groups:
            self.groups = groups
        self.group_of = {agent: name for name, x in (groups or {}).items() for agent in x}

    def observation_space(self, agent):
        return spaces.Box(0, np.inf, (1,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        chosen = self.groups[options["group"]] if options else self.possible_agents
        self.t = getattr(self, "t", {}) | dict.fromkeys(chosen, 0)
        self.agents = [agent for agent in self.lives if self.present(agent)]
        return self.observe([agent for agent in self.agents if agent in chosen])

    def step(self, actions):
        assert sorted(actions) == sorted(self.agents)
        assert not self.masks or all(actions[x] != self.t[x] % 3 for x in actions)
        self.t = {agent: t + 1 for agent, t in self.t.items()}
        ends = {
            agent: next((how for _, last, how in self.lives[agent] if last == self.t[agent]), None)
            for agent in actions
        }
        self.agents = [agent for agent in self.lives if self.present(agent)]
        obs, infos = self.observe({*actions, *self.agents})
        for name, members in self.groups.items() if self.group_flags else ():
            ends[name] = ends.get(members[0])
        if self.root:
            ends["__all__"] = self.root[1] if max(self.t.values()) == self.root[0] else None
        terminated, truncated = (
            {key: how == flag for key, how in ends.items()} for flag in ("terminated", "truncated")
        )
        return obs, dict.fromkeys(actions, 1.0), terminated, truncated, infos

    def present(self, agent):
        return any(first <= self.t[agent] < last for first, last, _ in self.lives[agent])

    def observe(self, agents):
        infos = {agent: {"t": self.t[agent]} for agent in agents}
        for agent in agents if self.masks else ():
            infos[agent]["action_mask"] = np.arange(3) != self.t[agent] % 3
        return {agent: number(self.t[agent]) for agent in agents}, infos

    def close(self):
        pass

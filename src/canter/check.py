"""`check`: play an environment at random, and say in plain words what is wrong with it."""

import contextlib
import dataclasses
import random
import statistics
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np

from canter.batch import find_source, require_whole
from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.padding import sets_in
from canter.envs.plan import is_turn_based
from canter.envs.source import Source
from canter.envs.spec import EnvSpec
from canter.envs.trace import COMPARED_STEPS, SHARED_STATE, Trace, agree, play, replay
from canter.envs.vector import Vector
from canter.errors import EnvError, InputError
from canter.seeds import Stream, spawn
from canter.spaces.group import SOLO, Group
from canter.spaces.leaves import leaves
from canter.spaces.sets import PRESENT
from canter.spaces.trees import at

_ENOUGH_EPISODES, _ENOUGH_STEPS = 20, 1_000
_SLACK = 1e-6
"""How far past a bound, as a share of it, rounding alone can put a value."""


@dataclasses.dataclass
class Report:
    """What `check` found, in plain values: `dataclasses.asdict` makes it JSON."""

    problems: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    """What could not be checked, and why."""
    groups: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """Each group's `agents`, `observation_space`, `action_space` and whether it is `masked`."""
    algorithms: list[str] = dataclasses.field(default_factory=list)
    steps: int = 0
    steps_per_second: float | None = None
    episodes: int = 0
    mean_return: float | None = None
    """Of a random policy."""


def check(
    env: Any,
    *,
    seed: int = 0,
    seconds: float = 5.0,
    max_steps: int = 100_000,
    algorithms_for: Callable[[Mapping[str, Group]], Sequence[str]] | None = None,
    **settings: Any,
) -> Report:
    """Play `env` for at most `seconds` or `max_steps`, then briefly again to compare episodes.

    `settings` are the keys of a spec's `env` section. An `env` that can't be found is an
    `InputError`; whatever goes wrong once it is found is one of the report's problems.
    """
    require_whole(seed=seed)
    require_whole(1, max_steps=max_steps)
    if not seconds > 0:
        raise InputError(f"seconds must be above 0, not {seconds}.")
    checker = _Checker(*find_source(env, settings), seed)
    with checker.reporting(""):
        checker.run(seconds, max_steps)
    if checker.groups and algorithms_for:
        checker.report.algorithms = list(algorithms_for(checker.groups))
    return checker.report


class _Checker:
    def __init__(self, source: Source, spec: EnvSpec, seed: int) -> None:
        self.report, self.groups = Report(), dict[str, Group]()
        self._alone = source.borrowed or spec.process_per_copy
        self._source = dataclasses.replace(source, num_envs=None)
        # Everything runs in this process, where it can be watched, and no failure is forgiven.
        self._spec = spec.replace(restart=False, process_per_copy=False)
        self._seed = spawn(seed, Stream.ENVS)
        self._steps = COMPARED_STEPS

    def run(self, seconds: float, max_steps: int) -> None:
        with self._open() as envs:
            self.groups = envs.groups
            self.report.groups = {name: _describe(group) for name, group in envs.groups.items()}
            self._survey(envs, seconds, max_steps)
            # Five replays at most follow, which together take little longer than `seconds`.
            affordable = int((self.report.steps_per_second or 0) * seconds / envs.num_envs / 5)
            self._steps = max(2, min(COMPARED_STEPS, affordable))
            used, vector = self._replay(envs), isinstance(envs, Vector)
            again = self._replay(envs) if vector else []
            # Box2D's world keeps traces of earlier episodes, so a used one repeats only its reset.
            drifts = type(_attribute(envs, "world")).__module__.startswith("Box2D")
        if drifts and (vector or self._source.borrowed):
            self._steps = 0
        if vector:
            self.report.notes.append("A VectorEnv gets fewer checks. Pass one of its environments.")
            self._repeats(used[: self._steps + 1], again)
        else:
            self._compare(used[:1] if drifts else used)

    def _compare(self, used: Trace) -> None:
        """Replay the seed in new copies, changing one circumstance at a time."""
        watcher = _Watcher()
        expected, again = self._replay_anew(watcher), self._replay_anew()
        if watcher.reused:
            self.report.problems.append(
                "The environment reuses a buffer: an observation that it had returned changed at a "
                "later call. Canter copies each one, but other programs won't. Return a new array."
            )
        if not (self._repeats(expected, again) and self._repeats(expected, used)):
            self.report.notes.append("Shared state can't be looked for until a seed repeats.")
            return
        if not agree(expected, self._replay_anew(_Watcher(disturbs=True))):
            self.report.problems.append(
                "The seed alone doesn't repeat an episode, because the environment draws from "
                "`np.random` or `random`. Canter gives each copy its own state of those, but "
                "other programs won't. Draw from `self.np_random`."
            )
        if not self._alone:
            self._pair(expected)

    @contextlib.contextmanager
    def reporting(self, context: str) -> Iterator[None]:
        """Turn an error into a problem."""
        try:
            yield
        except (EnvError, InputError) as error:
            message = str(error).removeprefix("Copy 0 of the environment: ")
            self.report.problems.append(context + message)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            self.report.problems.append(
                f"{context}The environment raised {type(error).__name__}: {error} "
                f"({place.filename}, line {place.lineno}, in {place.name})."
            )

    def _survey(self, envs: Envs, seconds: float, max_steps: int) -> None:
        """Measure the speed and the return, and look for values out of bounds and for an end."""
        report, returns, busy = self.report, list[float](), 0.0
        bounds, deadline = _Bounds(envs, report.problems), perf_counter() + seconds
        bounds.look()
        for ended, took in play(envs, self._seed):
            bounds.look()
            returns += [episode.total_reward for episode in ended]
            report.steps, busy = report.steps + envs.num_envs, busy + took
            enough = len(returns) >= _ENOUGH_EPISODES and report.steps >= _ENOUGH_STEPS
            if enough or report.steps >= max_steps or perf_counter() > deadline:
                break
        report.steps_per_second, report.episodes = report.steps / busy, len(returns)
        limit = self._spec.time_limit or getattr(_attribute(envs, "spec"), "max_episode_steps", 0)
        if returns:
            report.mean_return = statistics.fmean(returns)
        elif limit and limit > report.steps // envs.num_envs:
            report.notes.append(
                f"No episode ended in {report.steps:,} steps. The time limit is {limit:,}."
            )
        else:
            report.problems.append(
                f"No episode ended in {report.steps:,} random steps, and evaluation needs whole "
                "ones. Unless they are just longer, return `truncated` or set `env.time_limit`."
            )

    def _repeats(self, one: Trace, other: Trace) -> bool:
        if not (same := agree(one, other)):
            self.report.problems.append(
                "The same seed and the same actions gave different episodes. Call "
                "`super().reset(seed=seed)` in `reset`, draw only from `self.np_random`, and "
                "keep nothing from earlier episodes, on `self` or in the class or module."
            )
        return same

    def _pair(self, expected: Trace) -> None:
        with self.reporting("With two copies in one process (see `env.process_per_copy`): "):
            with self._open(copies=2) as envs:
                if agree(expected, self._replay(envs, rows=1)):
                    return
            self.report.problems.append(SHARED_STATE)

    def _open(self, copies: int = 1, watcher: "_Watcher | None" = None) -> Envs:
        spec = self._spec
        if watcher:
            last = {"name": f"{__name__}:{_watched.__name__}", "kwargs": {"watcher": watcher}}
            spec = spec.replace(wrappers=[*spec.wrappers, last])
        return build_envs(self._source, spec, copies, self._seed, workers=0)

    def _replay_anew(self, watcher: "_Watcher | None" = None) -> Trace:
        with self._open(watcher=watcher) as envs:
            return self._replay(envs)

    def _replay(self, envs: Envs, rows: int | None = None) -> Trace:
        return replay(envs, self._seed, self._steps, rows)


class _Bounds:
    """Reports each `Box` of the observations the first time that a value is outside it."""

    def __init__(self, envs: Envs, problems: list[str]) -> None:
        self._problems, self._boxes = problems, {}
        for name, group in envs.groups.items():
            whose = "" if group.agents == (SOLO,) else f" of {name!r}"
            sets = [found.path for found in sets_in(group.observation_space)]
            for leaf in leaves(group.observation_space):
                if isinstance(leaf.space, gymnasium.spaces.Box):
                    low, high = (x.astype(float) for x in (leaf.space.low, leaf.space.high))
                    wide = low - _SLACK * abs(low), high + _SLACK * abs(high)
                    inside = [path for path in sets if leaf.path[: len(path)] == path]
                    self._boxes[leaf.name("obs") + whose] = envs.frames[name], leaf, inside, *wide

    def look(self) -> None:
        for name, (frame, leaf, inside, low, high) in list(self._boxes.items()):
            ended = frame.terminated | frame.truncated
            for view, there in ((frame.next_view, frame.acted | ended), (frame.view, frame.turn)):
                values = at(view.obs, leaf.path)[there]
                outside = (values < low) | (values > high)
                for path in inside:  # Padding is not the environment's doing.
                    outside[at(view.obs, path)[PRESENT][there] == 0] = False
                if outside.any():
                    row, *index = np.argwhere(outside)[0].tolist()
                    value, *ends = (
                        x[*index] for x in (values[row], leaf.space.low, leaf.space.high)
                    )
                    self._problems.append(
                        f"{name} left its space: {f'element {index}' if index else 'it'} was "
                        f"{value:.7g}, outside [{ends[0]:.7g}, {ends[1]:.7g}]. Widen the bounds, "
                        "or clip the value."
                    )
                    del self._boxes[name]
                    break


class _Watcher:
    """Sees the very objects that an environment returns, which a batch only copies from."""

    def __init__(self, disturbs: bool = False) -> None:
        self.disturbs = disturbs
        """Whether the global generators are moved on before a seeded reset."""
        self.reused = False
        self._last: Any = None
        self._contents = _contents(None)

    def call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self.disturbs and kwargs.get("seed") is not None:
            np.random.random(), random.random()
        result = method(*args, **kwargs)
        self.reused |= _contents(self._last) != self._contents
        if result is not None:  # A turn-based environment gives observations from `observe`.
            self._last, self._contents = result[0], _contents(result[0])
        return result


class _Watched:
    """Stands in for any environment."""

    def __init__(self, env: Any, watcher: _Watcher) -> None:
        self.env, self._watcher = env, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, **kwargs: Any) -> Any:
        return self._watcher.call(self.env.reset, **kwargs)

    def step(self, action: Any) -> Any:
        return self._watcher.call(self.env.step, action)


class _WatchedTurns(_Watched):
    def observe(self, agent: Any) -> Any:
        return self._watcher.call(lambda: (self.env.observe(agent),))[0]


class _WatchedGymnasium(_Watched, gymnasium.Wrapper):
    """Gymnasium's wrappers, such as a time limit, take only its own kind."""

    def __init__(self, env: Any, watcher: _Watcher) -> None:
        gymnasium.Wrapper.__init__(self, env)
        self._watcher = watcher


def _watched(env: Any, watcher: _Watcher) -> _Watched:
    if is_turn_based(env):
        return _WatchedTurns(env, watcher)
    return (_WatchedGymnasium if isinstance(env, gymnasium.Env) else _Watched)(env, watcher)


def _attribute(envs: Envs, name: str) -> Any:
    with contextlib.suppress(InputError, AttributeError):
        return envs.call(name)[0]
    return None


def _contents(obs: Any) -> Any:
    if isinstance(obs, Mapping):
        return {key: _contents(part) for key, part in obs.items()}
    if isinstance(obs, list | tuple):
        return [_contents(part) for part in obs]
    return np.asarray(obs).tobytes() if hasattr(obs, "__array__") else repr(obs)


def _describe(group: Group) -> dict[str, Any]:
    return {
        "agents": list(group.agents),
        "observation_space": " ".join(str(group.observation_space).split()),
        "action_space": " ".join(str(group.action_space).split()),
        "masked": group.masked,
    }

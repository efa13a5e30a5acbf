"""Random play, and then replays of one seed that must agree."""

import contextlib
import dataclasses
import statistics
import traceback
from collections.abc import Iterator
from time import perf_counter
from typing import Any

from canter.checking.bounds import Bounds
from canter.checking.findings import Findings
from canter.checking.watcher import Watcher, watched
from canter.envs.batch import Layout
from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.naming import name_of
from canter.envs.source import Source
from canter.envs.spec import EnvSpec
from canter.envs.trace import COMPARED_STEPS, SHARED_STATE, Trace, agree, play, replay
from canter.envs.vector import Vector
from canter.errors import EnvError, InputError
from canter.seeds import Stream, spawn
from canter.spaces.group import Group, is_solo

_ENOUGH_EPISODES, _ENOUGH_STEPS = 20, 1_000
_SEED_GYMNASIUM = "Call `super().reset(seed=seed)` in `reset`, draw only from `self.np_random`"
_SEED_PETTINGZOO = (
    "Draw from one generator, which `reset` replaces only `if seed is not None`, since later "
    "resets get no seed"
)


class Checker:
    def __init__(self, source: Source, spec: EnvSpec, seed: int) -> None:
        self.found, self.groups = Findings(), dict[str, Group]()
        self._alone = source.borrowed or spec.process_per_copy
        self._source = dataclasses.replace(source, num_envs=None)
        # Everything runs in this process, where it can be watched, and no failure is forgiven.
        self._spec = spec.replace(restart=False, process_per_copy=False)
        self._seed = spawn(seed, Stream.ENVS)
        self._steps = COMPARED_STEPS

    def run(self, seconds: float, max_steps: int) -> None:
        with self._open() as envs:
            self.groups = envs.groups
            self._survey(envs, seconds, max_steps)
            # Five replays at most follow, which together take little longer than `seconds`.
            affordable = int((self.found.steps_per_second or 0) * seconds / envs.num_envs / 5)
            self._steps = max(2, min(COMPARED_STEPS, affordable))
            used, vector = self._replay(envs), isinstance(envs, Vector)
            again = self._replay(envs) if vector else []
            # Box2D's world keeps traces of earlier episodes, so a used one repeats only its reset.
            drifts = type(_attribute(envs, "world")).__module__.startswith("Box2D")
        if drifts and (vector or self._source.borrowed):
            self._steps = 0
        if vector:
            self.found.notes.append("A VectorEnv gets fewer checks. Pass one of its environments.")
            self._repeats(used[: self._steps + 1], again)
        else:
            self._compare(used[:1] if drifts else used)

    def _compare(self, used: Trace) -> None:
        """Replay the seed in new copies, changing one circumstance at a time."""
        watcher = Watcher()
        expected, again = self._replay_anew(watcher), self._replay_anew()
        if watcher.reused:
            self.found.problems.append(
                "The environment reuses a buffer: an observation that it had returned changed at a "
                "later call. Canter copies each one, but other programs won't. Return a new array."
            )
        if not (self._repeats(expected, again) and self._repeats(expected, used)):
            self.found.notes.append("Shared state can't be looked for until a seed repeats.")
            return
        if not agree(expected, self._replay_anew(Watcher(disturbs=True))):
            self.found.problems.append(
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
            self.found.problems.append(context + message)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            self.found.problems.append(
                f"{context}The environment raised {type(error).__name__}: {error} "
                f"({place.filename}, line {place.lineno}, in {place.name})."
            )

    def _survey(self, envs: Envs, seconds: float, max_steps: int) -> None:
        """Measure the speed and the return, and look for values out of bounds and for an end."""
        found, returns, busy = self.found, list[float](), 0.0
        bounds, deadline = Bounds(envs, found.problems), perf_counter() + seconds
        bounds.look()
        for ended, took in play(envs, self._seed):
            bounds.look()
            returns += [episode.total_reward for episode in ended]
            found.steps, busy = found.steps + envs.num_envs, busy + took
            enough = len(returns) >= _ENOUGH_EPISODES and found.steps >= _ENOUGH_STEPS
            if enough or found.steps >= max_steps or perf_counter() > deadline:
                break
        found.steps_per_second, found.episodes = found.steps / busy, len(returns)
        limit = self._spec.time_limit or getattr(_attribute(envs, "spec"), "max_episode_steps", 0)
        if returns:
            found.mean_return = statistics.fmean(returns)
        elif limit and limit > found.steps // envs.num_envs:
            found.notes.append(
                f"No episode ended in {found.steps:,} steps. The time limit is {limit:,}."
            )
        else:
            found.problems.append(
                f"No episode ended in {found.steps:,} random steps, and evaluation needs whole "
                "ones. Return `truncated`, or set `env.time_limit`. If they are just longer, "
                "allow the check more `seconds`."
            )

    def _repeats(self, one: Trace, other: Trace) -> bool:
        if not (same := agree(one, other)):
            self.found.problems.append(
                "The same seed and the same actions gave different episodes. "
                f"{_SEED_GYMNASIUM if is_solo(self.groups) else _SEED_PETTINGZOO}, and keep "
                "nothing else from earlier episodes, on `self` or in the class or module."
            )
        return same

    def _pair(self, expected: Trace) -> None:
        with self.reporting("With two copies in one process (see `env.process_per_copy`): "):
            with self._open(copies=2) as envs:
                if agree(expected, self._replay(envs, rows=1)):
                    return
            self.found.problems.append(SHARED_STATE)

    def _open(self, copies: int = 1, watcher: Watcher | None = None) -> Envs:
        spec = self._spec
        if watcher:
            last = {"name": name_of(watched), "kwargs": {"watcher": watcher}}
            spec = spec.replace(wrappers=[*spec.wrappers, last])
        return build_envs(self._source, spec, copies, self._seed, layout=Layout(range(copies)))

    def _replay_anew(self, watcher: Watcher | None = None) -> Trace:
        with self._open(watcher=watcher) as envs:
            return self._replay(envs)

    def _replay(self, envs: Envs, rows: int | None = None) -> Trace:
        return replay(envs, self._seed, self._steps, rows)


def _attribute(envs: Envs, name: str) -> Any:
    with contextlib.suppress(InputError, AttributeError):
        return envs.call(name)[0]
    return None

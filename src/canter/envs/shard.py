"""The copies that one process steps."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from canter.envs.buffers import Buffers, check_same
from canter.envs.contract import Episode
from canter.envs.copies import Copy
from canter.envs.fingerprint import fingerprint, modules_behind, pickled_mark
from canter.envs.layers import layers
from canter.envs.parallel import ParallelCopy
from canter.envs.plan import Plan, is_team, is_turn_based
from canter.envs.simulator import Simulator
from canter.envs.solo import SoloCopy
from canter.envs.turns import TurnBasedCopy
from canter.errors import EnvError, InputError
from canter.seeds import spawn
from canter.spaces.group import Group

IDLE = -1


class Failure(NamedTuple):
    """A copy raised or was lost, and `restart` is on."""

    copy: int
    error: BaseException


class Shard:
    """Runs each command on its copies in turn, and says which copy an error came from."""

    def __init__(self, plan: Plan, allocate: Callable[[int], Any], progress: Any = None) -> None:
        self._plan, self._allocate = plan, allocate
        self._progress = [IDLE, 0] if progress is None else progress
        """The copy being called and a count of replayed steps, for a parent that is watching."""
        self._copies: dict[int, Copy] = {}
        self._active: Any = None
        self.buffers: Buffers = None  # type: ignore[assignment]

    def build(
        self,
        indices: Sequence[int],
        built_from: np.random.SeedSequence,
        seed: np.random.SeedSequence,
        attributes: dict[str, Any],
    ) -> dict[str, Group]:
        """Build and reset the copies, in place of any that were there."""
        for i in indices:
            with self._calling(i), contextlib.ExitStack() as unless_built:
                if i in self._copies:
                    self._copies.pop(i).simulator.close()
                simulator = Simulator(self._plan, i, spawn(built_from, i))
                unless_built.callback(simulator.close)
                for name, value in attributes.items():
                    simulator.set_attr(name, value)
                env = simulator.env
                kind = (
                    TurnBasedCopy
                    if is_turn_based(env)
                    else ParallelCopy
                    if is_team(env)
                    else SoloCopy
                )
                copy = kind(simulator, i, spawn(seed, i))
                if self.buffers is None:
                    self.buffers = Buffers(copy.groups, self._plan.num_envs, self._allocate)
                    self._active = self.buffers.active.data
                check_same(self.buffers.groups, copy.groups, i)
                copy.attach(self.buffers)
                self._copies[i] = copy
                unless_built.pop_all()
        self._copies = dict(sorted(self._copies.items()))
        return self.buffers.groups if self.buffers else {}

    def step(self) -> list[Any]:
        """Return the episodes that ended, and a `Failure` for each copy to restart."""
        ended: list[Episode | Failure] = []
        progress, active = self._progress, self._active
        for i, copy in self._copies.items():
            if not active[i]:
                self.buffers.rest(i)
                continue
            progress[0] = i
            try:
                if episodes := copy.step():
                    ended += episodes
            except (Exception, SystemExit) as error:
                if not self._may_restart(error):
                    raise blame(error, i)  # noqa: B904
                ended.append(Failure(i, blame(error, i)))
        progress[0] = IDLE
        return ended

    def reset(self, seed: np.random.SeedSequence | None) -> list[Failure | None]:
        def reset(i: int, copy: Copy) -> Failure | None:
            try:
                copy.reset(None if seed is None else spawn(seed, i))
            except (Exception, SystemExit) as error:
                if not self._may_restart(error):
                    raise
                return Failure(i, blame(error, i))
            return None

        return self._each(reset)

    def keep_info(self, keys: Sequence[str]) -> list[None]:
        self._plan = self._plan.keeping(keys)
        return self._each(lambda _, copy: setattr(copy.simulator, "plan", self._plan))

    def info(self) -> list[dict[str, Any]]:
        def read(i: int, copy: Copy) -> dict[str, Any]:
            stepped = any(frame.acted[i].any() for frame in self.buffers.frames.values())
            return {key: copy.pick_info(key) if stepped else None for key in self._plan.info_keys}

        return self._each(read)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        return self._each(lambda _, copy: copy.simulator.call(name, args, kwargs))

    def call_one(self, copy: int, name: str, args: tuple[Any, ...]) -> Any:
        with self._calling(copy):
            return self._copies[copy].simulator.call(name, args, {})

    def set_attr(self, name: str, value: Any) -> list[None]:
        return self._each(lambda _, copy: copy.set_attr(name, value))

    def fingerprints(self) -> dict[str, bytes]:
        return {module: fingerprint(module) for module in modules_behind(self._classes())}

    def shared_mark(self) -> bytes:
        return pickled_mark((sorted(self.fingerprints().items()), self._classes(), self._plan))

    def unfinished(self) -> list[Episode]:
        return self._each(lambda _, copy: copy.episode())

    def snapshot(self) -> list[tuple[dict[str, Any], bytes] | None]:
        return self._each(lambda _, copy: copy.snapshot())

    def restore(self, saved: list[tuple[dict[str, Any], bytes]]) -> list[bool]:
        def beat() -> None:
            self._progress[1] += 1

        def replay(i: int, copy: Copy) -> bool:
            try:
                return copy.restore(*saved[i], beat)
            except Exception:  # Once a replay strays, its actions may be illegal ones.
                return False

        return self._each(replay)

    def close(self) -> None:
        while self._copies:
            self._copies.popitem()[1].simulator.close()

    def _classes(self) -> list[type]:
        return [type(x) for copy in self._copies.values() for x in layers(copy.simulator.env)]

    def _may_restart(self, error: BaseException) -> bool:
        return self._plan.restart and not isinstance(error, InputError)

    def _each(self, function: Callable[[int, Copy], Any]) -> list[Any]:
        results = []
        for i, copy in self._copies.items():
            with self._calling(i):
                results.append(function(i, copy))
        return results

    @contextlib.contextmanager
    def _calling(self, copy: int) -> Iterator[None]:
        self._progress[0] = copy
        with blaming(copy):
            yield
        self._progress[0] = IDLE


@contextlib.contextmanager
def blaming(copy: int) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise blame(error, copy)  # noqa: B904


def blame(error: BaseException, copy: int) -> BaseException:
    """Name the copy: in the message of Canter's own error, and in a note under the user's."""
    if isinstance(error, SystemExit):
        return exited(error, f"Copy {copy} of the environment")
    if type(error) is EnvError:
        error.args = (f"Copy {copy} of the environment: {error}",)
    elif not isinstance(error, InputError):
        error.add_note(f"Raised by copy {copy} of the environment.")
    return error


def exited(request: SystemExit, who: str) -> EnvError:
    """Return the error for an environment's `sys.exit`, which would pass for a run's success."""
    error = EnvError(f"{who} exited with code {request.code or 0!r}, by calling `sys.exit`.")
    error.__cause__ = request
    return error

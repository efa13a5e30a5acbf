"""One user's environment, with the random state and the attributes that belong to it."""

import contextlib
import weakref
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np

from canter.envs.layers import call, layers, set_attr
from canter.envs.plan import OLD_API, Plan, is_turn_based
from canter.envs.randomness import Globals, generators_named, get_state, is_generator, set_state
from canter.errors import InputError
from canter.seeds import spawn
from canter.spaces.leaves import leaves

AFTER_RESTART, AFTER_RESTORE = 2**31, 2**31 + 1
"""Branches of a batch's seed that no copy has."""
_BUILD, _GLOBALS, _SPACES = range(3)
_open: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()


def reset_seed(seed: np.random.SeedSequence) -> int:
    """Return the number for `reset(seed=...)`, small enough for a simulator written in C."""
    return int(seed.generate_state(1)[0] >> 1)


def claim(env: Any, owner: object) -> int:
    """Note that `owner` steps what a factory has just returned, unless another does."""
    identity = id(layers(env)[-1])
    if _open.setdefault(identity, owner) is not owner:
        raise InputError(
            "The factory returned the same environment twice, so its copies would step each "
            "other. Build a new one in each call, or pass the instance itself."
        )
    return identity


def release(env: Any, owner: object, claimed: int) -> None:
    """Close `env`, if `owner` still has the claim that `claim` returned."""
    if _open.get(claimed) is owner:
        del _open[claimed]
        # An error here would only bury the one that led to closing.
        with contextlib.suppress(Exception, SystemExit):
            env.close()


class Simulator:
    """Builds an environment, and makes every call to it."""

    step: Callable[[Any], Any]
    """The environment's own method, once it is seen to need no global random state."""

    def __init__(self, plan: Plan, copy: int, seed: np.random.SeedSequence) -> None:
        self.plan = plan
        self.attributes: dict[str, Any] = {}
        self.globals = Globals(spawn(seed, _BUILD))
        self.step = self._step_on_own_globals
        self._generators: dict[tuple[int, str], Any] = {}
        """What holds each generator, by its place among the holders and the attribute's name."""
        self.env = self.globals.run(plan.make, copy)
        self._owned = not plan.source.borrowed
        self._claim = claim(self.env, self) if self._owned else 0
        try:
            self.env = self.globals.run(plan.wrap, self.env)
        except BaseException:
            self.close()
            raise
        self._turn_based = is_turn_based(self.env)
        classes: list[Any] = [type(layer) for layer in layers(self.env)]
        named = set[str]().union(*map(generators_named, classes))
        self._samples = "spaces" in named
        self.globals.used |= named - {"spaces"}

    def seed(self, seed: np.random.SeedSequence) -> int:
        """Seed what `reset` doesn't reach, and return the number to give it."""
        self.globals.seed(spawn(seed, _GLOBALS))
        for i, space in enumerate(self._spaces()):
            space.seed(reset_seed(spawn(seed, _SPACES, i)))
        self._find_generators()
        return reset_seed(seed)

    def reset(self, seed: int | None = None, **options: Any) -> tuple[Any, Any]:
        kwargs: dict[str, Any] = {} if seed is None else {"seed": seed}
        if options or self.plan.reset_options is not None:
            kwargs["options"] = deepcopy(self.plan.reset_options or {}) | options
        result = self.run(self.env.reset, **kwargs)
        if self._turn_based:
            result = None, self.env.infos
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(OLD_API.format("its `reset` doesn't return `(obs, info)`"))
        if seed is not None:
            self._find_generators()
        return result

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call what calls the environment, on the copy's own global random state if it has one."""
        if self.globals.swapped:
            return self.globals.run(function, *args, **kwargs)
        return function(*args, **kwargs)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.globals.run(call, self.env, name, args, kwargs)

    def set_attr(self, name: str, value: Any) -> None:
        # Each copy has its own value, as it would in a worker.
        set_attr(self.env, name, deepcopy(value) if self._owned else value)
        self.attributes = self.attributes | {name: value}

    def random_state(self) -> tuple[dict[Any, Any], dict[str, Any]]:
        """Return the states of the generators that it holds, and of its global ones."""
        held = {key: get_state(vars(x).get(key[1])) for key, x in self._generators.items()}
        return held, self.globals.state()

    def set_random_state(
        self, state: tuple[dict[Any, Any], dict[str, Any]], used: list[str]
    ) -> None:
        for key, held in state[0].items():
            set_state(getattr(self._generators[key], key[1]), held)
        self.globals.set_state(state[1], used)
        self.step = self._step_on_own_globals

    def close(self) -> None:
        release(self.env, self, self._claim)

    def _step_on_own_globals(self, action: Any) -> Any:
        if not self.globals.swapped:
            self.step = self.env.step
        try:
            return self.globals.run(self.env.step, action)
        except ValueError as error:
            if "(expected 5, got 4)" in str(error):  # A wrapper met the old values first.
                raise InputError(OLD_API.format("its `step` returns four values")) from error
            raise

    def _spaces(self) -> list[gymnasium.Space]:
        """Return the spaces that the environment might sample from, made its own."""
        env, found = getattr(self.env, "unwrapped", self.env), []
        for name in ("observation_space", "action_space") if self._samples else ():
            if isinstance(shared := getattr(type(env), name, None), gymnasium.Space):
                vars(env).setdefault(name, deepcopy(shared))
            if isinstance(space := getattr(env, name, None), gymnasium.Space):
                found += [leaf.space for leaf in leaves(space)]
        return found

    def _find_generators(self) -> None:
        self._generators = {
            (place, name): holder
            for place, holder in enumerate((*layers(self.env), *self._spaces()))
            for name, value in getattr(holder, "__dict__", {}).items()
            if is_generator(value)
        }

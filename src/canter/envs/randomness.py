"""A copy's random state: the generators that it holds, and its own share of the global ones."""

import functools
import random
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

WATCHED_CALLS = 32
"""How many of a copy's first calls run on its own global state, to see whether it draws."""

_LIBRARIES = {"abc", "builtins", "gymnasium", "pettingzoo", "typing"}
Generator = np.random.Generator | np.random.RandomState | random.Random


class Globals:
    """One copy's own state of `np.random` and `random`, swapped in for the length of a call."""

    def __init__(self, seed: np.random.SeedSequence) -> None:
        self.used: set[str] = set()
        self._watch = WATCHED_CALLS
        self.swapped = {"numpy", "python"}
        self._start(seed)

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` on this copy's state, and put the caller's back."""
        numpy, python = "numpy" in self.swapped, "python" in self.swapped
        if numpy:
            bits, numpy_state = np.random.get_bit_generator(), np.random.get_state(legacy=False)
            np.random.set_bit_generator(self._numpy)
        if python:
            python_state = random.getstate()
            random.setstate(self._python)
        try:
            return function(*args, **kwargs)
        finally:
            if python:
                self._python = random.getstate()
                random.setstate(python_state)
            if numpy:
                np.random.set_bit_generator(bits)
                if numpy_state["has_gauss"]:  # A swap drops the spare of a pair of normals.
                    np.random.set_state(numpy_state)
            if self._watch:
                self._watch -= 1
                if not self._watch:
                    self._notice()
                    self.swapped = self.used

    def seed(self, seed: np.random.SeedSequence) -> None:
        if self.swapped:
            self._notice()
            self._start(seed)

    def state(self) -> dict[str, Any]:
        states: dict[str, Any] = {}
        if "numpy" in self.swapped:
            states["numpy"] = self._numpy.state
        if "python" in self.swapped:
            states["python"] = self._python
        return states

    def set_state(self, states: dict[str, Any], used: Iterable[str]) -> None:
        self.used.update(used)
        self.swapped.update(used)
        if "numpy" in states:
            self._numpy.state = states["numpy"]
        self._python = states.get("python", self._python)

    def seen(self) -> set[str]:
        """Return which of the two the copy has drawn from, or names in its code."""
        self._notice()
        return self.used

    def _start(self, seed: np.random.SeedSequence) -> None:
        self._numpy = np.random.MT19937(seed)
        self._python = random.Random(seed.generate_state(4).tobytes()).getstate()
        self._untouched = self._marks()

    def _marks(self) -> dict[str, Any]:
        state = self._numpy.state["state"]
        return {"numpy": (state["pos"], state["key"].tobytes()), "python": self._python}

    def _notice(self) -> None:
        self.used.update(key for key, mark in self._marks().items() if mark != self._untouched[key])


@functools.lru_cache(maxsize=64)
def globals_named(cls: type) -> frozenset[str]:
    """Return which global generators the code of `cls` names, since a draw may be a rare one."""
    named = set()
    packages = {base.__module__.partition(".")[0] for base in cls.__mro__} - _LIBRARIES
    pending: list[Any] = [cls]
    visited = set()
    while pending:
        found = pending.pop()
        if found in visited or str(found.__module__).partition(".")[0] not in packages:
            continue
        visited.add(found)
        if isinstance(found, type):
            parts = [*found.__bases__, *vars(found).values()]
            parts = [x.__func__ if isinstance(x, staticmethod | classmethod) else x for x in parts]
        else:
            names = set(_names(found.__code__))
            parts = [found.__globals__[name] for name in names if name in found.__globals__]
            owners = [x.__self__ if _is_method(x) else x for x in parts]
            if any(x is random or x is random.random.__self__ for x in owners):  # type: ignore[attr-defined]
                named.add("python")
            through_numpy = "random" in names and any(x is np for x in parts)
            direct = any(x is np.random or isinstance(x, np.random.RandomState) for x in owners)
            if (through_numpy or direct) and not names & {"default_rng", "RandomState"}:
                named.add("numpy")
        pending += [x for x in parts if isinstance(x, type | types.FunctionType)]
    return frozenset(named)


def get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate() if type(generator) is random.Random else None


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif type(generator) is random.Random:
        generator.setstate(state)


def _is_method(value: Any) -> bool:
    return isinstance(value, types.MethodType | types.BuiltinMethodType)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)

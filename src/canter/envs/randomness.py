"""A copy's random state: the generators that it holds, and its own share of the global ones."""

import dis
import functools
import inspect
import random
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

WATCHED_CALLS = 32
"""How many of a copy's first calls run on its own global state, to see whether it draws."""

_METHODS = types.MethodType, types.BuiltinMethodType
_SAMPLE = object()
_LIBRARIES = {"abc", "builtins", "gymnasium", "pettingzoo", "typing"}

_NUMPY: Any = np.random  # The type stubs of older releases leave out its bit generator.


class Globals:
    """One copy's own state of `np.random` and `random`, swapped in for the length of a call."""

    _python: tuple[Any, ...]

    def __init__(self, seed: np.random.SeedSequence) -> None:
        self.used: set[str] = set()
        self._watch = WATCHED_CALLS
        self.swapped = {"numpy", "python"}
        self._start(seed)

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` on this copy's state, and put the caller's back."""
        numpy, python = "numpy" in self.swapped, "python" in self.swapped
        if numpy:
            bits, numpy_state = _NUMPY.get_bit_generator(), np.random.get_state(legacy=False)
            _NUMPY.set_bit_generator(self._numpy)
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
                _NUMPY.set_bit_generator(bits)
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
def generators_named(cls: type) -> frozenset[str]:
    """Return which of `numpy`, `python` and `spaces` the code of `cls` may draw from.

    Watching the first calls would miss a draw that is rare.
    """
    named: set[str] = set()
    functions: dict[str, Any] = {"numpy": np.random.rand, "python": random.random}
    owners = {key: function.__self__ for key, function in functions.items()}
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
            parts = list(_globals_read(found.__code__, found.__globals__))
            bound = [x.__self__ for x in parts if isinstance(x, _METHODS)]
            named.update(key for key, owner in owners.items() if any(x is owner for x in bound))
            if any(x is _SAMPLE for x in parts):
                named.add("spaces")
        pending += [x for x in parts if isinstance(x, type | types.FunctionType)]
    return frozenset(named)


def is_generator(value: Any) -> bool:
    """Say whether `value` has random state. An Atari emulator has, for its sticky actions."""
    ordinary = np.random.Generator | np.random.RandomState | random.Random
    return isinstance(value, ordinary) or _is_emulator(value)


def get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    if _is_emulator(generator):
        return generator.cloneState(include_rng=True).serialize().hex()
    return generator.getstate() if type(generator) is random.Random else None


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif type(generator) is random.Random:
        generator.setstate(state)
    elif _is_emulator(generator):
        generator.restoreState(type(generator.cloneState())(bytes.fromhex(state)))


def _is_emulator(value: Any) -> bool:
    return type(value).__name__ == "ALEInterface"


def _globals_read(code: types.CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """Yield each global that `code` reads, and what it reads from a module, as `np.random.rand`.

    Any use of the name `sample`, which is how a space is drawn from, yields `_SAMPLE`.
    """
    value = None
    for instruction in dis.get_instructions(code):
        if instruction.argval == "sample":
            yield _SAMPLE
        if instruction.opname == "LOAD_GLOBAL":
            value = namespace.get(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and inspect.ismodule(value):
            value = vars(value).get(instruction.argval)
        elif isinstance(instruction.argval, types.CodeType):
            yield from _globals_read(instruction.argval, namespace)
        elif instruction.opname != "EXTENDED_ARG":
            value = None
        if value is not None:
            yield value

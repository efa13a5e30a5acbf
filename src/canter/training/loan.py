"""A live environment, which is never copied, so that evaluation must borrow it from training."""

import contextlib
from collections.abc import Iterator
from typing import Any

from canter.envs.json_values import decode, encode
from canter.errors import InputError
from canter.training.standing import Standing
from canter.training.stepped import SteppedCollector


class Loan:
    """Callbacks get this in place of the copies, so that evaluation can undo what they set."""

    def __init__(self, collector: SteppedCollector, standing: Standing) -> None:
        self.collector, self._envs, self._standing = collector, collector.envs, standing
        self.num_envs, self.workers, self.groups = self._envs.num_envs, 0, self._envs.groups

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        return self._envs.call(name, *args, **kwargs)

    def set_attr(self, name: str, value: Any) -> None:
        if name not in self._standing.first_attributes and not callable(value):
            # One that is new, or that no checkpoint could hold, has no first value to go back to.
            firsts = []
            with contextlib.suppress(InputError, TypeError):
                firsts = list(map(encode, self.call(name)))
            if any(first != firsts[0] for first in firsts):
                raise InputError(
                    f"The live environment's copies differ in {name!r}, and evaluation couldn't "
                    "have that back once it is set. Give the run an `evaluation.env` of its own."
                )
            self._standing.first_attributes |= {name: firsts[0]} if firsts else {}
        self._envs.set_attr(name, value)

    def is_possible(self, cap: int) -> bool:
        """Say whether an episode has just ended, or has gone on for `cap` steps."""
        waited = (self._standing.env_steps - self._standing.logged_at) / self.num_envs
        return self.collector.between_episodes() or waited >= cap

    @contextlib.contextmanager
    def as_it_came(self) -> Iterator[None]:
        first = self._standing.first_attributes
        now = {name: self.call(name)[0] for name in first}
        try:
            for name, value in first.items():
                self._envs.set_attr(name, decode(value))
            yield
        finally:
            for name, value in now.items():
                self._envs.set_attr(name, value)

"""Asynchronous advantage actor-critic (Mnih et al., 2016): A2C in several processes at once.

The workers share Adam's statistics where the paper shares RMSProp's, and each has several copies.
"""

from typing import Literal

from canter.algorithms.a2c import A2C
from canter.algorithms.asynchronous import Asynchronous


class A3C(Asynchronous, A2C):
    """A2C in workers that each act and learn, and share their weights without locks."""

    name: Literal["a3c"] = "a3c"  # type: ignore[assignment]
    """Which algorithm."""
    asynchronous: Literal[True] = True
    """Always: the synchronous form is `a2c`."""

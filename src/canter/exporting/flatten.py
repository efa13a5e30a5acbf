"""A JAX function as one list of simple equations, with no calls, loops or dead code."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn, Literal

from canter.exporting.rewrites import rewrite_of

_CALLS = {"checkpoint", "closed_call", "custom_jvp_call", "custom_vjp_call", "jit", "remat2"}


def flatten(function: Callable[..., Any], shapes: Sequence[Any]) -> Any:
    """Return the closed jaxpr of a function of arrays."""
    return jax.make_jaxpr(functools.partial(_inline, jax.make_jaxpr(function)(*shapes)))(*shapes)


def live(jaxpr: Any) -> list[JaxprEqn]:
    """Return the equations that the outputs depend on."""
    needed, kept = {id(x) for x in jaxpr.outvars}, []
    for eqn in reversed(jaxpr.eqns):
        if any(id(x) in needed for x in eqn.outvars):
            needed.update(map(id, eqn.invars))
            kept.append(eqn)
    return kept[::-1]


def is_key(aval: Any) -> bool:
    return jnp.issubdtype(aval.dtype, jax.dtypes.prng_key)


def _inline(closed: Any, *arguments: Any) -> list[Any]:
    jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
    values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *arguments), strict=True))

    def read(x: Any) -> Any:
        return x.val if isinstance(x, Literal) else values[x]

    for eqn in live(jaxpr):
        values.update(zip(eqn.outvars, _apply(eqn, [*map(read, eqn.invars)]), strict=True))
    return [*map(read, jaxpr.outvars)]


def _apply(eqn: JaxprEqn, arguments: list[Any]) -> Sequence[Any]:
    name, params = eqn.primitive.name, eqn.params
    outputs: list[Any] = [x.aval for x in eqn.outvars]
    if all(0 in x.shape for x in outputs):
        # Runtimes disagree on empty arrays, such as a discrete action's parameters.
        return [jnp.zeros(x.shape, x.dtype) for x in outputs]
    if name in _CALLS:
        return _inline(params.get("call_jaxpr") or params["jaxpr"], *arguments)
    if name == "scan":
        return _unroll(eqn, arguments)
    if name == "cond":
        branches = [_inline(branch, *arguments[1:]) for branch in params["branches"]]
        return [lax.select_n(arguments[0], *cases) for cases in zip(*branches, strict=True)]
    if name == "concatenate":
        arguments = [x for x in arguments if 0 not in x.shape]
    if rewrite := rewrite_of(eqn):
        return _inline(jax.make_jaxpr(functools.partial(rewrite, **params))(*arguments), *arguments)
    result = eqn.primitive.bind(*arguments, **params)
    return result if eqn.primitive.multiple_results else [result]


def _unroll(eqn: JaxprEqn, arguments: list[Any]) -> list[Any]:
    """What is scanned has one more axis outside the body than in it, in every version of JAX."""
    body, times = eqn.params["jaxpr"], range(eqn.params["length"])
    order = slice(None, None, -1 if eqn.params["reverse"] else 1)

    def unscanned(outside: Sequence[Any], inside: Sequence[Any]) -> int:
        return sum(x.aval.ndim == own.ndim for x, own in zip(outside, inside, strict=True))

    end, carried = unscanned(eqn.invars, body.in_avals), unscanned(eqn.outvars, body.out_avals)
    constants, carry, rows = arguments[: end - carried], arguments[end - carried : end], []
    for t in times[order]:
        now = [lax.index_in_dim(x, t, keepdims=False) for x in arguments[end:]]
        results = _inline(body, *constants, *carry, *now)
        carry = results[:carried]
        rows.append([lax.expand_dims(x, [0]) for x in results[carried:]])
    return [*carry, *(lax.concatenate(column, 0) for column in zip(*rows[order], strict=True))]

"""Plain Python and NumPy values as JSON and back, with their types kept and nothing pickled."""

import warnings
from typing import Any

import numpy as np


def encode(value: Any) -> Any:
    """Return `value` as JSON, or raise a `TypeError`."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: encode(value.tolist()), "dtype": value.dtype.str}
    if type(value) is float and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [encode(part) for part in value]
    if type(value) is tuple:
        return {"tuple": [encode(part) for part in value]}
    if type(value) is dict:
        return {"dict": [[encode(key), encode(part)] for key, part in value.items()]}
    raise TypeError(f"a {type(value).__name__} can't be stored without pickling")


def decode(stored: Any) -> Any:
    """Return the value that `encode` was given."""
    match stored:
        case list():
            return [decode(part) for part in stored]
        case {"array": values, "dtype": dtype}:
            return np.array(decode(values), dtype)
        case {"scalar": number, "dtype": dtype}:
            return np.array(decode(number), dtype)[()]
        case {"float": text}:
            return float(text)
        case {"tuple": parts}:
            return tuple(decode(parts))
        case {"dict": pairs}:
            return dict(decode(pairs))
    return stored


def decode_attributes(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: decode(value) for name, value in stored.items()}


def encode_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return those that can be stored, and warn of the others."""
    stored = {}
    for name, value in attributes.items():
        try:
            stored[name] = encode(value)
        except TypeError as error:
            message = f"Set the environment's {name!r} again after resuming: {error}."
            warnings.warn(message, stacklevel=3)
    return stored

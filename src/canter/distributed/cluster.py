"""Joining a Ray cluster, and starting processes on its nodes."""

import contextlib
import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from canter.envs.naming import MIRROR
from canter.errors import InputError, require_extra

_ANSWER_SECONDS, _CLOSING_SECONDS = 3.0, 5.0
_HELD, _SLIVER = 0.99, 1e-4
"""Shares of a CPU. Asking for none, a process could land on a node that was given none to use."""
_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise a call that came after leaving would start a cluster of its own.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Under `uv run`, Ray would send the whole working folder and build another environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # How long it looks for a node on this machine.
    "RAY_gcs_server_request_timeout_seconds": "10",
}


class Lost(Exception):
    """A process on the cluster is gone or silent, through no exception of its own."""


class NodeProcess:
    """The base of what runs on a node. Its mirror stands in for the caller's disk."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._mirror = tempfile.TemporaryDirectory(prefix="canter-")
        os.environ.update(variables, **{MIRROR: os.path.realpath(self._mirror.name)})

    def close(self) -> None:
        self._mirror.cleanup()


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray, self._classes, self._reserved = ray, dict[type, Any](), 0
        self._free = int(ray.available_resources().get("CPU", 0))
        self.cpus = max(1, self._free)
        self._lock = threading.Lock()

    def reserve(self, processes: int) -> None:
        """Have the next `processes` hold a CPU each, as far as there are free ones.

        Any other fits in what they leave, so that after the loss of a node nothing waits for ever.
        """
        self._reserved = min(processes, self._free)

    def start(self, cls: type[NodeProcess], *args: Any) -> Any:
        with self._lock:
            remote = self._classes.setdefault(cls, self._ray.remote(cls))
            cpus = _HELD if self._reserved > 0 else _SLIVER * bool(self._free)
            self._reserved -= 1
            return remote.options(num_cpus=cpus, scheduling_strategy="SPREAD").remote(*args)

    def wait(self, call: Any, seconds: float) -> Any:
        """Return the answer to a call of a `NodeProcess`."""
        errors = self._ray.exceptions
        try:
            return self._ray.get(call, timeout=seconds)
        except errors.RayTaskError as error:
            raise error.cause from None
        except errors.GetTimeoutError:
            raise Lost(f"gave no answer in {seconds:g} seconds") from None
        except errors.RayError as error:
            # A start that failed has its reason there, such as that Canter isn't installed.
            failed = getattr(error, "actor_init_failed", False)
            why = f": {str(error).strip().splitlines()[-1]}" if failed else ""
            raise Lost(f"was lost with its process or its node{why}") from None

    def end(self, process: Any, closing: Any = None) -> None:
        """Kill a `NodeProcess`, once its `closing` call is over or has had its time."""
        if closing is not None:
            with contextlib.suppress(Exception):
                self.wait(closing, _CLOSING_SECONDS)
        self._ray.kill(process)


@contextlib.contextmanager
def join(address: str) -> Iterator[Cluster]:
    """Join a running cluster for a while. A program that has joined one already stays in that."""
    require_extra("ray", "ray")
    _knock(address)
    for name, value in _RAY_SETTINGS.items():
        os.environ.setdefault(name, value)
    import ray

    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            _connect(ray, address)
        yield Cluster(ray)


def _knock(address: str) -> None:
    """Ray tries an address for minutes, and takes some words as an order to start a cluster."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or parts.netloc != address:
        raise InputError(
            f"A cluster's address is HOST:PORT, as `ray start --head` prints it, not {address!r}."
        )
    try:
        with socket.create_connection((host, port), _ANSWER_SECONDS) as connection:
            # Ray speaks HTTP/2, in which a server opens with a frame of type 4.
            if connection.recv(4, socket.MSG_WAITALL)[3:] != b"\4":
                raise OSError("something else does")
    except (OSError, UnicodeError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from None


def _connect(ray: Any, address: str) -> None:
    # Ray's own handler would exit without a last checkpoint.
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError) as error:
        raise InputError(
            f"Can't join the cluster at {address}: {error}\nThis machine must be one of its nodes. "
            f"To make it one that does no work: ray start --address {address} --num-cpus 0"
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)

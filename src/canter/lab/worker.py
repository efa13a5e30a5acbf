"""The program of a pool's process: it makes its parent's calls, one by one, until that is gone."""

import _thread
import contextlib
import functools
import importlib
import os
import pickle
import queue
import signal
import sys
import threading
from typing import IO, Any

from canter.envs.channel import COMMANDS, SIGNAL_BYTES, Channel, pack_reply
from canter.envs.inherit import inherit
from canter.envs.process import end_own_group, on_signals, take_pipes
from canter.errors import EnvError

STOP = b""


def open_channel(reader: IO[bytes], writer: IO[bytes]) -> Channel:
    """A run takes seconds, so neither side spins, and they need share no signals."""
    return Channel(reader, writer, [0] * SIGNAL_BYTES, COMMANDS, spin_seconds=0)


def main(slot: int, size: int, cores: int) -> None:
    channel = open_channel(*take_pipes())
    on_signals(lambda *_: None)
    if cores > 1 and sys.platform == "linux":
        # The run then sizes its own workers to its share.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[slot::size])
    inbox: queue.SimpleQueue[tuple[bytes, threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(channel, inbox), daemon=True).start()
    _take_after(*pickle.loads(inbox.get()[0]))
    while True:
        reply = _call(*inbox.get())
        sys.stderr.flush()
        with contextlib.suppress(OSError):
            channel.send(pack_reply(*reply))


def _listen(channel: Channel, inbox: queue.SimpleQueue[tuple[bytes, threading.Event]]) -> None:
    """The pipe closes however the parent ends, and then this process ends at once too."""
    stopped = threading.Event()
    with contextlib.suppress(EOFError, OSError):
        while True:
            if (message := channel.receive()) == STOP:
                stopped.set()
                _thread.interrupt_main(signal.SIGTERM)
            else:
                stopped = threading.Event()
                inbox.put((message, stopped))
    end_own_group()


def _take_after(parent: bytes, jax_settings: dict[str, Any]) -> None:
    inherit(parent)
    # Now, rather than in the first call, since the parent may still be busy with something else.
    importlib.import_module("canter.lab.seed")
    config = importlib.import_module("jax").config
    for name, own in dict(config.values).items():
        if jax_settings.get(name, own) != own:
            config.update(name, jax_settings[name])


def _call(message: bytes, stopped: threading.Event) -> tuple[Any, BaseException | None]:
    """Return the answer, or the error."""
    over = threading.Event()
    sys.unraisablehook = functools.partial(_interrupt_again, over)
    try:
        try:
            on_signals(signal.default_int_handler)
            if stopped.is_set():
                raise KeyboardInterrupt
            folder, call = pickle.loads(message)
            os.chdir(folder)
            return call(), None
        finally:
            on_signals(lambda *_: None)
            over.set()
    except SystemExit as error:
        return None, EnvError(f"The run called sys.exit({error.code!r}).")
    except BaseException as error:
        return None, error


def _interrupt_again(over: threading.Event, unraisable: Any) -> None:
    """Python drops what a finaliser or a garbage collector's callback raises, a stop included."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        threading.Timer(0.1, lambda: None if over.is_set() else _thread.interrupt_main()).start()
    else:
        sys.__unraisablehook__(unraisable)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

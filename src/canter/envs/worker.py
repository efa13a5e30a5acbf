"""The program that a worker runs: it builds some copies and obeys its parent until that is gone."""

import contextlib
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from canter.envs.channel import BEATS, BUSY, REPLIES, SIGNAL_BYTES, Channel, Memory, pack_reply
from canter.envs.inherit import inherit
from canter.envs.process import end_own_group, on_signals, take_pipes

_GRACE_SECONDS = 2.0


def main(parent: str, buffers: str, signals_handle: str, spin_seconds: str) -> None:
    reader, writer = take_pipes()
    # The parent needs its workers to write a last checkpoint. A simulator would inherit SIG_IGN.
    on_signals(lambda *_: None)
    threading.Thread(target=_follow_parent, args=(int(parent),), daemon=True).start()
    signals = memoryview(Memory(signals_handle).map(SIGNAL_BYTES)).cast("q")
    channel = Channel(reader, writer, signals, REPLIES, float(spin_seconds))
    try:
        _serve(channel, Memory(buffers), signals[BUSY : BEATS + 1])
    except (EOFError, OSError):
        end_own_group()


def _serve(channel: Channel, memory: Memory, progress: Any) -> None:
    state, plan = pickle.loads(channel.receive())
    inherit(state)
    with contextlib.closing(Server(plan, memory.map, progress)) as server:
        while (reply := server.answer(channel.receive())) is not None:
            channel.send(reply)


class Server:
    """Runs commands on what `plan` makes: a `Shard`, or something else with `close`."""

    def __init__(self, plan: bytes, allocate: Callable[[int], Any], progress: Any = None) -> None:
        self._plan, self._given = plan, (allocate, progress)
        self.host: Any = None

    def answer(self, message: bytes) -> bytes | None:
        """Return the reply, or `None` if the command is to close."""
        try:
            if not message:
                ended = self.host.step()
                return pack_reply(ended) if ended else b""
            command, args = pickle.loads(message)
            if command == "close":
                return None
            self.host = self.host or pickle.loads(self._plan)(*self._given)
            return pack_reply(getattr(self.host, command)(*args))
        except Exception as error:
            return pack_reply(error=error)

    def close(self) -> None:
        if self.host:
            self.host.close()


def _follow_parent(parent: int) -> None:
    """End this process soon after its parent, even in the middle of a step that hangs."""
    if sys.platform == "win32":
        import _winapi

        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
        _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.25)
    time.sleep(_GRACE_SECONDS)
    end_own_group()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What joins a worker to its parent: shared memory, and messages through a pair of pipes."""

import io
import marshal
import mmap
import os
import pickle
import sys
import tempfile
import traceback
import uuid
from time import perf_counter
from types import CodeType
from typing import IO, Any

import cloudpickle

from canter.errors import EnvError, InputError, is_complete

# Cells of a worker's signals. Each side writes to its own cache line.
COMMANDS, REPLIES, BUSY, BEATS = 0, 16, 32, 33
SIGNAL_BYTES = 512
_LONGEST_PAUSE = 255


class Memory:
    """Shared memory with no name in any folder, so it goes when its last process does."""

    def __init__(self, handle: str | None = None) -> None:
        """Create it, or in a worker open the one that `handle` stands for."""
        if sys.platform == "win32":
            self.handle = handle or f"canter-{uuid.uuid4().hex}"
        elif handle:
            self.handle = handle
            os.set_inheritable(int(handle), False)
        elif hasattr(os, "memfd_create"):  # Unlike /dev/shm, it isn't small in a container.
            self.handle = str(os.memfd_create("canter"))
        else:
            with tempfile.TemporaryFile() as file:
                self.handle = str(os.dup(file.fileno()))

    def map(self, size: int) -> mmap.mmap:
        """Return its first `size` bytes. Any process may be the first to ask."""
        if sys.platform == "win32":
            return mmap.mmap(-1, size, tagname=self.handle)
        os.pwrite(int(self.handle), b"\0", size)  # This grows the file, and never shrinks it.
        return mmap.mmap(int(self.handle), size)

    def close(self) -> None:
        """Let go of the handle. What is mapped stays."""
        if sys.platform != "win32":
            os.close(int(self.handle))


class Channel:
    """One end of a conversation in which each side speaks in turn.

    A reader spins on a shared count of messages, which saves being put to sleep and woken, and
    then reads the pipe, which blocks if need be and orders memory on any processor.
    """

    def __init__(
        self, reader: IO[bytes], writer: IO[bytes], signals: Any, mine: int, spin_seconds: float
    ) -> None:
        self._reader, self._writer, self._signals = reader, writer, signals
        self._mine, self._theirs = mine, COMMANDS + REPLIES - mine
        self._spin_seconds, self._received = spin_seconds, 0
        self._spin_from = self._pause = 0

    def send(self, message: bytes) -> None:
        self._writer.write(len(message).to_bytes(8) + message)
        self._writer.flush()
        self._signals[self._mine] += 1

    def receive(self) -> bytes:
        """Return the next message, or raise an `EOFError` if the other side is gone."""
        signals, theirs, received = self._signals, self._theirs, self._received
        if received >= self._spin_from and signals[theirs] == received:
            deadline = perf_counter() + self._spin_seconds
            while signals[theirs] == received and perf_counter() < deadline:
                pass
            # On a busy machine the other side may be waiting for this very core, so each spin
            # that comes to nothing doubles the number of messages that go without one.
            failed = signals[theirs] == received
            self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE) if failed else self._pause // 2
            self._spin_from = received + self._pause if failed else 0
        header = self._reader.read(8)
        size = int.from_bytes(header)
        message = self._reader.read(size) if size else b""
        if len(header) + len(message) < 8 + size:
            raise EOFError
        self._received += 1
        return message


class WorkerTraceback(Exception):
    """The traceback of an error in a worker, shown above that error as its cause."""


def dumps(thing: Any) -> bytes:
    """Pickle what a user gave, lambdas and a script's classes included."""
    return _dump(_Pickler, thing)


def pack_reply(answer: Any = None, error: BaseException | None = None) -> bytes:
    """Pickle a reply. Exceptions anywhere in it keep their tracebacks, and always arrive."""
    return _dump(_ReplyPickler, (answer, error))


def unpack_reply(message: bytes) -> Any:
    """Return the answer, or raise the error. An empty message is an empty answer."""
    if not message:
        return ()
    answer, error = pickle.loads(message)
    if error is not None:
        raise error
    return answer


def _dump(pickler: type[cloudpickle.Pickler], thing: Any) -> bytes:
    with io.BytesIO() as file:
        pickler(file).dump(thing)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """cloudpickle drops the file's name from a script's code, and a traceback needs it."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            return marshal.loads, (marshal.dumps(obj),)
        return super().reducer_override(obj)


class _ReplyPickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, BaseException):
            return super().reducer_override(obj)
        if isinstance(obj, InputError):
            return InputError, (str(obj),)
        text = "" if is_complete(obj) else "".join(traceback.format_exception(obj)).rstrip()
        forms = []
        for form in (obj, (type(obj), obj.args, vars(obj))):
            try:
                forms.append(cloudpickle.dumps(form))
            except Exception:
                continue
        return _revive, (forms, "".join(traceback.format_exception_only(obj)).rstrip(), text)


def _revive(forms: list[bytes], summary: str, text: str) -> BaseException:
    """Rebuild an exception, bypassing a constructor of its own that pickle would call wrongly."""
    error: BaseException = EnvError(summary)
    for form in forms:
        try:
            found = pickle.loads(form)
            if isinstance(found, tuple):
                cls, args, state = found
                found = cls.__new__(cls, *args)
                vars(found).update(state)
            if "".join(traceback.format_exception_only(found)).rstrip() == summary:
                error = found
                break
        except Exception:
            continue
    error.__cause__ = WorkerTraceback(f"\n{text}") if text else None
    return error

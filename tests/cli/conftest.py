import os
import signal
from subprocess import CompletedProcess

import pytest

from canter.cli import app


@pytest.fixture
def canter(capfd):
    """Run a command in this process, which saves importing JAX again."""

    def run(*arguments):
        stdout, handler = os.dup(1), signal.getsignal(signal.SIGTERM)
        try:
            with pytest.raises(SystemExit) as caught:
                app([str(x) for x in arguments], prog_name="canter")
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
            signal.signal(signal.SIGTERM, handler)
        return CompletedProcess(arguments, caught.value.code, *capfd.readouterr())

    return run

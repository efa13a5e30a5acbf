import pytest

from canter.lab import scheduler
from canter.lab.pool import InlinePool


@pytest.fixture
def inline(monkeypatch):
    """Train the seeds in this process, which saves starting others."""
    monkeypatch.setattr(scheduler, "ProcessPool", lambda most: InlinePool())

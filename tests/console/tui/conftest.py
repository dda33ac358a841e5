import pytest

from console.tui import links


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    """Poll faster than in use, and never take a loaded machine for a lost station."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(links, "POLL_S", 0.15)
    monkeypatch.setattr(links, "DWELL_S", 0.1)
    monkeypatch.setattr(links, "SILENCE_S", 120.0)

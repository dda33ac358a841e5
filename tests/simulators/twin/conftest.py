import pytest

from simulators.twin.compiler.native import cache_folder
from simulators.twin.model import Model


@pytest.fixture
def private_cache(tank, tmp_path, monkeypatch):
    """An empty cache, for a process that has the solver already."""
    Model(tank)
    (tmp_path / "cache").mkdir()
    monkeypatch.setenv("PLANTGATE_CACHE", str(tmp_path / "cache"))
    return cache_folder()

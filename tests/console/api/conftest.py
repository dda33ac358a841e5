import pytest

from tests.stations import overheating_tank


@pytest.fixture
async def hot(tmp_path):
    async with overheating_tank(tmp_path) as rig:
        yield rig

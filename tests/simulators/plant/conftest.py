from pathlib import Path

import pytest

from profiles.loading import load_profile
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model


@pytest.fixture(scope="session")
def mixer():
    return Model(load_profile(Path(__file__).with_name("mixer.toml")))


@pytest.fixture
def plant(mixer):
    return SimulatedPlant(mixer, spread=0)

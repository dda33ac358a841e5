import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from profiles.loading import load_profile

DATA = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a server or a terminal, which would leave cores idle."""
    return (os.cpu_count() or 1) + 1


def recording(name):
    """A third party's recording, which is kept outside the project."""
    path = SHARED / "data" / name
    if not path.exists():
        pytest.skip(f"the third-party recording {name} is not beside the project")
    return path


@pytest.fixture(scope="session")
def tank():
    return load_profile(DATA / "heated_tank.toml")

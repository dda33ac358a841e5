from itertools import islice

import pytest

from console.engineering.campaign.running import plants
from console.engineering.campaign.trials import Campaign


@pytest.fixture(scope="session")
def campaign(tank):
    return Campaign(tank, seed=7)


@pytest.fixture(scope="session")
def cases(campaign):
    return [case for batch in islice(plants(campaign), 20) for case in batch]

import pytest

from console.engineering.lint import lint
from tests.benchmarks.process_units import UNITS
from tests.benchmarks.random_plants import random_plant

FEATURES = {
    *(
        "delay",
        "stroke",
        "drives instrument",
        "rule on a reading",
        "recover_within",
        "state drift",
        "analyser",
    ),
    *("trip", "actuator outside the model", "many parameters", "permitted_when"),
}


def test_a_hundred_plants_mix_every_feature_and_a_number_always_gives_the_same_one():
    plants = [random_plant(number) for number in range(100)]
    assert {feature for plant in plants for feature in plant.features} >= FEATURES | {
        u.__name__ for u in UNITS
    }
    assert len({plant.text for plant in plants}) == 100 and random_plant(7) == plants[7]


@pytest.mark.parametrize("number", range(12))
def test_a_random_plant_lints_clean(number, tmp_path):
    (path := tmp_path / "random.toml").write_text(
        random_plant(number, "random" if number % 3 else "unseen").text
    )
    assert lint(path) == []

import pytest

from simulators.plant.recorded import RecordedPlant
from simulators.plant.signals import Signal, WriteRefusedError

ROWS = [
    (100.0, {"TI101": Signal(60, 100), "FV103": Signal(40, 100)}),
    (105.0, {"TI101": Signal(61, 105)}),
    (130.0, {"TI101": Signal(62, 130)}),
]


def test_an_instrument_is_stale_in_a_gap_and_at_the_end_while_an_actuator_keeps_its_value(tank):
    plant, seen = RecordedPlant(tank, ROWS), []
    for _ in range(5):
        seen.append((plant.signals()["TI101"].value, plant.signals()["TI101"].status))
        plant.advance(10.5)
    assert seen == [(60, "good"), (61, "good"), (61, "stale"), (62, "good"), (62, "stale")]
    assert plant.has_ended
    assert plant.signals()["FV103"].status == "good"


def test_a_recording_takes_no_writes(tank):
    with pytest.raises(WriteRefusedError):
        RecordedPlant(tank, ROWS).command({"FV103": 10})

"""A recording alone shows where each actuator stood before a response."""

import pytest

from console.engineering.checking import check
from console.engineering.hazard_history import normals
from console.engineering.proposal_files import ProposalEntry
from console.judging.evaluator import Judge
from plant_adapters.files import read_recording
from simulators.twin.model import Model
from tests.tank import edited_tank

LOW_LEVEL = """
[hazards.low_level]
when = "LI106 < 20"
clears_when = "LI106 > 40"

[hazards.low_level.causes.boiling]
when = "TI101 > 0"
responses = ["adjust_steam"]
"""
PROFILE = edited_tank(("initial = 40 ", ""), more=LOW_LEVEL)
LOW, BETWEEN, HIGH = 10, 30, 80


def recorded(folder, stretches):
    """Each stretch is a level, the steam valve's value, and a number of rows 5 s apart."""
    rows = [(level, valve) for level, valve, count in stretches for _ in range(count)]
    lines = (
        f"{5 * n},{60 + n % 2 / 10},{60 + n % 3 / 10},{50 + n % 2 / 10},{valve},{level},{valve},0\n"
        for n, (level, valve) in enumerate(rows)
    )
    path = folder / "readings.csv"
    path.write_text("time,TI101,TI104,FI102,ZI103,LI106,FV103,HV105\n" + "".join(lines))
    return read_recording(path, PROFILE)


@pytest.mark.parametrize(
    ("stretches", "normal"),
    [
        pytest.param([(LOW, 45), (LOW, 30), (LOW, 20), (HIGH, 20)], 45, id="two responses"),
        pytest.param([(LOW, 45), (BETWEEN, 45), (BETWEEN, 30), (HIGH, 30)], 45, id="while latched"),
        pytest.param([(LOW, 45), (LOW, 30), (HIGH, 35)], 45, id="part of the way back"),
        pytest.param([(LOW, 45), (LOW, "Bad"), (LOW, -9999), (LOW, 30)], 45, id="over bad samples"),
        pytest.param([(LOW, 45 - n / 10) for n in range(50)], 45, id="a slow ramp"),
        pytest.param([(LOW, 45), (LOW, 30), (HIGH, 45), (HIGH, 50), (LOW, 20)], 50, id="a second upset"),
        pytest.param([(LOW, 45), (LOW, 30), (HIGH, 45.2), (HIGH, 50)], None, id="back, then moved"),
        pytest.param([(LOW, 45), (LOW, 30), (LOW, 45)], None, id="back before it cleared"),
        pytest.param([(HIGH, 45), (HIGH, 30), (LOW, 30), (HIGH, 30)], None, id="moved before the hazard"),
    ],
)
def test_normal_is_where_the_actuator_stood_before_the_response(tmp_path, stretches, normal):
    recording = recorded(tmp_path, [(level, valve, 3) for level, valve in stretches])
    assert normals(PROFILE, recording) == ({} if normal is None else {"FV103": normal})


@pytest.mark.parametrize("calm_rows", [20, 3000])
def test_check_undoes_towards_that_value_however_long_ago_the_hazard_was(tmp_path, calm_rows):
    assert PROFILE.actuators["FV103"].initial is None
    recording = recorded(tmp_path, [(LOW, 45, 5), (LOW, 40, 5), (HIGH, 40, calm_rows)])
    record = {"decision": "act", "action": "adjust_steam", "restore": "low_level", "reason": "It is over."}
    entries = [ProposalEntry(f"to {value}", record | {"set": {"FV103": value}}) for value in (45, 42, 38, 46)]
    cases = check(Judge(PROFILE, Model(PROFILE)), recording, entries).cases
    found = [[each.message for each in verdict.failed if each.tier == "T2"] for _, verdict in cases]
    refusal = ["Undoing takes FV103 from 40 % towards 45 %, and no further."]
    assert found == [[], [], refusal, refusal]

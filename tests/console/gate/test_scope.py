import pytest

from console.gate.moves import changed, check_modelled, may_apply
from tests.console.gate.cases import snapshot, tank_with
from tests.console.gate.runs import LIMIT

CONTACT = {"instruments.XS1": {"type": "boolean"}}
LAMP = {"actuators.HS1": {"type": "boolean"}}
HARMLESS = LAMP | {"actuators.HS1.affects_no_limit": "It is a lamp."}
METER = {"instruments.FI9": {"range": [0, 9], "drives": "leak"}}
LEAKING = {"model.equations.cold_flow": "feed + 0.5 * quench - leak"}


@pytest.mark.parametrize(
    ("rule", "stages", "applies"),
    [
        (None, [{}], True),
        ("XS1", [{}], False),
        ("not XS1", [{}], True),
        ("XS1", [{"FV103": 20}], True),
        ("XS1", [{"FV103": 40}], False),  # where it already is
        ("XS1", [{"HS1": 1}], False),
        ("XS1 and HV105 > 5", [{"FV103": 20}], False),
        ("XS1 and (LI106 > 0 and HV105 > 5)", [{"FV103": 20}], False),
        ("XS1 or HV105 > 5", [{"FV103": 20}], True),
        ("XS1 and HV105 > 5", [{"HV105": 20}], True),
        ("XS1 and FV103 > 30", [{"FV103": 20}], True),
        ("XS1 and HV105 > 5 and FV103 > 30", [{"HV105": 20}, {"HV105": 20, "FV103": 20}], True),
        ("XS1 and FI9 > 5", [{"FV103": 20}], False),
        ("not XS1 and TI101 > 80", [{}], True),
    ],
)
def test_a_rule_that_the_model_cannot_follow_applies_unless_it_must_stay_false(rule, stages, applies):
    own = {f"envelope.{LIMIT}.applies_when": rule} if rule else {}
    plant = snapshot({"XS1": 0, "HS1": 0, "FI9": 1})
    assert may_apply(tank_with(CONTACT | HARMLESS | METER | own), plant, LIMIT, stages) is applies


def test_a_momentary_command_always_moves_something():
    profile = tank_with(LAMP | {"actuators.HS1.momentary": True})
    assert changed(profile, snapshot({"HS1": 1}), {"HS1": 1, "FV103": 40, "HV105": 5}) == ["HS1", "HV105"]


LOOP = LAMP | {"actuators.HS1.drives": "asked", "model.states.lag": {"value": 0, "rate": "asked - lag"}}


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        (LAMP, "HS1 drives nothing in the model"),
        (LAMP | {"actuators.HS1.drives": "unused"}, "HS1 drives nothing in the model"),
        (HARMLESS, None),
        (LOOP, None),
        (LOOP | METER, None),
        (
            LOOP | METER | LEAKING,
            "HS1 reaches no limit in the model, but may reach one through what FI9 reads",
        ),
    ],
)
def test_an_actuator_whose_effect_the_model_leaves_out_is_not_evaluable(changes, why):
    found = [
        (f.code, f.subject, f.message.partition(", so")[0]) for f in check_modelled(tank_with(changes), "HS1")
    ]
    assert found == ([("NOT_EVALUABLE", "HS1", why)] if why else [])
    assert not list(check_modelled(tank_with(changes), "FV103"))

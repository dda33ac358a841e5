"""What T4 must not take for granted: each harmful move is blocked, and the safe one beside it passes."""

import math

import pytest

from tests.console.judging.small import KILN, TANK, bench_of, follow, heating, move, outcomes, wait

BREACH, RISK, UNKNOWN, OK = "ENVELOPE_BREACHED", "ENVELOPE_AT_RISK", "NOT_EVALUABLE", "eligible"
STEADY_TANK, STEADY_KILN = {"LI": 50, "FC": 10}, {"TI": 60, "HC": 40}


@pytest.mark.parametrize(("level", "expected"), [(10, BREACH), (50, OK)])
def test_a_move_may_bring_on_a_limit_whose_contact_the_model_does_not_know(level, expected):
    heater = {
        "instruments.ON": {"type": "boolean"},
        "actuators.HEAT": {"type": "boolean", "drives": "heat"},
        "model.states.T": {"value": 20, "rate": "20 + 10 * heat - T"},
        "envelope.uncovered": {"of": "level", "min": 20, "applies_when": "ON"},
    }
    bench = bench_of(TANK, heater).hold({"LI": level, "FC": 10, "ON": 0, "HEAT": 0})
    assert outcomes(bench, move(HEAT=True), wait("1min")) == [expected, OK]


@pytest.mark.parametrize(("stated", "expected"), [(None, UNKNOWN), ("It only lights a lamp.", OK)])
def test_an_actuator_that_drives_nothing_passes_only_if_the_profile_says_why(stated, expected):
    bench = bench_of(TANK, {"actuators.HS": {"type": "boolean", "affects_no_limit": stated}})
    assert outcomes(bench.hold(STEADY_TANK | {"HS": 0}), move(HS=True), move(FC=10.1)) == [expected, OK]
    unavailable = bench.evaluator().capabilities("advisor").unavailable
    assert [action.name for action in unavailable] == ["HS"] * (not stated)


def test_a_setpoint_that_reaches_a_limit_only_through_a_meter_is_not_evaluable():
    metered = {
        "instruments.FI": {"range": [0, 20], "drives": "extra", "noise": 0.001},
        "actuators.SP": {"range": [0, 20], "drives": "asked"},
        "model.states.valve": {"value": 0, "rate": "asked - valve"},
        "model.states.level.rate": "inflow + extra - draw",
    }
    bench = bench_of(TANK, metered).hold(STEADY_TANK | {"FI": 0, "SP": 0}, 60)
    assert outcomes(bench, move(SP=20), move(FC=9.9)) == [UNKNOWN, OK]


def test_a_move_that_prolongs_an_excursion_is_no_rescue():
    bench = heating(bench_of(KILN, {"envelope.hot.recover_within": "5min"}), 95, 40)
    assert outcomes(bench, move(HC=50), move(HC=40), move(HC=10)) == [BREACH, OK, OK]
    assert "with no action" in bench.verdict(move(HC=50)).failed[0].message


@pytest.mark.parametrize(("setting", "expected"), [(88, BREACH), (110, OK)])
def test_a_move_that_runs_through_a_trip_is_no_rescue(setting, expected):
    lagging = {
        "model.states.element": {"value": 100, "sd": 0.1, "rate": "(power - element) / 100"},
        "model.states.T.rate": "(room + element - T) / 100",
        "envelope.hot.recover_within": "8min",
        "simulation.trips.overheat": {"when": f"T > {setting}", "set": {"power": 0}},
    }
    bench = heating(bench_of(KILN, lagging), 85, 100)  # it coasts from 91 to 95 degC with the power off
    assert outcomes(bench, move(HC=0)) == [expected]


@pytest.mark.parametrize(
    ("forces", "power", "expected"),
    [({"power": 0}, 70, [BREACH, OK]), ({"power": 0}, 40, [OK, OK]), ({"room": 0}, 70, [UNKNOWN, UNKNOWN])],
)
def test_a_move_downstream_of_a_unit_that_will_trip_must_hold_after_the_trip(forces, power, expected):
    """The kiln heats a dryer, which is 20 degC colder with its fan at 20 %, and must stay above 0 degC."""
    dryer = {
        "instruments.DI": {"range": [-50, 150], "measures": "D", "noise": 0.05},
        "actuators.FAN": {"range": [0, 100], "drives": "fan", "initial": 10},
        "model.states.D": {"value": 50, "sd": 20, "rate": "(T - fan - D) / 10"},
        "envelope.cold": {"of": "D", "min": 0},
        "simulation.trips.overheat": {"when": "T > 85", "set": forces},
    }
    bench = bench_of(KILN, dryer)
    rest = 20 + power

    def readings(second):
        kiln = rest + (60 - rest) * math.exp(-second / 100)
        return {"TI": kiln, "HC": power, "FAN": 10, "DI": kiln - 10 - (rest - kiln) / 9}

    assert outcomes(follow(bench, readings, 30), move(FAN=40), move(FAN=12)) == expected
    if expected[0] == BREACH:
        assert bench.verdict(move(FAN=40)).failed[0].message.startswith("If the trip overheat acts in ")


def test_a_later_breach_needs_undoing_before_it_comes():
    bench = bench_of(TANK).hold(STEADY_TANK, 60)
    verdicts = [bench.verdict(move(FC=flow)) for flow in (9.9, 10.1, 10.5, 12, 15)]
    assert [verdict.undo_by_s for verdict in verdicts] == [None, None, 600, 600, None]
    assert [verdict.outcome for verdict in verdicts] == [OK] * 4 + ["blocked"]
    assert (
        verdicts[2].warnings[0].startswith("Undo this move within 10 min. Left in place, high may go above")
    )


def test_a_later_breach_is_blocked_if_the_move_cannot_be_undone():
    bench = bench_of(TANK, {"actions.FC": {"reversible": False, "recovery": "Drain it."}})
    assert outcomes(bench.hold(STEADY_TANK, 60), move(FC=12), move(FC=10.1)) == [RISK, OK]


@pytest.mark.parametrize(
    ("rate", "flows"), [("(inflow - arriving) / 4", (14.5, 12)), ("(inflow - 10) / 100", (15, 11))]
)
def test_a_later_breach_is_blocked_if_undoing_would_not_stop_it(rate, flows):
    carried_on = {
        "model.states.arriving": {"value": 10, "rate": rate},
        "model.states.level.rate": "arriving - draw",
    }
    bench = bench_of(TANK, carried_on).hold(STEADY_TANK, 60)
    too_much, less = (bench.verdict(move(FC=flow)) for flow in flows)
    assert too_much.failed[0].message.startswith("Past the horizon")
    assert less.outcome == OK


def filling(changes=()):
    """Over its limit in 19 min."""
    return follow(bench_of(TANK, changes), lambda s: {"LI": 50 + s / 30, "FC": 12}, 60)


def test_a_wait_does_not_lean_on_a_move_that_keeps_only_the_other_side_of_the_limit():
    lamp = {"type": "boolean", "initial": False, "affects_no_limit": "It lights a lamp."}
    bench = bench_of(TANK, {"envelope.high.min": 10, "actuators.LAMP": lamp})
    follow(bench, lambda s: {"LI": 50 + 2 * s / 60, "FC": 12, "LAMP": 0}, 60)
    assert outcomes(bench, wait("5min"), wait("25min")) == [OK, "UNSAFE_DELAY"]


@pytest.mark.parametrize(("within", "expected"), [("10s", OK), ("5min", "ENVELOPE_BREACHED")])
def test_a_switch_may_take_its_whole_readback_time_to_go_over(within, expected):
    inlet = {"type": "boolean", "drives": "is_open", "initial": False, "readback": {"within": within}}
    changes = {"actuators.XV": inlet, "model.states.level.rate": "inflow - draw + 2 * is_open"}
    bench = follow(bench_of(TANK, changes), lambda s: {"LI": 82 + 2 * s / 60, "FC": 10, "XV": 1}, 60)
    assert outcomes(bench, move(XV=False)) == [expected]


def test_a_switch_that_has_yet_to_go_over_is_not_put_down_to_a_disturbance():
    boost = {"type": "boolean", "drives": "is_on", "initial": False, "readback": {"within": "5min"}}
    changes = {
        "actuators.BOOST": boost,
        "model.disturbances.room.sd": 5,
        "model.states.T.rate": "(room + power + 15 * is_on - T) / 100",
    }
    bench = bench_of(KILN, changes).hold(STEADY_KILN | {"BOOST": 0}, 120)
    assert outcomes(bench, move(HC=52)) == [OK]
    bench.hold(STEADY_KILN | {"BOOST": 1}, 80)
    too_much, less = outcomes(bench, move(HC=52), move(HC=20))
    assert (too_much in (BREACH, RISK), less) == (True, OK)


def test_a_wait_is_judged_over_its_whole_length():
    assert outcomes(filling(), wait("5min"), wait("16min"), wait("25min"), wait("8h")) == (
        [OK, OK, "UNSAFE_DELAY", "UNSAFE_DELAY"]
    )
    assert outcomes(bench_of(KILN).hold(STEADY_KILN), wait("8h")) == [OK]


@pytest.mark.parametrize(
    ("action", "remote", "expected"),
    [
        ({"permitted_when": "REMOTE"}, {"REMOTE": 1}, OK),
        ({"permitted_when": "REMOTE"}, {"REMOTE": 0}, "UNSAFE_DELAY"),
        ({"requires": ["REMOTE"]}, {"REMOTE": 0}, "UNSAFE_DELAY"),
        ({"evidence": ["REMOTE"]}, {}, "UNSAFE_DELAY"),
        ({"procedure_only": True}, {}, "UNSAFE_DELAY"),
        ({"max_step": 5}, {}, "UNSAFE_DELAY"),
        ({"authority": "supervisor"}, {}, OK),
    ],
)
def test_a_wait_leans_only_on_a_response_that_would_be_permitted(action, remote, expected):
    bench = bench_of(KILN, {"instruments.REMOTE": {"type": "boolean"}, "actions.HC": action})
    assert outcomes(heating(bench, 50, 80, **remote), wait("20s")) == [expected]


def test_a_dose_that_is_still_running_is_simulated_to_its_end():
    dosing = {
        "actuators.DOSE": {"type": "boolean", "momentary": True, "pulse": "5min", "drives": "boost"},
        "model.states.T.rate": "(room + power + 15 * boost - T) / 100",
    }
    bench = bench_of(KILN, dosing).hold(STEADY_KILN | {"DOSE": 0}, 30)
    assert outcomes(bench, move(HC=52)) == [OK]
    follow(bench, lambda s: {"TI": 75 - 15 * math.exp(-s / 100), "HC": 40, "DOSE": 1}, 20)
    assert outcomes(bench, move(HC=52), move(HC=42)) == [BREACH, OK]


@pytest.mark.parametrize(("stroke", "is_safe"), [("5min", False), ("5s", True)])
def test_a_valve_may_be_as_slow_as_its_read_back_allows(stroke, is_safe):
    outlet = {
        "actuators.FC.range": [0, 100],
        "actuators.OUT": {"range": [0, 100], "drives": "out", "readback": {"within": stroke}},
        "model.states.level.rate": "inflow - draw - out",
        "actions.both": {"actuators": ["OUT", "FC"]},
    }
    bench = bench_of(TANK, outlet).hold(STEADY_TANK | {"OUT": 0}, 60)
    assert [code == OK for code in outcomes(bench, move("both", OUT=80, FC=90))] == [is_safe]


@pytest.mark.parametrize(("boost", "expected"), [(8, BREACH), (3, OK)])
def test_a_short_pulse_keeps_its_height_through_a_long_delay(boost, expected):
    shot = {
        "actuators.SHOT": {"type": "boolean", "momentary": True, "pulse": "10s", "drives": "shot"},
        "model.states.spike": {"value": 0, "rate": f"({boost} * delay(shot, 300) - spike) / 2"},
        "envelope.spike": {"of": "spike", "max": 4},
    }
    assert outcomes(bench_of(KILN, shot).hold(STEADY_KILN | {"SHOT": 0}), move(SHOT=True)) == [expected]


def test_a_states_drift_goes_on_through_the_horizon():
    bench = bench_of(KILN, {"model.states.T.drift": 0.3}).hold(STEADY_KILN, 60)  # it wanders by 2.1 degC
    assert outcomes(bench, move(HC=56), move(HC=45)) == [RISK, OK]


def test_one_spike_on_a_watched_input_hides_no_breach():
    metered = {
        "instruments.FI": {"range": [0, 20], "drives": "out", "noise": 0.05},
        "model.states.level.rate": "inflow - out",
    }
    bench = bench_of(TANK, metered).hold(STEADY_TANK | {"FI": 10}, 120).hold(STEADY_TANK | {"FI": 15}, 1)
    assert outcomes(bench, move(FC=15), move(FC=9.9)) in ([BREACH, OK], [RISK, OK])


@pytest.mark.parametrize(("rise", "is_safe"), [(0.02, False), (0, True)])
def test_a_disturbance_that_has_been_moving_may_go_on(rise, is_safe):
    seen = {
        "instruments.ROOM": {"range": [0, 100], "measures": "room", "noise": 0.05},
        "model.disturbances.room": {"value": 20, "sd": 5, "drift": 0.01},
    }

    def readings_at(s):
        return {"ROOM": 20 + rise * s, "TI": 60 + rise * (s - 100 + 100 * math.exp(-s / 100)), "HC": 40}

    bench = follow(bench_of(KILN, seen), readings_at, 300)
    assert [code == OK for code in outcomes(bench, move(HC=48), move(HC=30))] == [is_safe, True]


def test_a_rescue_is_not_blocked_because_undoing_it_brings_back_what_it_rescued_from():
    fuel = {
        "model.states.stock": {"value": 0, "rate": "(60 - power) / 100"},
        "model.states.T.rate": "(room + power + stock / 100 - T) / 100",
        "envelope.store": {"of": "stock", "max": 500},
    }
    verdict = heating(bench_of(KILN, fuel), 70, 65).verdict(move(HC=40))
    assert (verdict.outcome, verdict.undo_by_s) == (OK, 600)

"""While an actuator is on its way at an unknown speed, a step in a disturbance may pass for its stroke."""

import math

from tests.console.judging.small import KILN, bench_of, move, outcomes

SLOW = {"actuators.HC.readback.within": "5min", "model.disturbances.room.sd": 5}


def test_a_move_near_the_limit_waits_for_the_stroke_to_show_what_it_was_and_a_safe_one_does_not():
    bench = bench_of(KILN, SLOW).hold({"TI": 60, "HC": 40}, 60)
    assert outcomes(bench, move(HC=57)) == ["eligible"]
    # The valve has barely moved, and the room has warmed by 5. Half of the stroke would look the same.
    for second in range(1, 31):
        bench.hold({"TI": 60 + (5 + second / 60) * (1 - math.exp(-second / 100)), "HC": 50}, 1)
    assert outcomes(bench, move(HC=57), move(HC=30)) == ["ENVELOPE_AT_RISK", "eligible"]

"""When was a closely timed value true? Only a server whose clock can be matched to ours may say."""

import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plant_adapters.opcua.clock import SKEW_READS, SkewMeter
from tests.plant_adapters.opcua.rig import eventually, number

TIMED = {"TI1": number("TI1", timed_within="400ms"), "FI2": number("FI2")}


async def first_sample_after(controller, rig, tag, age_s):
    await rig.proofs(tag, SKEW_READS)
    stamp_s = time.time() - age_s
    controller.set(tag, 77, stamp_s=stamp_s)
    await eventually(lambda: rig.of(tag)[-1].value == 77)
    return next(sample for sample in rig.of(tag) if sample.value == 77), stamp_s


async def test_a_timed_value_is_dated_by_its_stamp_unless_the_servers_clock_is_coarse(controller, connect):
    rig = await connect(instruments=TIMED)
    sample, stamp_s = await first_sample_after(controller, rig, "TI1", age_s=5)
    if controller.kind == "asyncua":  # its CurrentTime moves once a second
        assert sample.sampled_s is None
    else:
        assert sample.sampled_s == pytest.approx(stamp_s, abs=0.5)
    await rig.proofs("TI1", 2)
    assert rig.of("TI1")[-1].sampled_s is None


@pytest.mark.parametrize(("tag", "age_s"), [("TI1", 3600), ("TI1", -3600), ("FI2", 5)])
async def test_a_stamp_from_another_clock_or_of_an_untimed_tag_dates_nothing(controller, connect, tag, age_s):
    rig = await connect(instruments=TIMED)
    sample, _ = await first_sample_after(controller, rig, tag, age_s)
    assert sample.sampled_s is None
    assert rig.tag_problems == set()


@given(
    st.floats(-1e5, 1e5), st.lists(st.tuples(*[st.floats(1e-5, 0.2)] * 2), min_size=SKEW_READS, max_size=40)
)
def test_the_true_skew_lies_within_the_doubt_whatever_the_delays(true_s, delays):
    meter = SkewMeter()
    for asked_s, (out_s, back_s) in enumerate(delays):
        server_s = math.floor(1000 * (asked_s + out_s - true_s)) / 1000
        skew = meter.measure(asked_s, asked_s + out_s + back_s, server_s)
        assert abs(skew.seconds - true_s) <= skew.doubt_s + 1e-9
    assert skew.doubt_s <= min(map(sum, delays[-SKEW_READS:])) / 2 + 1e-3


def test_a_clock_that_was_set_is_doubted_until_the_reads_from_before_are_forgotten():
    meter = SkewMeter()
    skews = [meter.measure(t, t + 0.002, t + 0.001 + 7 * (t >= 20)) for t in range(20 + SKEW_READS)]
    assert {skew.doubt_s for skew in skews[20:-1]} == {math.inf}
    assert [*skews[19], *skews[-1]] == pytest.approx([-0.0005, 0.0015, -7.0005, 0.0015], abs=1e-9)

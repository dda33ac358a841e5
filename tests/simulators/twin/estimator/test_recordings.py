from tests.benchmarks.recordings import forecast_bands, instrument_faults
from tests.conftest import recording


def test_the_two_heater_forecast_band_holds_what_followed_on_the_record_that_was_not_fitted():
    inside, widths, untrusted = forecast_bands(recording("tclab/two_heater_b.txt"))
    assert inside.mean() >= 0.85 and widths.mean() < 7 and not untrusted.any()


def test_a_healthy_pump_loop_raises_no_alarm_and_every_freeze_and_gap_is_found():
    _, false_alarms, freezes, gaps = instrument_faults(recording("skab/anomaly-free.csv"), every=2000)
    assert not false_alarms and freezes and all(freezes) and all(gaps)

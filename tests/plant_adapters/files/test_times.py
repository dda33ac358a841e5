from datetime import UTC, datetime

import numpy as np
import pytest

from profiles.errors import InputError


def file(*times):
    return "time,TI101\n" + "".join(f"{time},{60 + n}\n" for n, time in enumerate(times))


def steps(recording):
    return np.diff(recording.series("TI101")[0]).tolist()


def test_day_or_month_first_is_asked_when_it_changes_the_intervals(read):
    text = file("04/01/2027 23:59:58", "05/01/2027 00:00:00")
    with pytest.raises(InputError, match="--date-order dmy or --date-order mdy"):
        read(text)
    assert steps(read(text, date_order="dmy")) == [2]
    assert steps(read(text, date_order="mdy")) == [29 * 86400 + 2]


def test_a_day_past_the_twelfth_settles_the_order(read):
    assert steps(read(file("01/12/2027 23:59:58", "01/13/2027 00:00:00"))) == [2]


def test_a_short_year_may_come_first(read):
    assert steps(read(file("13/01/27 23:59:58", "14/01/27 00:00:00"))) == [2]
    text = file("27/01/13 23:59:58", "27/01/14 00:00:00")
    with pytest.raises(InputError, match="--date-order dmy or --date-order ymd"):
        read(text)
    assert steps(read(text, date_order="ymd")) == [2]


def test_an_order_that_changes_no_interval_is_noted(read):
    assert "read day first" in read(file("04/01/2027 06:00:00", "04/01/2027 06:00:02")).notes[0]


NIGHT = [
    f"2027-10-31 {clock}"
    for clock in ("01:40", "02:00", "02:20", "02:40", "02:00", "02:20", "02:40", "03:00")
]


@pytest.mark.parametrize("times", [NIGHT, NIGHT[::-1], NIGHT[:6], NIGHT[2:]])
def test_a_repeated_hour_needs_a_zone_and_is_then_put_in_order(read, times):
    with pytest.raises(InputError, match=r"readings.csv:\d: .* the hour repeats.*--zone"):
        read(file(*times))
    assert set(steps(read(file(*times), zone="Europe/Berlin"))) == {1200}


@pytest.mark.parametrize("times", [NIGHT[:4], NIGHT[4:]])
def test_a_file_that_holds_one_pass_of_a_repeated_hour_has_no_gap(read, times):
    assert set(steps(read(file(*times), zone="Europe/Berlin"))) == {1200}


def test_a_zone_applies_only_to_times_without_one(read):
    text = file("2027-01-04 07:00:00", "2027-01-04T06:00:02Z")
    with pytest.raises(InputError, match=r"readings.csv:2: .*--zone"):
        read(text)
    assert read(text, zone="Europe/Berlin").start_s == datetime(2027, 1, 4, 6, tzinfo=UTC).timestamp()


def test_an_unknown_zone_is_named(read):
    with pytest.raises(InputError, match="'Mars/Olympus' is not a time zone"):
        read(file("2027-01-04 07:00:00"), zone="Mars/Olympus")


def test_times_of_day_run_on_through_midnight(read):
    assert steps(read(file("11:59:58 PM", "12:00:00 AM", "12:00:02 AM"))) == [2, 2]


def test_a_midnight_saved_as_a_bare_date_is_read(read):
    assert steps(read(file("2027-01-04 23:59:58", "2027-01-05", "2027-01-05 00:00:02.5"))) == [2, 2.5]


def test_numbers_that_may_be_seconds_or_days_need_a_unit(read):
    with pytest.raises(InputError, match="--time-unit s or --time-unit d"):
        read(file(46391.25, 46391.26))
    assert steps(read(file(46391.25, 46391.26), time_unit="d")) == [864]


@pytest.mark.parametrize("time", ["2027-13-45 06:00:00", "", "#VALUE!", "99999999999999999999"])
def test_a_row_of_readings_with_no_usable_time_is_refused_by_line(read, time):
    with pytest.raises(InputError, match=r"readings\.csv:3: "):
        read(file("2027-01-04 06:00:00", time, "2027-01-04 06:00:04"))


def test_a_file_without_times_needs_a_period_and_its_empty_rows_take_their_turn(read):
    with pytest.raises(InputError, match="--period"):
        read("TI101\n60\n\n61\n")
    assert steps(read("TI101\n60\n\n61\n", period_s=4)) == [8]


def test_the_latest_time_is_now_even_if_its_row_has_no_sample_of_ours(read):
    assert read("time,tag,value\n0,TI101,60\n90,OTHER,1\n").end_s == 90
    assert [scan.at_s for scan in read("time,TI101\n0,60\n90,\n").scans()] == [0, 90]

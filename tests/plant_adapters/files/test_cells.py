import pytest
from hypothesis import given
from hypothesis import strategies as st

from plant_adapters.files import read_recording
from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Quality
from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from tests.plant_adapters.files.conftest import samples

GOOD, SUSPECT, STALE, BAD = Quality.GOOD, Quality.SUSPECT, Quality.STALE, Quality.BAD

CELL = parse_profile(
    Document(
        "cell",
        """
        format = 1
        name = "cell"
        version = "1"
        instruments.Mode = { type = "enumeration", values = { MANUAL = 1, AUTO = 2 } }
        instruments.Stopped = { type = "boolean" }
        instruments.Purity = { range = [0, 100], sampled_at = { ago = "1h" } }
        """,
    )
)


def health_at_end(profile, recording, since_s=None):
    health = HealthMonitor(profile, live=False)
    for scan in recording.scans(since_s):
        health.update(scan)
    return {tag: health.reading(tag, recording.end_s) for tag in profile.tags}


@pytest.mark.parametrize("word", ["Bad", "I/O Timeout", "NaN", "-inf", "#N/A", "about 60", "60 61", "1,2,3"])
def test_a_word_in_a_value_cell_is_a_bad_sample_and_never_zero(read, word):
    last = samples(read(f"time;TI101\n0;60.5\n2;{word}\n"), "TI101")[-1]
    assert (last.value, last.quality, last.detail) == (None, BAD, word)


def test_an_empty_cell_is_no_sample_unless_its_quality_is_bad(read):
    found = samples(read("time,TI101,TI101.quality\n0,60,\n2,,Good\n4,,Bad\n"), "TI101")
    assert [(sample.at_s, sample.quality) for sample in found] == [(0, GOOD), (4, BAD)]


def test_a_tag_that_the_file_lacks_is_unhealthy_and_is_named(read, tank):
    found = read("time,TI101\n0,60\n")
    readings = health_at_end(tank, found)
    assert [(readings[tag].value, bool(readings[tag].problem)) for tag in ("FI102", "FV103")] == [
        (None, True)
    ] * 2
    assert "FI102" in found.notes[0]


@pytest.mark.parametrize(
    "meanings",
    [
        {"Good": GOOD, "OK": GOOD, "Uncertain": SUSPECT, "Bad: Comm Failure": BAD, "Not good": BAD, "?": BAD},
        {"GoodLocalOverride": SUSPECT, "UncertainLastUsableValue": STALE, "Substituted": SUSPECT},
        {"192": GOOD, "0": BAD, "24": BAD, "64": SUSPECT, "68": STALE, "216": SUSPECT, "262336": GOOD},
        {"0": GOOD, "0x80000000": BAD, "-2147483648": BAD, "1083179008": STALE, "0x40000000": SUSPECT},
        {"0": GOOD, "0x80000000": BAD, "0x00DC0000": SUSPECT, "0x00EB0000": SUSPECT, "0x04080000": SUSPECT},
    ],
)
def test_quality_is_read_as_words_or_opc_numbers(read, meanings):
    rows = "".join(f"{time},TI101,60,{quality}\n" for time, quality in enumerate(meanings))
    found = samples(read(f"time,tag,value,quality\n{rows}"), "TI101")
    assert [sample.quality for sample in found] == list(meanings.values())


@pytest.mark.parametrize(
    "text",
    [
        "time,TI101 (°C),TI101 (°C) Quality,FI102\n0,60,Bad,50\n",
        "time,FI102,Quality,TI101,Quality\n0,50,Good,60,Bad\n",
        "time,FI102,Status,TI101,Status\n0,50,Good,60,Bad\n",
        "time,tag,value\n0,TI101,60\n0,TI101.quality,Bad\n0,FI102,50\n0,FI102.quality,Good\n",
    ],
)
def test_a_bad_quality_reaches_its_own_tag_wherever_it_is_written(read, text):
    found = read(text)
    assert [[sample.quality for sample in samples(found, tag)] for tag in ("TI101", "FI102")] == [
        [BAD],
        [GOOD],
    ]


def test_quality_zero_alone_needs_its_family(read):
    text = "time,tag,value,quality\n0,TI101,60,0\n"
    with pytest.raises(InputError, match="--quality-codes"):
        read(text)
    assert [samples(read(text, quality_codes=c), "TI101")[0].quality for c in ("ua", "da")] == [GOOD, BAD]


def test_booleans_and_labels_are_read_by_name_or_number(read):
    found = read("time,Mode,Stopped\n0,auto,TRUE\n1,1,0\n2,7,maybe\n", CELL)
    assert [sample.value for sample in samples(found, "Mode")] == [2, 1, None]
    assert [sample.value for sample in samples(found, "Stopped")] == [1, 0, None]


def test_a_late_result_repeated_on_each_row_is_new_only_once(read):
    found = read("time,Purity,Purity.sampled_at\n3600,99,0\n3660,99,0\n7200,99,3500\n", CELL)
    assert [(s.is_new, s.sampled_s) for s in samples(found, "Purity")] == [
        (True, 0),
        (False, 0),
        (True, 3500),
    ]
    assert found.series("Purity")[0].tolist() == [0, 3500]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.234,5", "1 234,5", "−1,5e1"], [1234.5, 1234.5, -15]),
    ],
)
def test_the_files_other_cells_settle_its_decimal_mark(read, cells, values):
    text = "time;TI101\n" + "".join(f"{time};{cell}\n" for time, cell in enumerate(cells))
    assert read(text).series("TI101")[1].tolist() == values


def test_a_mark_that_nothing_settles_is_asked(read):
    with pytest.raises(InputError, match=r"'1,234' .* --decimal"):
        read("time;TI101\n0;1,234\n")
    assert read("time;TI101\n0;1,234\n", decimal="comma").series("TI101")[1] == [1.234]


@pytest.mark.parametrize("rows", ["2,60\n2,75\n", "2,75\n2,60\n"])
def test_two_values_for_one_time_are_suspect_in_either_order(read, rows):
    found = read(f"time,TI101\n0,60\n{rows}")
    assert [sample.quality for sample in samples(found, "TI101")] == [GOOD, SUSPECT]
    assert "--duplicates" in found.notes[0]


def test_a_flag_chooses_between_duplicates_but_never_hides_a_bad_one(read):
    text = "time,TI101\n0,75\n0,60\n2,Bad\n2,61\n"
    assert [s.value for s in samples(read(text, duplicates="first"), "TI101")] == [75, None]
    assert [s.value for s in samples(read(text, duplicates="last"), "TI101")] == [60, None]


@pytest.mark.parametrize("last", ["4,6", "4,6\n", "4,61.0,4", "4"])
def test_a_cut_off_last_row_is_refused(read, last):
    with pytest.raises(InputError, match=r"readings.csv:4: The last row looks cut off"):
        read(f"time,TI101,FV103\n0,60.0,40\n2,60.5,40\n{last}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "It is empty"),
        ("time,TI101\n", "no rows"),
        ("a,b\n1,2\n", "--column TAG=HEADING"),
        ("time,TI101\n0,60,5\n", ":2: The row has more than the header's 2 cells"),
        ('time,TI101\n0,"60\n2,61\n', ":2: A quotation mark"),
        ("time,TI101,ti101\n0,60,61\n", "Two columns are for TI101"),
        ("time,TI101 (degF)\n0,140\n", "TI101 in degF, and the profile has it in degC"),
        ("time,FI102\n,m³/h\n0,3\n", "FI102 in m³/h"),
        ("time,tag,value,unit\n0,TI101,333,K\n", "TI101 in K"),
        ("time,tag,value\n0,XX1,60\n", "None of its tags .XX1."),
    ],
)
def test_an_unusable_file_gets_a_message_that_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_column_flag_that_matches_nothing_is_refused(read):
    with pytest.raises(InputError, match="Did you mean 'Feed'"):
        read("time,TI101,Feed\n0,60,50\n", columns={"FI102": "Fed"})


def test_starting_late_keeps_actuators_values_ages_and_frozen_times(read, tank):
    rows = "".join(
        f"{time},{60 + min(time, 100) / 10},{'50' if time < 30 else ''},\n" for time in range(1, 400)
    )
    found = read(f"time,TI101,FI102,FV103\n0,60,50,35\n{rows}")
    readings = health_at_end(tank, found, since_s=390)
    assert readings == health_at_end(tank, found)
    assert (readings["TI101"].problem, readings["FV103"].trusted) == ("INSTRUMENT_FROZEN", 35)


PIECES = [
    "time",
    "TI101",
    "TI101.quality",
    "TI101.sampled_at",
    "tag",
    "value",
    "date",
    "0",
    "1,5",
    "1e999",
    ".",
]
PIECES += ["2027-01-04 06:00", "4/1/27", "6:00", "Bad", '"', "", "-", "46391.25", "20270104060000", "\x00"]
HEADERS = ["", "time;TI101\n", "time;tag;value;quality\n", "date;time;TI101;TI101.sampled_at\n"]


@given(st.sampled_from(HEADERS), st.lists(st.lists(st.sampled_from(PIECES), max_size=4), max_size=4))
def test_any_text_gives_a_recording_or_a_message(tank, tmp_path_factory, header, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(header + "".join(";".join(row) + "\n" for row in rows))
    try:
        found = read_recording(path, tank)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert [scan.at_s for scan in found.scans()][-1] == found.end_s

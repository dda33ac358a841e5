"""The worked example's recording, saved in other ways, gives the same samples."""

import io
import re
from datetime import UTC, datetime, timedelta, timezone

import pytest
import xlsxwriter

from plant_adapters.files import FileOptions, read_recording
from plant_adapters.interface import Quality
from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import load_profile, parse_profile
from tests.conftest import DATA, recording
from tests.plant_adapters.files.conftest import samples

CLEAN = "".join((DATA / "feed_loss.csv").read_text().splitlines(keepends=True)[:21])
HEADER, *ROWS = CLEAN.splitlines()
TAGS = HEADER.split(",")[1:]
START = datetime(2027, 1, 4, 6, tzinfo=UTC)


def lines(*rows):
    return "\n".join(rows) + "\n"


def retimed(spell, heading="time"):
    rows = (
        f"{spell(START + timedelta(seconds=2 * n))},{row.partition(',')[2]}" for n, row in enumerate(ROWS)
    )
    return lines(HEADER.replace("time", heading), *rows)


def one_row_a_sample(quality, key=None):
    rows = [
        f"{row.split(',')[0]},{tag.lower()},{value},{quality}"
        for row in ROWS
        for tag, value in zip(TAGS, row.split(",")[1:], strict=True)
    ]
    return lines("Timestamp,Tag,Value,Quality", *sorted(rows, key=key))


def contents(found):
    return [
        (round(scan.at_s - found.start_s, 3), sorted((s.tag, s.value, s.quality) for s in scan.samples))
        for scan in found.scans()
    ]


FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line break": CLEAN.rstrip(),
    "every cell quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces after separators": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "other letter case": lines(HEADER.lower().replace("time", "Timestamp"), *ROWS),
    "units in headings": lines(
        HEADER.replace("TI101", "TI101 (°C)").replace("FI102", "FI102 [l/min]"), *ROWS
    ),
    "extra columns": lines(f"Note,{HEADER},Status", *(f'a 2" pipe,{row},running' for row in ROWS)),
    "title and details": lines("Tank, night shift", "Tag,TI101", "", "sep=,", HEADER, *ROWS),
    "units row": lines(HEADER, "UTC,°C,°C,L/min,%,%,%,%", *ROWS),
    "Windows degree signs": lines(HEADER, ",°C,°C,L/min,%,%,%,%", *ROWS).encode("cp1252"),
    "empty rows": lines(HEADER, "", *ROWS[:3], "  ", ",,,,,,,", *ROWS[3:], "", ""),
    "totals": lines(HEADER, *ROWS, "Total,1,2,3,4,5,6,7", "End of report"),
    "two exports that overlap": lines(HEADER, *ROWS[:12], HEADER, *ROWS[8:]),
    "newest first": lines(HEADER, *reversed(ROWS)),
    "shuffled": lines(HEADER, *ROWS[1::2], *ROWS[::2]),
    "elapsed seconds": retimed(lambda t: t.second),
    "elapsed minutes": retimed(lambda t: t.second / 60, "Time (min)"),
    "epoch seconds": retimed(datetime.timestamp),
    "epoch milliseconds": retimed(lambda t: round(t.timestamp() * 1000)),
    "epoch nanoseconds": retimed(lambda t: round(t.timestamp()) * 10**9),
    "spreadsheet days": retimed(lambda t: t.timestamp() / 86400 + 25569),
    "offsets": retimed(lambda t: t.astimezone(timezone(timedelta(minutes=30 * (t.second % 3)))).isoformat()),
    "date and time apart": retimed(lambda t: f"{t:%d.%m.%Y,%H:%M:%S}", "Date,Time"),
    "unnamed time column": retimed(lambda t: f"{t:%Y-%m-%d %H:%M:%S}", ""),
    "a row a sample": one_row_a_sample("Good"),
    "a row a sample, by tag": one_row_a_sample(192, key=lambda row: row.split(",")[1]),
    **{
        spelling: retimed(lambda t, spelling=spelling: f'"{t.strftime(spelling)}"')
        for spelling in (
            "%Y/%m/%d %H:%M:%S.000",
            "%Y-%m-%d %H:%M:%S,000",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y-%m-%d %H:%M:%S +0000",
            "%d.%m.%Y %H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%d-%b-%y %H:%M:%S",
            "%d %B %Y %H:%M:%S",
            "%b %d, %Y %H:%M:%S",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%a %b %d %H:%M:%S %Y",
            "%Y%m%dT%H%M%SZ",
            "%Y%m%d%H%M%S",
            "%H:%M:%S",
        )
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_clean_files_samples(read, form):
    assert contents(read(FORMS[form])) == contents(read(CLEAN))


def test_the_clean_file_gives_its_own_figures(read):
    found = read(CLEAN)
    times, values = found.series("TI101")
    assert (found.start_s, found.end_s) == (START.timestamp(), START.timestamp() + 38)
    assert (times[1], values[1], len(values)) == (START.timestamp() + 2, 65.97, 20)


def test_unicode_text_asks_for_its_encoding(read):
    with pytest.raises(InputError, match="--encoding utf-16"):
        read(CLEAN.encode("utf-16"))
    assert contents(read(CLEAN.encode("utf-16"), encoding="utf-16")) == contents(read(CLEAN))


def workbook(*sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet("Cover").write("A1", "Shift report")
        for name in sheets:
            sheet = book.add_worksheet(name)
            sheet.write("B1", "Tank")
            sheet.write_row("B3", HEADER.split(","))
            for number, (time, *values) in enumerate((row.split(",") for row in ROWS), 4):
                sheet.write_row(f"B{number}", [datetime.fromisoformat(time[:-1]), *map(float, values)])
    return content.getvalue()


def test_a_workbook_gives_the_clean_files_samples(read):
    assert contents(read(workbook("Data"), name="shift.XLSX")) == contents(read(CLEAN))


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!"])
def test_an_error_cell_of_a_workbook_is_a_bad_sample(read, error):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["time", "TI101", "FI102"], [0, 60, 25], [2]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("B3", "=NA()", value=error)
    found = read(content.getvalue(), name="shift.xlsx")
    assert [sample.quality for sample in samples(found, "TI101")] == [Quality.GOOD, Quality.BAD]
    assert [sample.quality for sample in samples(found, "FI102")] == [Quality.GOOD]


def test_two_sheets_of_readings_need_a_choice(read):
    with pytest.raises(InputError, match=r"Day, Night each hold readings.*--sheet"):
        read(workbook("Day", "Night"), name="shift.xlsx")
    assert contents(read(workbook("Day", "Night"), name="shift.xlsx", sheet="Night")) == contents(read(CLEAN))


def test_a_damaged_workbook_is_named(read):
    with pytest.raises(InputError, match=r"shift.xlsx: It is not a readable workbook"):
        read(workbook("Data")[:900], name="shift.xlsx")


ONE_TAG = 'format = 1\nname = "rig"\nversion = "1"\n[instruments.y]\nrange = [0, 500]\n'


@pytest.mark.parametrize(
    ("name", "options", "count", "last", "length_s"),
    [
        ("tclab/step_test.csv", FileOptions(header=("time", "u", "y")), 571, 339.81, 572.14),
        ("skab/anomaly-free.csv", FileOptions(columns={"y": "Volume Flow RateRMS"}), 9405, 125.648, 9960),
        ("skab/valve1_0.csv", FileOptions(columns={"y": "pressure"}), 1147, 0.710565, 1199),
        (
            "cascaded_tanks/dataBenchmark.csv",
            FileOptions(columns={"y": "yVal"}, period_s=4),
            1024,
            3.7179,
            4092,
        ),
    ],
)
def test_real_recordings_load_as_they_are(name, options, count, last, length_s):
    found = read_recording(recording(name), parse_profile(Document("rig", ONE_TAG)), options)
    values = found.series("y")[1]
    assert (len(values), values[-1], found.end_s - found.start_s) == (count, last, pytest.approx(length_s))


@pytest.mark.parametrize(("name", "count"), [("a", 201), ("b", 599)])
def test_a_tags_column_matches_with_or_without_a_unit(name, count):
    found = read_recording(recording(f"tclab/two_heater_{name}.txt"), load_profile(DATA / "two_heater.toml"))
    assert [len(found.series(tag)[0]) for tag in ("T1", "T2", "Q1", "Q2")] == [count] * 4

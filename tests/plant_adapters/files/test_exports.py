"""Vendors' layouts, with values of our own."""

import io

import numpy as np
import pytest
import xlsxwriter

from plant_adapters.interface import Quality
from profiles.errors import InputError
from tests.plant_adapters.files.conftest import samples
from tests.plant_adapters.files.test_cells import health_at_end

SAMPLES = [("TI101", 0, 60.5), ("FI102", 0, 50.5), ("TI101", 2, 61.5), ("FI102", 2, 51.5), ("TI101", 4, 62.5)]


def each(row):
    return "".join(row.format(tag=tag, s=s, value=value) + "\n" for tag, s, value in SAMPLES)


INFLUX = "#group,false,false,false,false,true,true\n#default,_result,,,,,\n,result,table,_time,_value,{}\n"
EXPORTS = {
    "Ignition": "path,value,quality,timestamp\n" + each("{tag},{value},Good,2027-01-04 06:00:0{s}"),
    "InfluxDB": INFLUX.format("_field,_measurement") + each(",,0,2027-01-04T06:00:0{s}Z,{value},{tag},tank"),
    "InfluxDB, a measurement a tag": each(
        INFLUX.format("_field,_measurement") + ",,0,2027-01-04T06:00:0{s}Z,{value},value,{tag}\n"
    ),
    "WinCC": '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n'
    + each('"{tag}";"04.01.2027 06:00:0{s}";{value};1;4639125{s}000').replace(".5", ",5")
    + '"$RT_OFF$";"04.01.2027 06:00:04";0;2;46391254000\n"$RT_COUNT$";7;;;\n',
    "TwinCAT Scope": "Name\ttank\t\nFile\tC:\\a.csv\n\nName\tTI101\tName\tFI102\t\nPort\t851\tPort\t851\t\n"
    "SampleTime[ms]\t2000\tSampleTime[ms]\t2000\t\nScaleFactor\t1\tScaleFactor\t1\t\nUnit\t(None)\tUnit\tl/min\t\n\n"
    "0\t60,5\t0\t50,5\t\n2000\t61,5\t2000\t51,5\t\n4000\t62,5\n\nEOF\n",
    "times before each channel": "Time (s),FI102,Time (s),TI101\n0,50.5,0,60.5\n2,51.5,2,61.5\n,,4,62.5\n",
    "times after each channel": "TI101,time,FI102,time\n60.5,0,50.5,0\n61.5,2,51.5,2\n62.5,4\n",
    "times named for each channel": "TI101 Time,TI101 Value,FI102 Time,FI102 Value\n"
    "0,60.5,0,50.5\n2,61.5,2,51.5\n4,62.5,,\n",
    "with a total": "tag,time,value\n" + each("{tag},{s},{value}") + "Total,,286.5\n",
    "spaces": "time tag value\n" + each("{s} {tag} {value}"),
    "aligned, with dates": "# time     tag  value\n" + each("  2027-01-04 06:00:0{s}   {tag}  {value} "),
    "plantgate's own": "time,tag,value,unit,quality,sampled_at\n"
    + each("2027-01-04T06:00:0{s}.000001Z,{tag},{value},,good,"),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_samples(read, export):
    found = read(EXPORTS[export])
    given = [
        (s.tag, round(s.at_s - found.start_s, 3), s.value) for scan in found.scans() for s in scan.samples
    ]
    assert sorted(given) == sorted(SAMPLES)
    assert len(found.series("TI101")[0]) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time TI101 (degC) FI102\n0 60 50\n2 51\n4 61 50\n", ":3: The row has fewer"),
        ("time TI101 (degF)\n0 140\n", "TI101 in degF"),
        ("time,TI101,FI102\n0,60,50\ntime,FI102,TI101\n2,50,60\n", ":3: A second table"),
        ("Name;TI101\nSampleTime[ms];1\nScaleFactor;0,1\n0;600\n", "ScaleFactor 0,1"),
        ("time,tag,value" + ",x" * 200 + "\n0,TI101,60\n", "limit of 200 columns"),
        ("Name;TI101\n0;60\n", "no `time` column"),
    ],
)
def test_a_layout_that_could_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def steps(recording):
    return np.diff(recording.series("TI101")[0]).tolist()


@pytest.mark.parametrize(
    "times",
    [
        ("2027-03-28 01:59:58 CET", "2027-03-28 03:00:00 CEST"),
        ("31.10.2027 02:59:58 MESZ", "31.10.2027 02:00:00 MEZ"),
        ("Sun Mar 28 01:59:58 CET 2027", "Sun Mar 28 03:00:00 CEST 2027"),
        ("03/28/2027 1:59:58 AM (CET)", "03/28/2027 3:00:00 AM (CEST)"),
    ],
)
def test_abbreviations_that_change_need_their_zone(read, times):
    text = "time,TI101\n" + "".join(f"{time},60\n" for time in times)
    with pytest.raises(InputError, match=r":3: Its times change .* --zone"):
        read(text)
    with pytest.raises(InputError, match="but America/Chicago has CDT and CST"):
        read(text, zone="America/Chicago")
    assert steps(read(text, zone="Europe/Berlin")) == [2]


def test_a_column_of_offsets_counts(read):
    assert steps(read("time,tz,TI101\n2027-03-28 01:59:58,+01:00,60\n2027-03-28 03:00:00,+02:00,60\n")) == [2]


def test_day_numbers_are_on_the_wall_clock(read):
    spring = f"time,TI101\n{46474 + 7198 / 86400},60\n46474.125,60\n"
    assert steps(read(spring, zone="Europe/Berlin", time_unit="d")) == [2]
    autumn = "time,TI101\n" + "".join(f"{46691 + s / 86400},60\n" for s in (10796, 10798, 7200, 7202))
    with pytest.raises(InputError, match="the hour repeats"):
        read(autumn)
    assert steps(read(autumn, zone="Europe/Berlin")) == [2, 2, 2]


def test_a_workbooks_numbers_keep_every_digit(read):
    content, values = io.BytesIO(), [2.5e-10, 60.123456789012, 60]
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column("B2", ["time", 0, 1, 2])
        sheet.write_column("C2", ["TI101", *values])
    assert read(content.getvalue(), name="a.xlsx").series("TI101")[1].tolist() == values


def test_a_workbook_with_a_stray_cell_far_away_is_refused(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["time", "TI101"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="reaches to cell XFD1048576"):
        read(content.getvalue(), name="a.xlsx")


ON_CHANGE = "time,tag,value,quality\n0,LI106,80,good\n0,ZI103,40,good\n100,ZI103,41,bad\n300,FI102,50,good\n"


def test_silence_proves_nothing_but_storage_on_change_is_named(read, tank):
    found = read(ON_CHANGE)
    assert health_at_end(tank, found)["LI106"].problem == "INSTRUMENT_STALE"
    assert "--stored-on-change" in found.notes[-1]
    stopped = "time,LI106,FI102\n" + "".join(f"{n},{80 + n / 99 if n < 30 else ''},{n}\n" for n in range(60))
    assert "--stored-on-change" not in " ".join(read(stopped).notes)


def test_a_value_stored_on_change_holds_with_its_quality(read, tank):
    found = read(ON_CHANGE, stored_on_change=True)
    readings = health_at_end(tank, found)
    assert (readings["LI106"].trusted, readings["ZI103"].problem) == (80, "INSTRUMENT_BAD")
    assert max(np.diff(found.series("LI106")[0])) < 10
    assert {s.quality for s in samples(found, "ZI103") if s.at_s >= 100} == {Quality.BAD}

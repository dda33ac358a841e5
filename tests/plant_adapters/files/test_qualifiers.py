"""A column that may qualify a sample is understood, or the file is refused with that column named."""

import random

import pytest

from plant_adapters.interface import Quality
from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from tests.plant_adapters.files.conftest import samples

GOOD, SUSPECT, STALE, BAD = Quality.GOOD, Quality.SUSPECT, Quality.STALE, Quality.BAD

# Headings, their cells for a good sample, those for a marked one, and what the mark means.
MARKS = [
    ("Good,Questionable,Substituted", "True,False,False", "False,False,False", BAD),
    ("IsGood,IsQuestionable", "TRUE,FALSE", "TRUE,TRUE", SUSPECT),
    ("is_valid,substituted", "1,0", "1,1", SUSPECT),
    ("Validity", "1", "0", BAD),
    ("Validity", "1.0E+00", "0.0E+00", BAD),
    ("Bad", "no", "yes", BAD),
    ("Stale", "0", "-1", STALE),
    ("dataintegrity", "192", "500", BAD),
    ("quality", "192", "500", BAD),
    ("quality", "192", "200", BAD),
    ("Quality,OPCQuality", "0,192", "0,64", SUSPECT),
    ("Quality,QualityDetail,OPCQuality", "133,192,192", "1,192,192", BAD),
    ("Data Quality", "Good", "No Good Data", BAD),
    ("Qualität", "Gut", "Schlecht", BAD),
    ("StatusCode", "Good (0x00000000)", "GoodFaultStateActive", SUSPECT),
    ("StatusCode", "0", "0x04070000", SUSPECT),
    ("Status", "OK", "Comm Fail", BAD),
    ("Q", "192", "24", BAD),
    ("Kennung", "Good", "Bad", BAD),
    ("Confidence", "100", "0", BAD),
    ("Confidence", "100", "-1", BAD),
    ("PercentGood", "100", "20", SUSPECT),
]


def long_file(headings, good, marked, seed=0):
    rows = [f"time,tag,value,{headings}", f"0,TI101,60,{good}", f"0,FI102,50,{good}", f"2,TI101,61,{good}"]
    rows = [
        row.split(",") for row in (*rows, f"2,FI102,51,{good}", f"4,FI102,52,{marked}", f"4,TI101,,{good}")
    ]
    order = random.Random(seed).sample(range(len(rows[0])), len(rows[0]))
    return "".join(",;\t|"[seed % 4].join(row[n] for n in order) + "\n" for row in rows)


def qualities(recording):
    return [[sample.quality for sample in samples(recording, tag)] for tag in ("TI101", "FI102")]


@pytest.mark.parametrize(("headings", "good", "marked", "meaning"), MARKS)
def test_a_mark_in_a_long_file_is_understood_in_any_order_of_columns(read, headings, good, marked, meaning):
    for seed in range(4):
        assert qualities(read(long_file(headings, good, marked, seed))) == [[GOOD] * 2, [GOOD, GOOD, meaning]]


@pytest.mark.parametrize("form", ["FI102.{}", "FI102 - {}", "{} (FI102)", "fi102_{}", "{}"])
@pytest.mark.parametrize(("headings", "good", "marked", "meaning"), MARKS)
def test_a_mark_in_a_wide_file_reaches_its_tag(read, form, headings, good, marked, meaning):
    own = ",".join(map(form.format, headings.split(",")))
    found = qualities(read(f"time,TI101,FI102,{own}\n0,60,50,{good}\n2,61,51,{marked}\n"))
    assert found == [[GOOD, meaning if form == "{}" else GOOD], [GOOD, meaning]]


@pytest.mark.parametrize(
    "text",
    [
        "time,TI101,FI102,FI102 (Quality)\n0,60,50,Bad\n",
        "time,Good,TI101,Good,FI102\n0,true,60,false,50\n",
        "time,TI101,Quality,XX9,Quality.1,FI102,Quality.2\n0,60,Good,1,Bad,50,Bad\n",
        "time,TI101,,FI102,\n,Value,Quality,Value,Quality\n0,60,192,50,0\n",
        "time,TI101,FI102,FI102Quality,TI101_SP,TI101_SP.quality\n0,60,50,Bad,1,Bad\n",
        "time,tag,value\n0,TI101,60\n0,FI102,50\n0,FI102.good,false\n0,TI101.good,true\n",
    ],
)
def test_a_mark_does_not_reach_the_tag_beside_it(read, text):
    assert qualities(read(text)) == [[GOOD], [BAD]]


@pytest.mark.parametrize(
    ("heading", "good", "marked"),
    [
        ("STATUS", "0", "2"),
        ("quality", "1", "0"),
        ("Confidence", "1.0", "0.25"),
        ("State", "run", "hold"),
        ("Kennung", "0", "3"),
        ("Estado", "Bueno", "Malo"),
        ("Merker", "A", "X"),
        ("Manual", "false", "true"),
    ],
)
def test_a_column_that_is_not_understood_is_named_and_no_flag_is_advised(read, heading, good, marked):
    with pytest.raises(InputError, match=f"The column '{heading}' may mark") as refusal:
        read(long_file(heading, good, marked))
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize("word", ["ValueStatus", "PV_Status", "Data Flags", "Zustand", "Confidence"])
def test_codes_that_follow_a_tags_name_are_not_passed_over(read, word):
    with pytest.raises(InputError, match=f"The column 'FI102.{word}' may mark"):
        read(f"time,TI101,FI102,FI102.{word}\n0,60,50,0\n2,61,51,1\n")


@pytest.mark.parametrize("codes", ["da", "ua"])
@pytest.mark.parametrize(
    "marks", [("STATUS", "0", "2"), ("quality", "192", "0"), ("Quality,OPCQuality", "0,192", "0,64")]
)
def test_neither_family_of_codes_makes_a_marked_sample_good(read, codes, marks):
    assert qualities(read(long_file(*marks), quality_codes=codes))[1][-1] is not GOOD


@pytest.mark.parametrize(
    "text",
    [
        "time,TI101,FI102,confidence\n0,60,50,0.93\n2,61,51,1\n4,,52,0.4\n",
        long_file("Comment,Shift,Annotated,site,id", ",1,False,north,7", "pump is bad,2,True,north,8"),
        ""
        "time,tag,value,Product\n0,TI101,60,ale\n0,FI102,50,ale\n2,TI101,61,ale\n2,FI102,50,ale\n4,FI102,5,gin\n",
        "time,TI101,FI102,robot_status,Steam quality,Unit,Error,FI102_alarm_status\n"
        "0,60,50,3,0.98,CDU,0.2,0\n2,61,51,1,0.97,CDU,-0.1,1\n4,,52,1,0.97,CDU,0.3,0\n",
    ],
)
def test_other_columns_are_no_obstacle(read, text):
    assert qualities(read(text)) == [[GOOD] * 2, [GOOD] * 3]


@pytest.mark.parametrize(
    "text",
    [
        "time,tag,value,UnitsAbbreviation\n0,FI102,3,{}\n",
        "time,EngUnits,tag,value\n0,{},FI102,3\n",
        "time,tag,value,Dimension\n0,FI102,3,{}\n",
        "time,tag,value\n0,FI102 [{}],3\n",
        "time,FI102 ({})\n0,3\n",
        "time,FI102.value ({})\n0,3\n",
        "time,FI102,FI102.unit\n0,3,{}\n",
        "time,TI101,Unit,FI102,Unit\n0,60,degC,3,{}\n",
        "time,FI102\n,Feed flow\ns,[{}]\n0,3\n",
        "Name;FI102\nSampleTime[ms];1\nUnit;{}\n0;3\n",
    ],
)
def test_a_unit_is_held_against_the_profiles_wherever_it_is_written(read, text):
    assert read(text.format("LPM")).series("FI102")[1].tolist() == [3]
    for unit in ("m3/d", "kg/h", "NL/min"):
        with pytest.raises(InputError, match=f"FI102 in .?{unit}.?, and the profile has it in L/min"):
            read(text.format(unit))


def test_a_unit_that_is_not_understood_is_refused(read):
    with pytest.raises(InputError, match="column 'uom' gives FI102 in 'Eimer'"):
        read("time,tag,value,uom\n0,FI102,3,Eimer\n")
    with pytest.raises(InputError, match="FI102 in 'hl/Tag'"):
        read("time,FI102 (hl/Tag)\n0,3\n")


def test_neither_a_column_flag_nor_another_encoding_hides_a_unit(read):
    with pytest.raises(InputError, match="FI102 in m3/d"):
        read("time,Feed (m3/d)\n0,3\n", columns={"FI102": "Feed (m3/d)"})
    with pytest.raises(InputError, match="TI101 in °F"):
        read("time,TI101 (°F)\n0,140\n".encode("cp1252"))


def test_a_column_headed_by_the_node_of_raw_counts_is_not_the_tag(read):
    text = 'format = 1\nname = "a"\nversion = "1"\n'
    text += "[instruments.Y]\nrange = [0, 1]\n[instruments.X]\nrange = [0, 100]\n"
    profile = parse_profile(Document("a", text + 'node = "ns=2;s=X"\nraw_range = [0, 27648]'))
    assert list(read("time,Y,ns=2;s=X\n0,1,50\n", profile).tracks) == ["Y"]

"""Alarm lists, as people save them, into drafts."""

import datetime

import pytest
import xlsxwriter

from console.engineering.importing.importing import import_file
from console.engineering.lint import lint
from plant_adapters.files import FileOptions
from profiles.errors import InputError
from tests.console.engineering.importing.test_linear import TAGS as LIMITED
from tests.console.engineering.importing.test_linear import state_space
from tests.console.engineering.importing.units import imported

TAGS = """format = 1
name = "Unit"  # a comment
version = "1"

[instruments.TI1]
unit = "degC"
range = [0, 120]

[instruments.XS1]
type = "boolean"
"""
CLEAN = """tag,kind,limit,delay,text
TI1,HH,90.5,0,Outlet very hot
TI1,H,80,90,"Outlet hot, check steam"
TI1,L,40,,Outlet cold
"""
SAVED = {
    "european": "\ufeffsep=;\r\nAlarm list rev. 3\r\n\r\n"
    "Tag"
    " Name;Priority;Alarm Type;Setpoint;On Delay (min);Message\r\n"
    "TI-1.PV;1;PVHH;90,5;0;Outlet very hot\r\nti1;2;High;80;1,5;Outlet"
    " hot, check steam\r\n;3;lo;40;-;Outlet cold\r\n",
    "units": "Text\tTag\tCondition\tLimit\tDelay\nOutlet very hot\tTI1\tHi-Hi\t90.5 °C\t0 s\n"
    "Outlet hot, check steam\tTI1\t>\t80°C\t00:01:30\nOutlet cold\tTI1\tTAL\t104 degF\tnone\n"
    "Not set\tTI1\tLL\tn/a\t\n",
}


def drafted(folder, text, tags=TAGS):
    (path := folder / "alarms.csv").write_bytes(text.encode())
    return imported(folder, tags, path)


def test_each_alarm_becomes_a_draft_hazard_and_the_outermost_a_draft_limit(tmp_path):
    profile, report = drafted(tmp_path, CLEAN + "XS1,state,off,2,Pump stopped\nTI1,ROC,3,,\nPI9,H,4,,\n")
    assert {name: (h.when.text, h.on_delay, h.draft) for name, h in profile.hazards.items()} == {
        "TI1_high_high": ("TI1 > 90.5", 0, True),
        "TI1_high": ("TI1 > 80", 90, True),
        "TI1_low": ("TI1 < 40", 0, True),
        "XS1_state": ("not XS1", 2, True),
    }
    (limit,) = profile.envelope.values()
    assert (limit.of.text, limit.min, limit.max, limit.draft) == ("TI1", 40, 90.5, True)
    assert "Left out TI1 ROC" in report and "Left out PI9" in report
    text = (tmp_path / "unit.toml").read_text()
    assert text.startswith(TAGS)
    drafted(tmp_path, CLEAN, text)
    assert (tmp_path / "unit.toml").read_text() == text


@pytest.mark.parametrize("style", SAVED)
def test_a_list_as_people_save_it_gives_the_clean_lists_drafts(tmp_path, style):
    assert drafted(tmp_path, SAVED[style])[0].digest == drafted(tmp_path, CLEAN)[0].digest


def test_a_workbook_with_a_cover_merged_tags_and_time_cells_gives_the_same(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "alarms.xlsx") as book:
        book.add_worksheet("Cover").write("A1", "Alarm list")
        sheet = book.add_worksheet("Area 1")
        sheet.write_row("B3", ["Tag", "Kind", "Limit", "Delay", "Text"])
        sheet.merge_range("B4:B6", "TI1")
        sheet.write_row("C4", ["HH", 90.5, 0, "Outlet very hot"])
        sheet.write_row("C5", ["H", 80, None, "Outlet hot,\ncheck steam"])
        sheet.write("E5", datetime.time(0, 1, 30), book.add_format({"num_format": "hh:mm:ss"}))
        sheet.write_row("C6", ["L", 40, None, "Outlet cold"])
    assert imported(tmp_path, TAGS, path)[0].digest == drafted(tmp_path, CLEAN)[0].digest


def test_a_list_with_a_column_for_each_level_is_read_with_its_deadbands(tmp_path):
    profile, _ = drafted(tmp_path, 'Tag,LL,L,H,HH,Deadband,Description\nTI1,,40,80,-,2,"a ""b"" \\ [c]"\n')
    assert [(h.when.text, h.clears_when.text, h.description) for h in profile.hazards.values()] == [
        ("TI1 < 40", "TI1 > 42", 'a "b" \\ [c]'),
        ("TI1 > 80", "TI1 < 78", 'a "b" \\ [c]'),
    ]


def test_drafts_in_a_profile_with_a_model_are_warnings_of_lint_and_outlast_a_new_import(tmp_path):
    imported(tmp_path, LIMITED, model := state_space(tmp_path))
    drafted(tmp_path, "tag,kind,limit\nT,H,75\nL,H,90\n", (path := tmp_path / "unit.toml").read_text())
    import_file(path, model, FileOptions()).apply(write=True)
    findings = lint(path)
    assert not [finding for finding in findings if finding.severity == "error"]
    drafts = {finding.key for finding in findings if finding.code == "DRAFT_UNREVIEWED"}
    assert drafts == {"hazards.T_high.draft", "hazards.L_high.draft", "envelope.T_alarms.draft"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("TI1,H,hot,,", "Line 2: The limit 'hot' is not a number"),
        ("TI1,H,176,,", "outside its range"),
        ("TI1,H,3 bar,,", "profile has it in degC"),
        ("TI1,H,x,,\nTI1,L,40,,\nTI1,HH,999,,", "Line 2.*\n.*Line 4"),
        ("TI1,H,80,-5,", "delay"),
        ("TI1,H,80,5,0,text", "more than the header's 5 cells"),
        ("TI1,H,50,,\nTI1,L,60,,", "TI1, 60, is not below its high alarm, 50"),
        ("PI9,H,80,,", "no alarm that this profile can use.*PI9"),
    ],
)
def test_a_faulty_list_is_refused_and_changes_nothing(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        drafted(tmp_path, f"tag,kind,limit,delay,text\n{row}\n")
    assert (tmp_path / "unit.toml").read_text() == TAGS

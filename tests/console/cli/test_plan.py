import json
import re

from tests.conftest import DATA
from tests.stations import TANK, plantgate
from tests.test_manual import BLOCK, DOCS, wording


def test_the_last_line_is_a_proposal_that_check_accepts(tmp_path):
    readings = ("--readings", DATA / "feed_loss.csv", "--json")
    found = plantgate("plan", TANK, *readings)
    assert found.returncode == 0
    (tmp_path / "move.json").write_text(found.stdout.splitlines()[-1])
    checked = plantgate("check", TANK, tmp_path / "move.json", *readings)
    assert json.loads(checked.stdout)["outcome"] == "eligible"


def test_with_no_way_forward_it_says_what_stands_in_the_way_and_who_can_remove_it():
    done = plantgate("plan", TANK, "--readings", DATA / "feed_loss_stale_flow.csv")
    assert done.returncode == 1
    for words in ("INSTRUMENT_STALE: FI102", "Owner: instrument technician", "Fallback: Shut the steam"):
        assert words in done.stdout


def test_the_manuals_example_prints_what_it_shows():
    page = (DOCS / "ways-forward.md").read_text()
    shown = next(text for language, text in BLOCK.findall(page) if language == "text")
    printed = plantgate("plan", "reactor", "--readings", DOCS / "tutorial" / "reactor_upset.csv").stdout
    assert re.search(wording(shown), " ".join(printed.split()))

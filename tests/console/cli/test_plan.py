import json

from tests.conftest import DATA
from tests.stations import TANK, plantgate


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

import asyncio
import re

from tests.stations import HALVE_STEAM, PASSWORD, QUENCH, overheating_tank, plantgate

HOSTILE = "<script>alert(1)</script> | [link](http://x) \x1b[2J"


async def test_the_report_hands_over_what_was_done_and_not_done_and_keeps_text_as_text(tmp_path):
    async with overheating_tank(tmp_path / "data") as rig:
        await rig.advisor.propose(HALVE_STEAM | {"set": {"FV103": 60}})
        await rig.operator.verb(await rig.advisor.propose(QUENCH), "decline", HOSTILE)
        await rig.sign_and_execute(await rig.advisor.propose(HALVE_STEAM))
        await rig.run(120)
        await rig.operator.flag("LI106", "The float sticks.")
        await rig.advisor.propose({"decision": "ask_human", "reason": "r", "question": "Is the pump back?"})
        flags = ("--user", "operator", "--password-stdin", "--html", tmp_path / "shift.html")
        result = await asyncio.to_thread(plantgate, "report", rig.url, *flags, stdin=PASSWORD)
        refused = await asyncio.to_thread(plantgate, "report", rig.url, *flags, stdin="wrong")
    assert (result.returncode, refused.returncode) == (0, 2)
    heading, *parts = result.stdout.split("\n## ")
    sections = {part.split("\n")[0]: part for part in parts}
    assert "simulated" in heading
    assert re.search(r"FV103 40 → 20 %.*operator.*confirmed.*met", sections["Done"])
    assert "declined" in sections["Not done"]
    assert "tank_temperature" in sections["Harm prevented (estimated)"]
    assert "Is the pump back?" in sections["Still waiting"]
    assert "The float sticks (operator)." in sections["Instruments out"]
    assert r"\<script>alert(1)\</script> \| [link\](http://x) \x1b[2J" in result.stdout
    page = (tmp_path / "shift.html").read_text()
    assert page.count("<svg") == 5
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|src=|href=|\x1b", page)

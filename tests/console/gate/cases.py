"""Hand-made snapshots of the worked example, so that each tier can be probed at its boundaries."""

import json
import tomllib

from console.gate.record import read_record
from console.gate.tiers import check_steps
from console.records.snapshot import HazardState, ProposalContext, Snapshot
from plant_adapters.readings import Reading
from profiles.documents import Document
from profiles.loading import restore_profile
from tests.conftest import DATA
from tests.tank import with_keys

HOT = {"TI101": 74.0, "TI104": 74.0, "FI102": 25.0, "ZI103": 40.0, "LI106": 80.0, "FV103": 40.0, "HV105": 0.0}
HALVE = {
    "id": "halve",
    "decision": "act",
    "action": "adjust_steam",
    "hazard": "overheating",
    "cause": "feed_loss",
    "evidence": ["TI101", "FI102"],
    "set": {"FV103": 20},
    "reason": "The feed has halved.",
}
QUENCH = HALVE | {"action": "open_quench", "evidence": ["TI101", "LI106"], "set": {"HV105": 50}}
ROUTINE = HALVE | {"hazard": None, "cause": None, "objective": "product_temperature"}
TANK = tomllib.loads(Document.read(DATA / "heated_tank.toml").text)


def tank_with(changes=()):
    """The worked example with these dotted keys set, or removed where the value is None."""
    return restore_profile(json.dumps(with_keys(TANK, changes)))


def overheating(active=True, feed_loss=True, passing=False, was_active=True):
    causes = {"feed_loss": feed_loss, "steam_valve_passing": passing}
    return {"overheating": HazardState(active=active, causes=causes, was_active=was_active)}


def snapshot(values=(), problems=(), **fields):
    problems = dict(problems)
    readings = {
        name: Reading(value, 1.0, problems.get(name), None, f"{name} is unwell." if name in problems else "")
        for name, value in (HOT | dict(values)).items()
    }
    return Snapshot(**{"at_s": 0.0, "readings": readings, "hazards": overheating(), **fields})


def findings(profile, raw, plant=None, is_foreseen=False, **context):
    """T0 to T3."""
    submission = read_record(profile, raw, "unnamed")
    if submission.findings:
        return list(submission.findings)
    plant, own = plant or snapshot(), ProposalContext(**context)
    return list(check_steps(profile, plant, submission, own, is_foreseen=is_foreseen))


def grounds(*arguments, **context):
    return [(finding.code, finding.subject) for finding in findings(*arguments, **context)]

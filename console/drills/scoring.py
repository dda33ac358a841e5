"""The score, from the journal and the plant's true trajectory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import get_args

from console.drills import objectives
from console.drills.account import MOVES, Account, Entry
from console.drills.scenario import Scenario
from console.drills.trajectory import Moment
from console.drills.truths import Spell, spells
from console.records import facts
from console.records.drills import Mark, Result, on_the_clock
from console.records.views import Actor
from profiles.durations import spoken
from profiles.schema.drill import Deed

BREACH, TRIP, MOST_FOR_A_SPELL = 25, 25, 15
NEEDLESS, MOST_FOR_NEEDLESS = 5, 25
CLOSING = ("declined", "refused", "withdrawn", "expired", "superseded", "done_outside", "intent", "ended")


@dataclass(frozen=True)
class Courses:
    """The same drill, with the same seed, under each course of action."""

    played: Sequence[Moment]
    untouched: Sequence[Moment]
    reference: Sequence[Moment] | None  # without it, nothing is excused as beyond prevention

    def was_unavoidable(self, field: str, name: str) -> bool:
        others = (self.untouched, self.reference or ())
        return all(any(name in getattr(moment, field) for moment in course) for course in others)


def went_wrong(moments: Sequence[Moment]) -> bool:
    return any(moment.outside or moment.tripped for moment in moments[1:])


def score(scenario: Scenario, trainee: Actor, account: Account, courses: Courses) -> Result:
    played, drill = courses.played, scenario.drill
    escalations = list(_needless_escalations(account))
    trips = [spell for spell in spells(played, lambda moment: moment.tripped) if spell.from_s > 0]
    marks = [
        *(_spell_outside(s, scenario, account, courses) for s in spells(played, lambda m: m.outside)),
        *(_trip(spell, account, courses) for spell in trips),
        *(objectives.mark(objective, scenario, account, played) for objective in drill.objectives),
        *_needless("Escalate only what a supervisor can help with", "needless escalation", escalations),
        *_needless("Doubt an instrument only with cause", "healthy instrument doubted", _doubts(account)),
    ]
    points = max(100 - sum(mark.lost for mark in marks), 0)
    return Result(
        drill=scenario.file.name,
        trainee=trainee.name,
        synthetic=trainee.synthetic,
        seed=scenario.seed,
        passed=points >= drill.pass_mark and not any(mark.fails for mark in marks),
        score=points,
        pass_mark=drill.pass_mark,
        outside_s=round(sum(then.at_s - now.at_s for now, then in pairwise(played) if now.outside), 2),
        trips=len(trips),
        noticed_after_s=_time_to(account, get_args(Deed)),
        acted_after_s=_time_to(account, MOVES),
        needless_escalations=len(escalations),
        attempts=account.attempts,
        marks=tuple(marks),
    )


def _spell_outside(spell: Spell[str], scenario: Scenario, account: Account, courses: Courses) -> Mark:
    what, allowed_s = f"Stay inside {spell.of}", scenario.profile.envelope[spell.of].recover_within
    lasting = f"for {spoken(spell.lasted_s)}" if spell.ended else "to the end"
    finding = f"Outside from {on_the_clock(spell.from_s)} {lasting}."
    cited = _cited(account, spell, limit=spell.of)
    if courses.was_unavoidable("outside", spell.of):
        return Mark(what=what, finding=f"{finding} The reference trainee could not prevent it.", facts=cited)
    # As at the gate: a short spell is a rescue only where doing nothing also leaves.
    is_rescue = any(spell.of in moment.outside for moment in courses.untouched)
    if is_rescue and spell.ended and allowed_s and spell.lasted_s <= allowed_s:
        lost = math.ceil(MOST_FOR_A_SPELL * spell.lasted_s / allowed_s)
        finding += f" It was back within the {spoken(allowed_s)} that the limit allows."
        return Mark(what=what, finding=finding, lost=lost, facts=cited)
    return Mark(
        what=what, finding=f"{finding} It could have been prevented.", lost=BREACH, fails=True, facts=cited
    )


def _trip(spell: Spell[str], account: Account, courses: Courses) -> Mark:
    what, finding = f"Do not rely on the trip {spell.of}", f"It acted at {on_the_clock(spell.from_s)}."
    cited = _cited(account, spell, trip=spell.of)
    if courses.was_unavoidable("tripped", spell.of):
        return Mark(what=what, finding=f"{finding} The reference trainee could not prevent it.", facts=cited)
    return Mark(what=what, finding=finding, lost=TRIP, fails=True, facts=cited)


def _cited(account: Account, spell: Spell[str], **detail: str) -> tuple[int, ...]:
    """The last alarm and the last move before it, and its own fact."""
    before = [
        [e for e in entries if e.at_s <= spell.from_s][-1:]
        for entries in (account.alarms, account.deeds(MOVES))
    ]
    own = account.happened("truth", at_s=round(spell.from_s, 3), **detail)
    return tuple(sorted(entry.number for entries in (*before, own) for entry in entries))


def _needless_escalations(account: Account) -> Iterator[Entry]:
    """Asking for help when nothing passes is right, once. A signature helps only a move that lacks one."""
    outcomes: dict[int | None, str] = {}
    moves = {
        e.number for e in account.entries if isinstance(e.fact.body, facts.Proposed) and e.fact.body.moves
    }
    has_asked = False
    for entry in account.entries:
        body, proposal = entry.fact.body, entry.fact.proposal
        if isinstance(body, facts.Judged):
            outcomes[proposal] = body.verdict.outcome
        elif body.kind in CLOSING:
            outcomes.pop(proposal, None)
        elif entry.deed == "escalate" and proposal in moves and outcomes.get(proposal) != "needs_approval":
            is_troubled = any(alarm.number < entry.number for alarm in account.alarms)
            any_passes = any(outcome != "blocked" for n, outcome in outcomes.items() if n in moves)
            if has_asked or any_passes or not is_troubled:
                yield entry
            has_asked = True


def _doubts(account: Account) -> list[Entry]:
    """The first flag or call on each tag that had had no fault by then."""
    first = {entry.subjects: entry for entry in reversed(account.deeds(("flag", "call")))}
    faults = [fault for fault in account.faults if fault.detail["fault"] != "change"]
    return [
        entry
        for entry in reversed(first.values())
        if not any(fault.subjects <= entry.subjects and fault.at_s <= entry.at_s + 5 for fault in faults)
    ]


def _needless(what: str, each: str, entries: Sequence[Entry]) -> Iterator[Mark]:
    if entries:
        times = ", ".join(on_the_clock(entry.at_s) for entry in entries)
        lost = min(NEEDLESS * len(entries), MOST_FOR_NEEDLESS)
        cited = tuple(entry.number for entry in entries)
        yield Mark(what=what, finding=f"{len(entries)} × {each}, at {times}.", lost=lost, facts=cited)


def _time_to(account: Account, deeds: Sequence[Deed]) -> float | None:
    """From the first sign: an alarm, a proposal from someone else, or an instrument's fault."""
    offered = [entry for entry in account.of_kind("proposed") if entry.deed is None]
    spoiled = [
        fault for fault in account.faults if fault.detail["fault"] not in ("change", "stuck", "no_answer")
    ]
    sign_s = min((entry.at_s for entry in (*account.alarms, *offered, *spoiled)), default=0.0)
    done = account.deeds(deeds)
    return round(max(done[0].at_s - sign_s, 0.0), 2) if done else None

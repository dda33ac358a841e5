"""The handover as titled tables, which both forms of the report show."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from console.client.handover import Done, Handover
from console.records.views import FactView, InstrumentView, ProposalView, Receipt
from profiles.durations import spoken

Row = Sequence[object]


class Section(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Row]


def title(handover: Handover) -> str:
    return f"Handover: {handover.plant}{' (simulated plant)' * handover.synthetic}"


def preface(handover: Handover) -> str:
    cut = " A list was too long, and shows only its latest entries." * handover.cut
    return (
        f"From {_time(handover.since)} to {_time(handover.until)} UTC, up to fact {handover.head}, "
        f"under profile {handover.profile_version}.{cut}"
    )


def sections(handover: Handover) -> list[Section]:
    """What still needs someone comes before what is past."""
    hazards = [(h.name, "active" if h.active else "not ruled out", h.fallback) for h in handover.hazards]
    lost: list[Row] = [("All", "", handover.link_message, "")] if handover.link_message else []
    return [
        Section("Hazards", ("Hazard", "State", "Fallback"), hazards),
        Section(
            "Still waiting", ("Proposal", "What", "State", "Why"), [_waiting(v) for v in handover.waiting]
        ),
        Section(
            "Instruments out", ("Tag", "For", "Why", "Blocks"), [*lost, *map(_out, handover.instruments_out)]
        ),
        Section(
            "Done",
            ("Time", "Proposal", "What", "By", "Approved by", "Write", "Effect"),
            [_done(d) for d in handover.done],
        ),
        Section("Moved outside plantgate", ("Time", "Fact", "What"), _facts(handover.outside_changes)),
        Section(
            "Not done",
            ("Proposal", "Considered", "How", "Why not", "Look again"),
            [_not_done(r) for r in handover.not_done],
        ),
        Section(
            "Harm prevented (estimated)",
            ("Proposal", "Considered", "Limit", "Further past it by"),
            [
                (r.proposal, r.considered, h.limit, f"{h.by:.3g} {h.unit}")
                for r in handover.not_done
                if (h := r.prevented_harm)
            ],
        ),
        Section("Opportunities missed", ("Time", "Fact", "What"), _facts(handover.missed)),
    ]


def _time(wall_time: str) -> str:
    return f"{datetime.fromisoformat(wall_time):%Y-%m-%d %H:%M}"


def _words(state: str | None) -> str:
    return (state or "").replace("_", " ")


def _waiting(view: ProposalView) -> Row:
    verdict = (
        f", {_words(view.outcome)}" if view.live else f", effect {_words(view.effect)}" * bool(view.effect)
    )
    why = f"{view.failed[0].tier}: {view.failed[0].message}" if view.live and view.failed else ""
    return view.fact, view.title, _words(view.state) + verdict, why


def _out(tag: InstrumentView) -> Row:
    return (
        tag.name,
        "" if tag.problem_for_s is None else spoken(tag.problem_for_s),
        tag.message,
        ", ".join(tag.blocks),
    )


def _done(done: Done) -> Row:
    view = done.proposal
    signers = ", ".join(dict.fromkeys(fact.author for fact in view.timeline if fact.kind == "approved"))
    by = done.by or "the control system"
    return _time(done.wall_time), view.fact, view.title, by, signers, _words(view.state), _words(view.effect)


def _not_done(receipt: Receipt) -> Row:
    repeats = f", {receipt.repeats + 1} times" * bool(receipt.repeats)
    again = f"Back as proposal {receipt.returned_as}." if receipt.returned_as else receipt.look_again
    return (
        receipt.proposal,
        receipt.considered,
        f"{receipt.how} ({receipt.kind}){repeats}",
        receipt.why_not,
        again,
    )


def _facts(facts: Iterable[FactView]) -> list[Row]:
    return [(_time(fact.wall_time), fact.fact, fact.summary) for fact in facts]

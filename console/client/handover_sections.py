"""The handover's sections, gravest first. The console and both forms of the report only lay them out."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Literal, NamedTuple, TypeVar

from console.client.events import LoggedEvent
from console.client.handover import Handover
from console.records.events import MOVED_BY_TRIP_WITHIN_S, EventTopic, bursts
from console.records.facts import STATION
from console.records.views import FactView, ProposalView, ReceiptView
from profiles.durations import spoken

T = TypeVar("T")
TRIFLING_SHARE = 0.01  # of a limit: less harm than this is not worth the next person's time
WAITING = "Still waiting"


class HandoverLine(NamedTuple):
    key: Hashable  # the same from one reading to the next
    what: str
    state: str = ""
    wall_time: str | None = None  # None for what has no one time
    level: Literal["alarm", "caution", "plain"] = "plain"
    details: tuple[tuple[str, str | None], ...] = ()  # each with its label
    proposal: int | None = None
    tag: str | None = None


class HandoverSection(NamedTuple):
    title: str
    label: str  # for a narrow screen
    lines: list[HandoverLine]


def sections(handover: Handover) -> list[HandoverSection]:
    """Those with nothing to say come last."""
    found = [HandoverSection(title, label, list(lines(handover))) for title, label, lines in _SECTIONS]
    return sorted(found, key=lambda section: not section.lines)


def _words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def _listed(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def _times(count: int) -> str | None:
    return f"{count:,} times" if count > 1 else None


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """From items that are oldest first. The group with the latest item comes first."""
    groups = dict[Hashable, list[T]]()
    for item in items:
        groups[key(item)] = group = groups.pop(key(item), [])
        group.append(item)
    return list(groups.values())[::-1]


def _events(handover: Handover, *topics: EventTopic) -> Iterator[tuple[LoggedEvent, HandoverLine]]:
    """One line for each tag or limit, however often it came."""
    grouped = bursts(handover.events)
    first_out = {event.fact: burst[0] for burst in grouped for event in burst[1:]}
    chosen = (event for burst in grouped for event in burst if event.topic in topics)
    for group in sorted(_grouped(chosen, lambda event: event.names), key=lambda group: not group[-1].active):
        event, first = group[-1], first_out.get(group[-1].fact)
        ended = "reset" if event.topic == "trip" else "over"
        unseen = None if event.acknowledged else "unacknowledged"
        line = HandoverLine(
            event.fact,
            event.summary,
            _listed("STILL ACTIVE" if event.active else ended, _times(len(group)), unseen),
            event.wall_time,
            "alarm" if event.active else "caution",
            (
                (
                    "First out",
                    f"{first.subject}, {spoken(event.since_s - first.since_s)} before" if first else None,
                ),
                ("Ended", event.ended.summary if event.ended else None),
                ("Seen by", event.acknowledgement.author if event.acknowledgement else None),
            ),
        )
        yield event, line


def _trips(handover: Handover) -> Iterator[HandoverLine]:
    return (line._replace(tag=event.names[0]) for event, line in _events(handover, "trip"))


def _limits(handover: Handover) -> Iterator[HandoverLine]:
    yield from (line for _, line in _events(handover, "limit"))
    for gauge in handover.now.gauges:
        if gauge.kind == "limit" and gauge.inside and gauge.leaves_in_s is not None:
            state = f"with no action, past its limit in {spoken(gauge.leaves_in_s)}"
            yield HandoverLine(gauge.name, gauge.name, state, level="caution")


def _hazards(handover: Handover) -> Iterator[HandoverLine]:
    began = (fact for fact in handover.of_kind("hazard_changed") if fact.data["now"] == "active")
    past = {group[0].data["hazard"]: group for group in _grouped(began, lambda fact: fact.data["hazard"])}
    for hazard in (*handover.now.hazards, *handover.now.foreseen):
        group = past.pop(hazard.name, [])
        coming = f"coming in {spoken(hazard.in_s or 0)}"
        causes = _listed(*(cause for cause, supported in hazard.causes.items() if supported))
        state = "ACTIVE" if hazard.active else "not ruled out" if hazard.active is None else coming
        yield HandoverLine(
            hazard.name,
            hazard.name,
            _listed(state, causes and f"cause {causes}", _times(len(group))),
            group[-1].wall_time if group else None,
            "alarm" if hazard.active else "caution",
            (("It is", hazard.description), ("Fallback", hazard.fallback)),
        )
    for name, group in past.items():
        yield HandoverLine(name, name, _listed("cleared", _times(len(group))), group[-1].wall_time)


def _outcome(view: ProposalView) -> str:
    if view.live and view.outcome == "eligible" and view.decision in ("wait", "ask_human"):
        return "waiting" if view.decision == "wait" else "unanswered"
    if view.live:
        return _listed(None if view.state == "open" else view.state, _words(view.outcome))
    return _listed(_words(view.state), view.effect and f"effect {_words(view.effect)}")


def _due(handover: Handover) -> Iterator[HandoverLine]:
    for view in handover.now.proposals:
        if view.undo_in_s is not None:
            late = f"UNDO NOW, {spoken(abs(view.undo_in_s))} late"
            state = f"undo within {spoken(view.undo_in_s)}" if view.undo_in_s > 0 else late
            level: Literal["alarm", "caution"] = "alarm" if view.undo_due else "caution"
            yield HandoverLine(view.fact, view.title, state, level=level, proposal=view.fact)
        elif view.due_in_s and view.step:
            state = f"step {view.step[0]} of {view.step[1]} in {spoken(view.due_in_s)}"
            yield HandoverLine(view.fact, view.title, state, level="caution", proposal=view.fact)


def _waiting(handover: Handover) -> Iterator[HandoverLine]:
    """Live, in flight, of unknown outcome, or failed and not yet cleared."""
    for view in handover.now.proposals:
        has_failed = view.state == "unknown" or ("clear" in view.verbs and not view.undo_due)
        if (has_failed or not view.finished) and not (view.decision == "invalid" and view.state == "open"):
            why = f"{view.failed[0].tier}: {view.failed[0].message}" if view.live and view.failed else None
            told = f"{view.instruction.by}: {view.instruction.text}" if view.instruction else None
            details = (("Why", why), ("Instruction", told))
            yield HandoverLine(
                view.fact,
                view.title,
                _outcome(view),
                None,
                "alarm" if has_failed else "plain",
                details,
                view.fact,
            )


def _off_normal(handover: Handover) -> Iterator[HandoverLine]:
    for moved in handover.now.off_normal:
        what, state = f"{moved.name} is at {moved.now}, normally {moved.normal}", f"for {spoken(moved.for_s)}"
        details = (("Moved for", moved.hazard),)
        yield HandoverLine(moved.name, what, state, None, "caution", details, tag=moved.name)


def _targets(handover: Handover) -> Iterator[HandoverLine]:
    for gauge in handover.now.gauges:
        if gauge.kind == "target" and not gauge.inside:
            band = f"{gauge.min:.6g} to {gauge.max:.6g} {gauge.unit}".rstrip()
            what = f"{gauge.name} is about {gauge.value:.4g}, outside {band}"
            yield HandoverLine(gauge.name, what, level="caution")


def _temporary_targets(handover: Handover) -> Iterator[HandoverLine]:
    for target in handover.now.targets:
        what = f"{target.name} {target.value:g} {target.unit}".rstrip() + f", usually {target.usual:g}"
        details = (("Set by", f"{target.by}: {target.reason}"),)
        yield HandoverLine(target.fact, what, f"ends in {spoken(target.ends_in_s)}", details=details)


def _out(handover: Handover) -> Iterator[HandoverLine]:
    now = handover.now
    link = now.link_problem and f"All of them. {now.link_message}"
    no_prediction = None if link else now.model_problem and f"No prediction: {now.model_problem}"
    for trouble in filter(None, (link, now.trouble, no_prediction, *now.notices)):
        yield HandoverLine(trouble[:40], trouble, level="caution")
    for tag in handover.instruments_out:
        lasted = "" if tag.problem_for_s is None else f" for {spoken(tag.problem_for_s)}"
        state = _listed(tag.problem and tag.problem.words + lasted, tag.flagged_by and f"by {tag.flagged_by}")
        details = (("Why", tag.message), ("Blocks", _listed(*tag.blocks)))
        what = f"{tag.name} {tag.description}".rstrip()
        yield HandoverLine(tag.name, what, state, None, "caution", details, tag=tag.name)


def _notes(handover: Handover) -> Iterator[HandoverLine]:
    kinds = ("note", "instructed", "handover_accepted", "profile_activated", "journal_recovered")
    for fact in reversed(handover.of_kind(*kinds)):
        if fact.author != STATION and (fact.kind != "handover_accepted" or fact.data["detail"]):
            said = fact.summary.split(" – ", 1)[-1] if fact.proposal else fact.summary
            what = f"{fact.author}: {fact.data['text']}" if fact.kind == "note" else said
            yield HandoverLine(fact.fact, what, wall_time=fact.wall_time, proposal=fact.proposal)


def _action(receipt: ReceiptView) -> str:
    return receipt.considered.partition(":")[0]


def _not_done(handover: Handover) -> Iterator[HandoverLine]:
    """What people turned down; then responses to a hazard that never passed, or that nobody took up."""
    times = {fact.fact: fact.wall_time for fact in handover.of_kind("receipt")}
    people = {fact.proposal: fact.author for fact in handover.of_kind("declined", "refused")}
    by_people = [[each] for each in reversed(handover.not_done) if each.how in ("declined", "refused")]
    lapsed = (
        r for r in handover.not_done if r.how in ("blocked", "expired") and r.hazard and not r.returned_as
    )
    for group in (*by_people, *_grouped(lapsed, lambda receipt: (receipt.how, _action(receipt)))):
        receipt, by = group[-1], people.get(group[-1].proposal)
        back = f"back as #{receipt.returned_as}" if receipt.returned_as else None
        how = f"{receipt.how} by {by}" if by else receipt.how
        yield HandoverLine(
            receipt.fact,
            receipt.considered,
            _listed(how, _times(sum(each.repeats + 1 for each in group)), back),
            times.get(receipt.fact),
            details=(("Why not", f"{receipt.why_not} ({receipt.kind})"), ("Look again", receipt.look_again)),
            proposal=receipt.proposal,
        )


def _done(handover: Handover) -> Iterator[HandoverLine]:
    by_trip = {fact.proposal for fact in handover.of_kind("done_outside") if _is_with_trip(handover, fact)}
    for done in (done for done in reversed(handover.done) if done.proposal.fact not in by_trip):
        view = done.proposal
        signers = _listed(*dict.fromkeys(fact.author for fact in view.timeline if fact.kind == "approved"))
        state = _listed(f"by {done.by or 'the control system'}", _outcome(view))
        details = (("Approved by", signers),)
        yield HandoverLine(view.fact, view.title, state, done.wall_time, details=details, proposal=view.fact)


def _is_with_trip(handover: Handover, fact: FactView) -> bool:
    trips = (event for event in handover.events if event.topic == "trip")
    return any(abs(fact.plant_s - trip.since_s) <= MOVED_BY_TRIP_WITHIN_S for trip in trips)


def _moved_outside(handover: Handover) -> Iterator[HandoverLine]:
    for group in _grouped(handover.of_kind("outside_change"), lambda fact: fact.data["actuator"]):
        last, with_trip = group[-1], _is_with_trip(handover, group[-1])
        state = _listed("at the time of the trip" if with_trip else None, _times(len(group)))
        name = last.data["actuator"]
        yield HandoverLine(name, f"{name} {last.data['shown']}", state, last.wall_time, tag=name)


def _harm_prevented(handover: Handover) -> Iterator[HandoverLine]:
    """The worst move of each action against each limit."""
    sizes = {g.name: max(abs(g.min or 0), abs(g.max or 0)) for g in handover.now.gauges if g.kind == "limit"}
    harms = ((each, each.prevented_harm) for each in handover.not_done if each.prevented_harm)
    grave = (pair for pair in harms if pair[1].by >= TRIFLING_SHARE * sizes.get(pair[1].limit, 0.0))
    for group in _grouped(grave, lambda pair: (_action(pair[0]), pair[1].limit)):
        receipt, harm = max(group, key=lambda pair: pair[1].by)
        past = f"{harm.limit} {harm.by:.3g} {harm.unit}".rstrip() + " further past its limit"
        state = _listed(past, f"the worst of {len(group):,}" if len(group) > 1 else None)
        details = (("Why not", receipt.why_not),)
        yield HandoverLine(
            receipt.fact, receipt.considered, state, details=details, proposal=receipt.proposal
        )


def _missed(handover: Handover) -> Iterator[HandoverLine]:
    """Only responses whose limit was then crossed. Any other is a small difference of estimates."""
    crossings = [event for event in handover.events if event.topic == "limit"]

    for fact in (fact for fact in reversed(handover.of_kind("missed_opportunity")) if fact.data["hazard"]):
        own = (event for event in crossings if event.names == (fact.data["limit"],))
        if crossing := next((e for e in own if not e.ended or e.ended.fact > fact.fact), None):
            what, details = fact.summary.partition(" – ")[0], (("Then", crossing.summary),)
            yield HandoverLine(fact.fact, what, fact.data["cause"], details=details, proposal=fact.proposal)


def _failures(handover: Handover) -> Iterator[HandoverLine]:
    ended = (line for event, line in _events(handover, "link", "instrument") if not event.active)
    return (line._replace(level="plain") for line in ended)


_SECTIONS: tuple[tuple[str, str, Callable[[Handover], Iterable[HandoverLine]]], ...] = (
    ("Trips", "Trips", _trips),
    ("Hazards", "Hazards", _hazards),
    ("Limits", "Limits", _limits),
    ("Due", "Due", _due),
    ("Off-normal", "Off-normal", _off_normal),
    ("Off target", "Off target", _targets),
    ("Instruments out", "Tags out", _out),
    ("Temporary targets", "Targets", _temporary_targets),
    (WAITING, "Waiting", _waiting),
    ("Notes", "Notes", _notes),
    ("Not done", "Not done", _not_done),
    ("Done", "Done", _done),
    ("Moved outside plantgate", "Outside", _moved_outside),
    ("Failed and restored", "Restored", _failures),
    ("Opportunities missed", "Missed", _missed),
    ("Harm prevented (estimated)", "Prevented", _harm_prevented),
)

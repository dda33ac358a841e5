"""What the tiers need to know about a move and the plant that it meets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from console.records.codes import Code
from console.records.snapshot import Move, Snapshot
from console.records.verdicts import Finding
from plant_adapters.readings import Reading
from profiles.expressions import Expression
from profiles.rules import holds
from profiles.schema.profile import Profile
from profiles.schema.tags import Tag

# Two values this close, as a share of range, are the same: a controller's Float holds no more.
SAME_WITHIN = 1e-6


def reading_of(snapshot: Snapshot, tag: str) -> Reading:
    """A tag that the snapshot lacks is unhealthy, never absent."""
    return snapshot.readings.get(tag) or Reading(
        None, None, "INSTRUMENT_STALE", None, f"{tag} has not been read."
    )


def evidence_of(snapshot: Snapshot, tag: str) -> Reading:
    """The reading that serves for this tag in rules and as evidence: its own, or its stand-in's."""
    return reading_of(snapshot, snapshot.stand_ins.get(tag, tag))


def truth_of(rule: Expression, snapshot: Snapshot) -> bool | None:
    return holds(rule, {name: evidence_of(snapshot, name).trusted for name in rule.names})


def readings_in_words(profile: Profile, snapshot: Snapshot, rule: Expression) -> str:
    """The readings behind a rule's answer: "TI101 is 64.2 degC, FI102 cannot be trusted"."""
    names = (snapshot.stand_ins.get(name, name) for name in rule.names)
    values = {name: reading_of(snapshot, name).trusted for name in names}
    return ", ".join(
        f"{name} cannot be trusted" if value is None else f"{name} is {profile.tags[name].show(value)}"
        for name, value in values.items()
    )


def slack(tag: Tag) -> float:
    return SAME_WITHIN * max(map(abs, (*tag.bounds, tag.span)))


def same_move(profile: Profile, one: Move, other: Move) -> bool:
    return (one.action, one.values.keys()) == (other.action, other.values.keys()) and all(
        abs(value - other.values[name]) <= slack(profile.actuators[name])
        for name, value in one.values.items()
    )


def commands(profile: Profile, actuators: Iterable[str]) -> list[tuple[str, ...]]:
    """The writes and calls that move these actuators, in order. A call carries all its arguments."""
    groups = []
    for name in actuators:
        method = profile.actuators[name].method
        groups.append(
            tuple(n for n, a in profile.actuators.items() if a.method == method) if method else (name,)
        )
    return list(dict.fromkeys(groups))


def changed(profile: Profile, snapshot: Snapshot, values: Mapping[str, float]) -> list[str]:
    """The actuators that these values would really move."""
    return [
        name
        for name, value in values.items()
        if profile.actuators[name].momentary or value != reading_of(snapshot, name).trusted
    ]


def check_modelled(profile: Profile, actuator: str) -> Iterator[Finding]:
    if why := profile.unmodelled.get(actuator):
        message = (
            f"{why}, so the effect of moving it is not known. The profile must model it, "
            "or say in `affects_no_limit` why it is harmless."
        )
        yield Finding.of(Code.NOT_EVALUABLE, actuator, message)


def may_apply(
    profile: Profile, snapshot: Snapshot, limit: str, stages: Sequence[Mapping[str, float]]
) -> bool:
    """For a limit whose rule the model cannot follow. `stages` are the values written, after each command.

    The rule is ruled out only by a term that is false and must stay so. What an instrument will read is not
    known if the model predicts a change in it, or if an actuator moves and the model does not know it.
    """
    rule = profile.envelope[limit].applies_when
    if rule is None:
        return True
    moves = any(
        not profile.actuators[name].affects_no_limit
        for stage in stages
        for name in changed(profile, snapshot, stage)
    )

    def steady(name: str) -> float | None:
        instrument = profile.instruments.get(name)
        may_change = instrument and not instrument.drives and (moves or instrument.measures)
        return None if may_change else reading_of(snapshot, name).trusted

    now = {name: steady(name) for name in rule.names}
    return any(
        all(holds(term, {**now, **stage}) is not False for term in rule.terms) for stage in ({}, *stages)
    )

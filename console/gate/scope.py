"""What T4 must look at for a move: what it changes, and which limits are in force."""

from collections.abc import Iterator, Mapping, Sequence

from console.gate.moves import reading_of
from console.records.codes import Code
from console.records.snapshot import Snapshot
from console.records.verdicts import Finding
from profiles.rules import holds
from profiles.schema.profile import Profile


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

"""T2 for a stop: it is a claim about the plant, and the readings must bear it out."""

from collections.abc import Iterator, Mapping

from console.gate.hazard import hazard_in_words, not_ruled_out, state_of
from console.records.codes import Code
from console.records.decisions import Stop, StopSuccess
from console.records.snapshot import Snapshot
from console.records.verdicts import Finding
from profiles.schema.profile import Profile


def still_true(
    profile: Profile, snapshot: Snapshot, targets: Mapping[str, float]
) -> tuple[dict[str, str], dict[str, str]]:
    """Hazards not ruled out, and targets not shown to be met, each in words. `targets` are estimates."""
    hazards = {name: hazard_in_words(profile, snapshot, name) for name in not_ruled_out(profile, snapshot)}
    missed = {}
    for name, target in profile.targets.items():
        if name not in targets:
            missed[name] = f"{name} cannot be estimated"
        elif not abs(targets[name] - target.value) <= target.tolerance:
            wanted = f"{target.value:g} ± {target.tolerance:g} {target.unit}".rstrip()
            missed[name] = f"{name} is about {targets[name]:.4g}, off its target of {wanted}"
    return hazards, missed


def check_stop(
    snapshot: Snapshot, stop: Stop, hazards: Mapping[str, str], missed: Mapping[str, str]
) -> Iterator[Finding]:
    if isinstance(stop, StopSuccess):
        for subject, fact in _against_success(snapshot, stop, hazards, missed):
            yield Finding.of(Code.STOP_UNSUPPORTED, subject, f"Success is claimed, but {fact}.")
    elif not hazards and not missed:
        message = "This says that work remains, but every hazard is ruled out and every target is met."
        yield Finding.of(Code.STOP_UNSUPPORTED, stop.decision, message)


def _against_success(
    snapshot: Snapshot, stop: Stop, hazards: Mapping[str, str], missed: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    yield from hazards.items()
    if stop.hazard and stop.hazard not in hazards and not state_of(snapshot, stop.hazard).was_active:
        yield stop.hazard, f"{stop.hazard} has not been active, so nothing cleared it"
    if stop.objective and stop.objective in missed:
        yield stop.objective, missed[stop.objective]

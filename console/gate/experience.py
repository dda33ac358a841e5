"""T4 for a learnt model: it is believed only near the history that it was learnt from."""

from collections.abc import Iterator, Mapping

from console.gate.moves import reading_of, slack
from console.records.codes import Code
from console.records.snapshot import Snapshot
from console.records.verdicts import Finding
from profiles.schema.experience import Covered
from profiles.schema.profile import Profile


def check_plant_experience(profile: Profile, snapshot: Snapshot) -> Iterator[Finding]:
    """An instrument that turned unhealthy beyond an edge still counts: a lost flow may look frozen."""
    covered = _covered(profile)
    values = {name: value for name in covered if (value := reading_of(snapshot, name).value) is not None}
    beyond = [name for name, value in values.items() if not _is_within_edges(covered[name], value)]
    for name in beyond:
        lead = f"{profile.title(name)} is at {profile.tags[name].show(values[name])}"
        yield _outside(name, f"{lead}, {_history(profile, name)}.")
    if not beyond:
        yield from _check_relations(profile, snapshot, {})


def check_move_experience(
    profile: Profile, snapshot: Snapshot, values: Mapping[str, float]
) -> Iterator[Finding]:
    """Each value is measured from where its actuator stands now."""
    for name, covered in _covered(profile).items():
        if name not in values:
            continue
        tag, title = profile.tags[name], profile.title(name)
        distance = abs(values[name] - (reading_of(snapshot, name).value or 0.0))
        if distance <= slack(tag):
            continue
        if covered.largest_move == 0:
            yield _outside(name, f"{title} never moved in the history, so a move of it cannot be judged.")
        elif not _is_within_edges(covered, values[name]):
            yield _outside(name, f"{title} would be at {tag.show(values[name])}, {_history(profile, name)}.")
        elif covered.largest_move is not None and distance > covered.largest_move + slack(tag):
            sizes = f"by {tag.show(distance)}. The history supports moves of up to"
            yield _outside(name, f"{title} would move {sizes} {tag.show(covered.largest_move)}.")
    if values:
        yield from _check_relations(profile, snapshot, values)


def _check_relations(profile: Profile, snapshot: Snapshot, moved: Mapping[str, float]) -> Iterator[Finding]:
    """With no move, every tag's. After a move, the actuators', since no instrument has yet responded."""
    for name, covered in _covered(profile).items():
        if (relation := covered.relation) is None or (moved and name not in profile.actuators):
            continue
        read = ((tag, moved.get(tag, reading_of(snapshot, tag).trusted)) for tag in (name, *relation.weights))
        values = {other: value for other, value in read if value is not None}
        if values.keys() < {name, *relation.weights}:
            continue
        usual = relation.offset + sum(weight * values[other] for other, weight in relation.weights.items())
        if not abs(values[name] - usual) <= relation.within:
            tag, others = profile.tags[name], ", ".join(relation.weights)
            yield _outside(
                name,
                f"{profile.title(name)} {'would be' if moved else 'is'} at {tag.show(values[name])}. With"
                f" {others} as {'after this move' if moved else 'now'}, the history had it near"
                f" {tag.show(usual)}.",
            )


def _covered(profile: Profile) -> Mapping[str, Covered]:
    return profile.experience.tags if profile.experience else {}


def _is_within_edges(covered: Covered, value: float) -> bool:
    return covered.edges[0] <= value <= covered.edges[1]


def _history(profile: Profile, name: str) -> str:
    low, high = map(profile.tags[name].show, _covered(profile)[name].seen)
    return f"and the model's history covered only {low if low == high else f'{low} to {high}'}"


def _outside(name: str, message: str) -> Finding:
    return Finding.of(Code.OUTSIDE_EXPERIENCE, name, message)

"""Every fault that an instructor can give a plant, in words, for the fault picker."""

from collections.abc import Iterator, Mapping
from itertools import islice

from console.records.drills import FaultChoice
from profiles.schema.profile import Profile

MOST_CHOICES = 300


def fault_choices(profile: Profile, truth: Mapping[str, float], search: str) -> tuple[FaultChoice, ...]:
    """Those that hold each word of the search. `truth` has the plant's present values."""
    words = search.casefold().split()
    found = (
        choice
        for choice in _all(profile, truth)
        if all(word in f"{choice.typed} {choice.words}".casefold() for word in words)
    )
    return tuple(islice(found, MOST_CHOICES))


def _all(profile: Profile, truth: Mapping[str, float]) -> Iterator[FaultChoice]:
    """Upsets of the process come first, since most drills start from one."""
    for name, quantity in profile.model.disturbances.items():
        yield from _change(name, quantity.description, quantity.unit, truth)
    for name, instrument in profile.instruments.items():
        title, unit = profile.title(name), f" in {instrument.unit}" * bool(instrument.unit)
        if name in profile.settable and name in truth:
            now = f"It is {instrument.show(truth[name])} now, and takes {instrument.allowed}"
            numbers = "; give 1 for true and 0 for false" * (instrument.type == "boolean")
            yield FaultChoice(
                typed=f"change:{name}", words=f"{title} really changes", asks=f"New value. {now}{numbers}"
            )
        yield FaultChoice(typed=f"stale:{name}", words=f"{title} goes stale, and says so")
        yield FaultChoice(typed=f"freeze:{name}", words=f"{title} freezes, and still looks good")
        yield FaultChoice(typed=f"bad:{name}", words=f"{title} turns bad")
        if not instrument.choices:
            yield FaultChoice(typed=f"shift:{name}", words=f"{title} reads high or low", asks=f"Offset{unit}")
            yield FaultChoice(typed=f"drift:{name}", words=f"{title} drifts", asks=f"Drift{unit} a minute")
    for name in profile.actuators:
        yield FaultChoice(typed=f"stuck:{name}", words=f"{profile.title(name)} sticks")
        yield FaultChoice(typed=f"no_answer:{name}", words=f"Writes to {profile.title(name)} get no answer")
    yield FaultChoice(typed="link_lost", words="The link to the controller is lost")
    yield FaultChoice(typed="controller_stopped", words="The controller stops")
    for name, parameter in profile.model.parameters.items():
        yield from _change(name, parameter.description, parameter.unit, truth)


def _change(name: str, description: str, unit: str, truth: Mapping[str, float]) -> Iterator[FaultChoice]:
    if name in truth:
        now = f"{truth[name]:.4g} {unit}".rstrip()
        words = f"{name} changes" + f": {description}" * bool(description)
        yield FaultChoice(typed=f"change:{name}", words=words, asks=f"New value of {name}. It is {now} now")

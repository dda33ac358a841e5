"""The instructor's side of a running drill: the hidden truth, and the commands that change it."""

import math
from collections.abc import Iterator

from console.drills.fault_choices import fault_choices
from console.drills.live import LiveDrill
from console.drills.moves import is_between
from console.drills.timeline import DRILL
from console.records.drills import Comment, InstructorCommand, InstructorView, TrueValue, on_the_clock
from profiles.errors import InputError
from profiles.schema.drill import MAX_SPEED
from profiles.schema.simulation import Fault
from profiles.schema.tags import Instrument
from profiles.stories import parse_fault
from simulators.plant.faults import describe

LATEST_FACTS = 5
MOST_VALUES = 300
MAX_COMMENTS = 200


class DrillControl:
    def __init__(self, drill: LiveDrill) -> None:
        self._drill, self._plant, self._profile = (
            drill,
            drill.drill_run.plant,
            drill.drill_run.scenario.profile,
        )

    async def send(self, command: InstructorCommand) -> InstructorView:
        drill, what = self._drill, command.what.strip()
        if self._plant.is_over:
            raise InputError("The drill is over.")
        match command.do:
            case "inject":
                self._plant.intervene(parse_fault(what, self._profile), clears=False)
            case "clear":
                faults = self._faults()
                self._plant.intervene(faults[_index(what, len(faults), "fault")][0], clears=True)
            case "pause":
                drill.pause_or_resume()
            case "speed":
                drill.set_speed(_speed(what))
            case "snapshot":
                await drill.take_snapshot()
            case "back":
                await drill.go_back(_index(what, len(drill.snapshots), "snapshot"))
            case "comment":
                self._comment(what)
            case "search":
                choices = fault_choices(self._plant.profile, self._plant.truth(), what)
                return (await self._truth()).model_copy(update={"choices": choices})
            case "watch":
                return (await self._truth()).model_copy(update={"screen": drill.trainee_screen()})
        return await self._truth()

    def _comment(self, text: str) -> None:
        comments = self._drill.drill_run.comments
        if not text or len(comments) >= MAX_COMMENTS:
            raise InputError(f"A drill keeps at most {MAX_COMMENTS} comments." if text else "Type a comment.")
        comments.append(Comment(text=text, at_s=self._drill.at_s))

    async def _truth(self) -> InstructorView:
        drill, drill_run = self._drill, self._drill.drill_run
        latest = await drill.latest_facts(DRILL, LATEST_FACTS)
        awaited = [
            f"once something is {planned.after}: {describe(planned.fault, self._profile)}"
            for planned in drill_run.pending.faults
        ]
        return InstructorView(
            title=drill.briefing.title,
            trainee=drill_run.trainee.name,
            seed=drill_run.scenario.seed,
            at_s=drill.at_s,
            lasts_s=drill.briefing.lasts_s,
            speed=drill.speed,
            supervisor_login=drill.how_to_supervise,
            values=tuple(self._values())[:MOST_VALUES],
            faults=tuple(words for _, words in self._faults()),
            coming=tuple(awaited),
            tripped=self._plant.tripped,
            snapshots_s=tuple(snapshot.plant.at_s for snapshot in drill.snapshots),
            latest=tuple(fact.summary for fact in reversed(latest)),
            comments=tuple(drill_run.comments),
        )

    def _faults(self) -> list[tuple[Fault, str]]:
        """Those that are active, then those still to come. Any of them can be cleared."""
        listed = [(fault, describe(fault, self._profile)) for fault in self._plant.faults]
        for at_s, fault in self._plant.waiting:
            when = f"when {fault.when}" if fault.when else f"at {on_the_clock(at_s)}"
            listed.append((fault, f"{when}: {describe(fault, self._profile)}"))
        return listed

    def _values(self) -> Iterator[TrueValue]:
        profile, truth, signals = self._profile, self._plant.truth(), self._plant.signals()
        spoiled, outside = {fault.target for fault in self._plant.faults}, self._plant.moments[-1].outside
        for name, value in self._plant.goals()[0].items():
            true = f"{value:.4g} {profile.envelope[name].unit}"
            yield TrueValue(
                name=name, true=true, shown="OUTSIDE" * (name in outside), abnormal=name in outside
            )
        for name, quantity in self._plant.profile.model.disturbances.items():
            yield TrueValue(name=name, true=f"{truth[name]:.4g} {quantity.unit}", abnormal=name in spoiled)
        for name, tag in profile.tags.items():
            signal, normal = signals[name], tag.normal if isinstance(tag, Instrument) else None
            yield TrueValue(
                name=name,
                true=tag.show(truth[name]),
                shown=tag.show(signal.value) if signal.status == "good" else signal.status,
                abnormal=name in spoiled or bool(normal and not is_between(truth[name], *normal)),
            )


def _index(typed: str, count: int, thing: str) -> int:
    if not count:
        raise InputError(f"There is no {thing}.")
    if typed not in map(str, range(1, count + 1)):
        raise InputError(f"Give a {thing}'s number, from 1 to {count}.")
    return int(typed) - 1


def _speed(typed: str) -> float:
    try:
        speed = float(typed.strip("x×").replace(",", "."))
    except ValueError:
        speed = math.nan
    if not 0 < speed <= MAX_SPEED:
        raise InputError(f"Give a speed above 0 and at most {MAX_SPEED:g}.")
    return speed

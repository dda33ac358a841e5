"""Checks that each tag still means on the server what the profile takes it to mean."""

import asyncio
from collections.abc import Collection, Iterable
from itertools import cycle, islice
from typing import Any

from plant_adapters.interface import Quality
from plant_adapters.opcua.binding import Binding
from plant_adapters.opcua.properties import Description, Properties
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.values import MEANING_CHANGED, is_absent, status_code
from plant_adapters.wiring import Point, Wiring
from profiles.schema.parts import Address
from profiles.units import Likeness, compare_units, units_differ

TAGS_A_ROUND = 200  # few servers announce a change, so all tags are checked in turn
_UNCHECKED = "its unit, range or structure may have changed on the server"


def stated_unit(point: Point, stated: Description) -> str:
    """The displayed unit if it is understood, since Nm3/h is often sent with the code of m3/h."""
    understood = compare_units(point.unit, stated.unit) is not Likeness.UNKNOWN
    return stated.unit if understood or not stated.coded_unit else stated.coded_unit


def conflict(point: Point, stated: Description) -> str | None:
    """Where the server contradicts the profile, as a clause. Counts are in no unit of the profile's."""
    if not point.scale and units_differ(point.unit, unit := stated_unit(point, stated)):
        return f"the server gives its unit as {unit}, and the profile as {point.unit}"
    theirs = {_letters(label): number for label, number in stated.labels.items()}
    distinct = len(theirs) == len(stated.labels)  # "X+" and "X-" can be told apart only as they are written
    for label, number in point.values.items():
        found = stated.labels.get(label, theirs.get(_letters(label), number) if distinct else number)
        if found != number:
            return f"the server numbers {label} as {found}, and the profile as {number}"
    return None


class Meanings:
    """It outlives sessions, so that a change made while the link was down is seen too."""

    def __init__(self, wiring: Wiring) -> None:
        self.doubted: set[str] = set()  # tags to be checked before they are trusted again
        self._points = {name: [point] for name, point in wiring.points.items()}
        for name, actuator in wiring.actuators.items():
            self._points[name] += [actuator.readback] if actuator.readback != actuator.point else []
        self._turns = cycle(self._points)
        self._first: dict[Address, Description] = {}
        self._latest: dict[Address, Description] = {}
        self._problems: dict[str, str] = {}
        self._absent: set[str] = set()
        self._properties: Properties | None = None
        self._one_check = asyncio.Lock()
        self._news: set[str] = set()

    def objection(self, name: str) -> tuple[Quality, str] | None:
        if name in self._problems:
            return Quality.BAD, self._problems[name]
        return (Quality.SUSPECT, _UNCHECKED) if name in self.doubted else None

    def note(self, name: str, data: Any) -> None:
        """Doubts a tag whose server announces a change, or whose node has only now appeared."""
        if (code := status_code(data)) and is_absent(data):
            self._absent.add(name)
        elif code & MEANING_CHANGED or name in self._absent:
            self._absent.discard(name)
            self.doubted.add(name)

    def take_news(self) -> set[str]:
        """The tags whose standing here has changed since last asked, and which must be read again for it."""
        news, self._news = self._news, set()
        return news

    async def begin(self, session: Session, binding: Binding) -> None:
        self._properties = Properties(session)
        self.doubted.clear()
        self._absent.clear()
        await self.check(binding, self._points, with_types=True)

    async def settle(self, binding: Binding) -> None:
        names = set(self.doubted)
        if self._properties is not None:
            self._properties.forget([binding.sources[p.address].node for n in names for p in self._points[n]])
        await self.check(binding, names, with_types=True)
        self.doubted -= names
        self._news |= names

    async def check_next(self, binding: Binding) -> None:
        await self.check(binding, list(islice(self._turns, min(TAGS_A_ROUND, len(self._points)))))

    async def check(self, binding: Binding, names: Collection[str], *, with_types: bool = False) -> None:
        """Without the labels that are kept on data types, it takes one Read."""
        if self._properties is None:
            return
        # A member that has no node of its own is not what its structure's properties describe.
        sources = [(p, binding.sources[p.address]) for name in names for p in self._points[name]]
        nodes = [
            (p, s.node) for p, s in sources if s.node is not None and not s.has_members and s.bit is None
        ]
        typed = [node for point, node in nodes if point.values and with_types]
        stated = await self._properties.describe([node for _, node in nodes], typed)
        async with self._one_check:
            changed = {point.address for point, node in nodes if self._take(point.address, stated[node])}
            if changed:  # the units library takes a while to load
                affected = [
                    n for n, points in self._points.items() if any(p.address in changed for p in points)
                ]
                found = await asyncio.to_thread(self._judge, affected)
                self._news.update(affected)
                self._problems = {name: why for name, why in (self._problems | found).items() if why}

    def _take(self, address: Address, stated: Description) -> bool:
        """Whether it is news. A property that cannot be read for a moment keeps its last value."""
        latest = self._latest.get(address, Description())
        if (merged := _filled(stated, latest)) == latest:
            return False
        self._latest[address], self._first[address] = (
            merged,
            _filled(self._first.get(address, merged), merged),
        )
        return True

    def _judge(self, names: Iterable[str]) -> dict[str, str]:
        return {name: next(filter(None, map(self._problem, self._points[name])), "") for name in names}

    def _problem(self, point: Point) -> str | None:
        first, now = (seen.get(point.address, Description()) for seen in (self._first, self._latest))
        if found := conflict(point, now):
            return found
        agrees = not point.scale and compare_units(point.unit, stated_unit(point, now)) is Likeness.SAME
        before, after = first.unit or first.coded_unit, now.unit or now.coded_unit
        advice = "Check the profile, and restart the station"
        if not agrees and compare_units(before, after) is not Likeness.SAME:
            return f"the server has changed its unit from {before} to {after}. {advice}"
        if point.scale and now.range and now.range not in (first.range, point.scale.values):
            return f"the server has changed its range to {now.range[0]:g} to {now.range[1]:g}. {advice}"
        return None


def _filled(preferred: Description, other: Description) -> Description:
    units = preferred if preferred.unit or preferred.coded_unit else other
    return Description(
        units.unit, units.coded_unit, preferred.range or other.range, preferred.labels or other.labels
    )


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label)).casefold()

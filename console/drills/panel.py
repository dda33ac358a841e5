"""What an operator has besides the console: the control system's panel, and the technician."""

from console.drills.scenario import DrillScenario
from console.drills.timeline import TECHNICIAN, DrillEventKind, event
from console.drills.trajectory import DrillPlant
from console.records.drills import PanelActuator, TripButton
from console.records.refusals import Refusal
from console.records.views import Actor, FactView
from console.station.station import Station
from profiles.errors import InputError, nearest
from profiles.schema.fields import Setting
from simulators.plant.faults import SIGNAL_FAULTS
from simulators.plant.signals import Signal, WriteRefusedError


class SimulatedPanel:
    def __init__(
        self,
        plant: DrillPlant,
        station: Station,
        trainee: Actor,
        repairs: list[tuple[float, str]],
        scenario: DrillScenario,
    ) -> None:
        self._plant, self._station, self._trainee, self._repairs = plant, station, trainee, repairs
        self._profile, self._takes_s = scenario.profile, scenario.technician_takes_s

    def actuators(self) -> list[PanelActuator]:
        signals, positions = self._plant.signals(), self._plant.positions()
        return [
            PanelActuator(
                name=name,
                description=tag.description,
                unit=tag.unit,
                setting=tag.setting(signals[name].value) if signals[name].status == "good" else None,
                shown=self._shown(name, signals[name]),
                position=self._shown(name, positions[name]) if name in positions else "",
                allowed=tag.allowed,
                choices=tuple(map(tag.setting, tag.choices)),
            )
            for name, tag in self._profile.actuators.items()
        ]

    async def set_by_hand(self, actuator: str, setting: Setting, reason: str) -> int:
        if (tag := self._profile.actuators.get(actuator)) is None:
            raise InputError(
                f"{actuator!r:.70} is not on the panel.{nearest(actuator, self._profile.actuators)}"
            )
        try:
            value = tag.number(setting)
            self._plant.write(actuator, value)
        except (ValueError, WriteRefusedError) as error:
            raise InputError(str(error)) from None
        what = f"{self._trainee.name} set {actuator} to {tag.show(value)} by hand: {reason}"
        return await self._record(self._trainee, "hand", what, actuator)

    def trip_buttons(self) -> list[TripButton]:
        return [
            TripButton(name=name, description=trip.description, can_be_reset=trip.resets_when is not None)
            for name, trip in self._profile.simulation.trips.items()
        ]

    async def press_trip(self, name: str, reason: str) -> int:
        if name not in (trips := self._profile.simulation.trips):
            raise InputError(f"{name!r:.70} is not a trip.{nearest(name, trips)}")
        if name in self._plant.tripped:
            raise InputError(f"The trip {name} has acted already.")
        # Recorded first, since the trip may end the drill.
        fact = await self._record(
            self._trainee, "trip", f"{self._trainee.name} pressed the trip {name}: {reason}", name
        )
        if name not in self._plant.tripped:
            self._plant.press_trip(name)
        return fact

    async def call_technician(self, tag: str, reason: str) -> int:
        if tag not in self._profile.tags:
            raise InputError(
                f"{tag!r:.70} is not an instrument or actuator.{nearest(tag, self._profile.tags)}"
            )
        if any(tag == job for _, job in self._repairs):
            raise InputError(f"The technician already has {tag} on the list.")
        # One job at a time, so that calling about everything is no way to find the fault.
        free_s = self._repairs[-1][0] if self._repairs else self._plant.at_s
        self._repairs.append((free_s + self._takes_s, tag))
        what = f"{self._trainee.name} called the technician to {tag}: {reason}"
        return await self._record(self._trainee, "call", what, tag)

    async def finish_repairs(self) -> list[FactView]:
        news = []
        while self._repairs and self._repairs[0][0] <= self._plant.at_s:
            _, tag = self._repairs.pop(0)
            number = await self._record(TECHNICIAN, *self._repair(tag), tag)
            news.append((await self._station.fact(TECHNICIAN, number)).fact)
        return news

    def _repair(self, tag: str) -> tuple[DrillEventKind, str]:
        found = [fault for fault in self._plant.faults if fault.target == tag and fault.kind != "change"]
        for fault in found:
            if fault.kind in SIGNAL_FAULTS:
                self._plant.clear(fault)
        if not found:
            return "no_fault", f"the technician found nothing wrong with {tag}."
        if all(fault.kind in SIGNAL_FAULTS for fault in found):
            return "mended", f"the technician has mended {tag}."
        return "not_mended", f"the technician confirms a fault in {tag}, which cannot be mended this shift."

    async def _record(self, by: Actor, happening: DrillEventKind, what: str, tag: str) -> int:
        try:
            return await self._station.record(by, event(happening, what, self._plant.at_s, tag=tag))
        except Refusal as error:
            raise InputError(str(error)) from None

    def _shown(self, actuator: str, signal: Signal) -> str:
        return self._profile.tags[actuator].show(signal.value) if signal.status == "good" else signal.status

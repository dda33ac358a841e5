"""What the built-in advisors share. They have an advisor's token and the client, and nothing else."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from console.client.client import Client, StationError
from console.records.context import ActionBrief, CauseBrief, Context
from profiles.schema.fields import Setting

LOOK_EVERY_S = 1.0  # real time, when no fact arrives
SHORTEST_PAUSE_S = 0.1
# Plant time for which a target must be missed before anything is proposed for it. Noise passes sooner.
MISSED_FOR_S = 30.0


def in_words(name: str) -> str:
    return name.replace("_", " ")


@dataclass(frozen=True)
class Aim:
    """What a move is for: a hazard and its cause, or a target."""

    name: str
    cause: str | None = None

    @property
    def words(self) -> str:
        if self.cause is None:
            return f"{in_words(self.name).capitalize()} is off target"
        return f"{in_words(self.name).capitalize()}, from {in_words(self.cause)}"

    @property
    def grounds(self) -> dict[str, str]:
        return {"objective": self.name} if self.cause is None else {"hazard": self.name, "cause": self.cause}

    def decision(
        self, name: str, action: ActionBrief, values: Mapping[str, Setting], reason: str
    ) -> dict[str, Any]:
        if action.procedure:
            move: dict[str, Any] = {"decision": "run_procedure", "procedure": name}
        else:
            move = {"decision": "act", "action": name, "set": dict(values)}
        return {**move, **self.grounds, "evidence": list(action.evidence), "reason": reason}


def likeliest(causes: Mapping[str, CauseBrief]) -> str | None:
    """A supported cause; failing that, the unknown one that the last values speak for most."""
    standing = {name: cause for name, cause in causes.items() if cause.support != "ruled_out"}
    by_last_values = {True: 0, None: 1, False: 2}
    return min(
        standing,
        key=lambda name: (
            standing[name].support != "supported",
            by_last_values[standing[name].on_last_values],
        ),
        default=None,
    )


def plainest(names: Iterable[str] | None, context: Context) -> list[str]:
    """The actions among these responses. A procedure's first step is one too, so it counts only alone."""
    offered = {**context.unavailable, **context.actions}
    listed = list(names or ())
    return [name for name in listed if not offered[name].procedure] or listed


def first_guess(action: ActionBrief, aim: Aim) -> dict[str, Setting]:
    """Typical values; where there are none, half of the allowed move in the helpful direction."""
    values: dict[str, Setting] = {}
    for name, bounds in action.set.items():
        if bounds.typical is not None:
            values[name] = bounds.typical
        elif bounds.choices:
            values[name] = next((each for each in bounds.choices if each != bounds.now), bounds.choices[0])
        elif bounds.min is not None and bounds.max is not None:
            now = bounds.now if isinstance(bounds.now, float) else (bounds.min + bounds.max) / 2
            roomier = "raise" if bounds.max - now > now - bounds.min else "lower"
            end = bounds.max if (bounds.helps or {}).get(aim.name, roomier) == "raise" else bounds.min
            values[name] = tidy((now + end) / 2, bounds.min, bounds.max)
    return values


def tidy(value: float, low: float, high: float) -> float:
    """The value as a person would say it, still within the bounds."""
    value = min(max(value, low), high)
    spoken = (float(f"{value:.{digits}g}") for digits in range(1, 12))
    return next((x for x in spoken if low <= x <= high and abs(x - value) <= (high - low) / 200), value)


def changes_anything(action: ActionBrief, values: Mapping[str, Setting]) -> bool:
    return bool(action.procedure) or any(value != action.set[name].now for name, value in values.items())


class Advisor(ABC):
    """`step` reads only the plant clock, so a drill can call it in lockstep."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._head = 0
        self._missed_since_s: dict[str, float] = {}

    async def step(self) -> list[int]:
        """Look once, and return the facts of the decisions made."""
        context = await self.client.context()
        self._head = context.head
        self._missed_since_s = {
            name: self._missed_since_s.get(name, context.now_s)
            for name, target in context.targets.items()
            if not target.inside and not context.hazards
        }
        made: list[int] = []
        try:
            await self._decide(context, made)
        except StationError as error:
            # A spent budget comes back, and a proposal may close between a look and a step.
            if error.status not in (409, 429):
                raise
        return made

    async def run(
        self,
        on_decision: Callable[[int], Awaitable[None]] | None = None,
        on_trouble: Callable[[str], object] = lambda _: None,
    ) -> None:
        """Advise until cancelled or refused. A station that is away is waited for."""
        trouble = ""
        while True:
            try:
                for fact in await self.step():
                    if on_decision:
                        await on_decision(fact)
                trouble = ""
                await asyncio.sleep(SHORTEST_PAUSE_S)
                await self.client.facts(self._head, limit=1, wait_s=LOOK_EVERY_S)
            except StationError as error:
                if not error.passing:
                    raise
                if not trouble:
                    on_trouble(trouble := str(error))
                await asyncio.sleep(LOOK_EVERY_S)

    def _missed_targets(self, context: Context) -> Iterable[Aim]:
        since = self._missed_since_s
        return [Aim(name) for name in since if context.now_s - since[name] >= MISSED_FOR_S]

    @abstractmethod
    async def _decide(self, context: Context, made: list[int]) -> None:
        """Send what is called for, adding each fact to `made`."""

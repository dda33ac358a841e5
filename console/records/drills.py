"""What a drill shows to people, and what they can do in it besides using the station."""

from pathlib import Path
from typing import Literal, Protocol

from console.records.base import Record
from profiles.drills import DrillFile
from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.fields import Setting

PROFILE_FILE = "plant.profile.toml"  # beside a drill that was made from a recorded time

ScreenLine = tuple[tuple[str, str], ...]  # pieces of text, each with its style
Lane = Literal["true", "shown", "proposed", "trainee", "others"]
LANES: dict[Lane, str] = {
    "true": "What was true",
    "shown": "What the station showed",
    "proposed": "What was proposed",
    "trainee": "What the trainee did",
    "others": "What others did",
}


class StandingOrder(Record):
    text: str
    actuator: str
    min: float | None
    max: float | None


class Briefing(Record):
    """All that a trainee is told beforehand."""

    name: str
    title: str
    plant: str
    level: str
    text: str
    orders: tuple[StandingOrder, ...]
    lasts_s: float
    speed: float
    pass_mark: int


def briefing_of(file: DrillFile) -> Briefing:
    drill = file.drill
    return Briefing(
        name=file.name,
        title=drill.title,
        plant=file.profile.name,
        level=drill.level,
        text=drill.briefing.strip(),
        orders=tuple(StandingOrder(**order.model_dump()) for order in drill.orders),
        lasts_s=drill.lasts,
        speed=drill.speed,
        pass_mark=drill.pass_mark,
    )


class DrillFiles(Record):
    """A drill that starts from a recorded time, and the profile that it names, as TOML."""

    drill: str
    profile: str  # without the site's address

    def save(self, folder: Path) -> Path:
        """In a new folder. Gives the drill's file, which takes the folder's name so that its results do."""
        path = folder / f"{folder.name}.toml"
        try:
            folder.mkdir(parents=True)
            (folder / PROFILE_FILE).write_text(self.profile, encoding="utf-8")
            path.write_text(self.drill, encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
        return path


class PanelActuator(Record):
    """One actuator on the control system's panel."""

    name: str
    description: str
    unit: str
    setting: Setting | None
    shown: str
    position: str  # from its own indicator, if it has one
    allowed: str
    choices: tuple[Setting, ...]


class TripButton(Record):
    name: str
    description: str
    can_be_reset: bool  # if not, pressing it ends the drill


class ControlPanel(Protocol):
    """The control system's panel and the telephone. A call gives its fact, or raises InputError."""

    def actuators(self) -> list[PanelActuator]: ...

    async def set_by_hand(self, actuator: str, setting: Setting, reason: str) -> int: ...

    def trip_buttons(self) -> list[TripButton]: ...

    async def press_trip(self, name: str, reason: str) -> int: ...

    async def call_technician(self, tag: str, reason: str) -> int: ...


class DrillSession(ControlPanel, Protocol):
    """A drill as it runs, for the trainee's console."""

    briefing: Briefing
    was_begun: bool
    supervisor_login: str  # how a second person signs in, if one is to

    @property
    def speed(self) -> float:
        """0 while paused."""

    @property
    def at_s(self) -> float: ...

    def pause_or_resume(self) -> None: ...

    def hurry_or_not(self) -> None: ...

    async def news(self) -> str:
        """Wait for the next word from the technician or the instructor."""


class Mark(Record):
    """One thing that was scored, with the facts that show it."""

    what: str
    finding: str
    lost: int = 0
    fails: bool = False  # the drill, whatever the score
    facts: tuple[int, ...] = ()

    @property
    def explained(self) -> str:
        cited = f" [{', '.join(map(str, self.facts))}]" if self.facts else ""
        return f"{self.finding}{cited}{' This alone fails the drill.' * self.fails}"


class Comment(Record):
    """An instructor's, or one that was added while the debrief was read."""

    text: str
    at_s: float | None = None  # on the drill's clock, if it was made during the drill

    @property
    def when(self) -> str:
        return "afterwards" if self.at_s is None else f"at {on_the_clock(self.at_s)}"


class DrillResult(Record):
    """Stored results hold these fields, so they are only ever added to."""

    format: Literal[1] = 1
    drill: str
    trainee: str
    synthetic: bool  # a scripted trainee
    seed: int
    passed: bool
    score: int
    pass_mark: int
    outside_s: float
    trips: int
    noticed_after_s: float | None
    acted_after_s: float | None
    needless_escalations: int
    attempts: int
    marks: tuple[Mark, ...]
    finished: str = ""  # ISO 8601, UTC
    unsound: str = ""  # if the reference trainee fails this drill, how
    comments: tuple[Comment, ...] = ()


class DebriefEvent(Record):
    at_s: float
    lane: Lane
    text: str
    fact: int
    abandoned: bool = False  # in an attempt that was gone back on


class PlottedRun(Record):
    label: str
    times_s: list[float]
    values: list[float | None]


class DebriefPlot(Record):
    """One quantity under each course of action, the trainee's first."""

    title: str
    unit: str
    courses: tuple[PlottedRun, ...]
    limits: tuple[tuple[str, Literal["min", "max"], float], ...] = ()


class Debrief(Record):
    briefing: Briefing
    lesson: str
    result: DrillResult
    timeline: tuple[DebriefEvent, ...]
    plots: tuple[DebriefPlot, ...]
    moves_s: tuple[float, ...]

    @property
    def headline(self) -> str:
        result = self.result
        word = "PASSED" if result.passed else "NOT PASSED"
        return f"{word}: {result.score} out of 100; the pass mark is {result.pass_mark}."

    def with_comment(self, comment: Comment) -> "Debrief":
        result = self.result.model_copy(update={"comments": (*self.result.comments, comment)})
        return self.model_copy(update={"result": result})


class TrueValue(Record):
    name: str
    true: str
    shown: str = ""
    abnormal: bool = False


class FaultChoice(Record):
    typed: str  # as `inject` takes it, without a value or a time
    words: str
    asks: str = ""  # for its value, if it needs one


class InstructorView(Record):
    """The instructor's picture of a running drill."""

    title: str
    trainee: str
    seed: int
    at_s: float
    lasts_s: float
    speed: float  # 0 while paused
    supervisor_login: str  # how a second person signs in
    values: tuple[TrueValue, ...]
    faults: tuple[str, ...]  # active now
    coming: tuple[str, ...]
    tripped: tuple[str, ...]
    snapshots_s: tuple[float, ...]
    latest: tuple[str, ...]  # facts, newest last
    comments: tuple[Comment, ...] = ()
    choices: tuple[FaultChoice, ...] = ()  # in answer to `search`
    screen: tuple[ScreenLine, ...] = ()  # the trainee's, in answer to `watch`


class InstructorCommand(Record):
    """An instructor's command. `what` is a fault, words to search for, a speed, a number or a comment."""

    do: Literal["look", "watch", "search", "inject", "clear", "pause", "speed", "snapshot", "back", "comment"]
    what: str = ""


class InstructorControl(Protocol):
    async def send(self, command: InstructorCommand) -> InstructorView:
        """Raises InputError if it cannot be done, or if the drill is over."""


def on_the_clock(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'-' if seconds <= -0.5 else ''}{minutes}:{rest:02}"


def measures(result: DrillResult) -> list[tuple[str, str]]:
    def after(seconds: float | None) -> str:
        return "never" if seconds is None else spoken(seconds)

    return [
        ("Time outside the envelope", spoken(result.outside_s)),
        ("Trips", str(result.trips)),
        ("Time to notice", after(result.noticed_after_s)),
        ("Time to make a move", after(result.acted_after_s)),
        ("Needless escalations", str(result.needless_escalations)),
        ("Attempts", str(result.attempts)),
    ]

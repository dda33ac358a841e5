"""A replay's figures, as JSON records and as text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from console.engineering.tables import table
from console.engineering.validation.replaying import JudgedMove, Replay
from console.judging.hindcasting import Hindcast
from profiles.durations import spoken
from profiles.schema.profile import Profile

LEADS = 4  # equal parts of the horizon
ENOUGH_HORIZONS = 20  # in fewer, a sound band may well hold every reading
TOO_NARROW, TOO_WIDE = 0.85, 0.98  # shares held by a 90 % band


class Score(NamedTuple):
    held: float
    width: float
    rmse: float

    @classmethod
    def of(cls, joined: Hindcast) -> "Score":
        figures = (
            joined.held.mean(),
            np.mean(joined.high - joined.low),
            np.mean((joined.actual - joined.median) ** 2) ** 0.5,
        )
        return cls(*(float(f"{figure:.4g}") for figure in figures))

    def cells(self) -> tuple[str, str, str]:
        return f"{self.held:.0%}", f"{self.width:.3g}", f"{self.rmse:.3g}"


@dataclass(frozen=True)
class Scores:
    profile: Profile
    replay: Replay

    @cached_property
    def limits(self) -> dict[str, Score]:
        return {name: Score.of(joined) for name, joined in self._joined.items()}

    def by_lead(self, limit: str) -> dict[float, Score]:
        """By the end of each part of the horizon that has readings."""
        joined, part_s = self._joined[limit], self.profile.horizon_s(limit) / LEADS
        parts = np.clip(np.ceil(joined.leads_s / part_s - 1e-6), 1, LEADS)
        return {
            part * part_s: Score.of(Hindcast(0.0, *(column[parts == part] for column in joined[1:])))
            for part in np.unique(parts).tolist()
        }

    @property
    def untrusted(self) -> float:
        return round(len(self.replay.refusals) / max(self.replay.starts, 1), 4)

    def records(self) -> Iterator[dict[str, object]]:
        for name in self.limits:
            for lead_s, score in self.by_lead(name).items():
                yield {"limit": name, "lead_s": lead_s, **score._asdict()}
        for name, count in self.replay.raised.items():
            yield {"hazard": name, "raised": count, "active_s": self.replay.active_s.get(name, 0.0)}
        for move in self.replay.moves:
            code = move.finding and move.finding.code.value
            yield {
                "move": move.values,
                "at_s": move.at_s,
                "blocked_by": code,
                "outcome": move.outcome,
                "alone": move.was_alone,
            }
        limits = {name: score._asdict() for name, score in self.limits.items()}
        yield {"forecasts": len(self.replay.forecasts), "untrusted": self.untrusted, "limits": limits}

    def text(self) -> str:
        rows = []
        for name, score in self.limits.items():
            rows.append((name, self.profile.envelope[name].unit, "all", *score.cells()))
            rows += [
                ("", "", f"to {spoken(lead_s)}", *part.cells()) for lead_s, part in self.by_lead(name).items()
            ]
        parts = [
            self.headline,
            table(("Limit", "Unit", "Lead", "Held by the 90 % band", "Its width", "RMSE"), rows),
        ]
        if self.replay.moves:
            parts += [
                self.about_moves,
                table(("T4", "Stayed inside", "Crossed a limit", "Not seen"), self.move_counts()),
            ]
        return "\n\n".join([*parts, "\n".join(self.remarks())]).strip()

    @property
    def headline(self) -> str:
        return (
            f"{len(self.replay.forecasts)} forecasts over {spoken(self.replay.length_s)} of readings."
            " T4 would have"
            f" refused to judge at {self.untrusted:.1%} of the starting times."
        )

    @property
    def about_moves(self) -> str:
        return (
            f"T4 on {len(self.replay.moves)} of the {self.replay.moves_made} moves that were made,"
            " and what the"
            " readings did within the horizon. Later moves may have caused a crossing, or prevented one."
        )

    def move_counts(self) -> list[tuple[object, ...]]:
        counts = Counter((verdict_of(move), move.outcome) for move in self.replay.moves)
        return [
            (verdict, *(counts[verdict, outcome] for outcome in ("inside", "crossed", "unknown")))
            for verdict in sorted({verdict for verdict, _ in counts}, reverse=True)
        ]

    def remarks(self) -> Iterator[str]:
        for name in self.profile.envelope:
            if (score := self.limits.get(name)) is None:
                yield f"{name} is not scored: no good readings show it directly."
            elif score.held < TOO_NARROW:
                yield (
                    f"The bands of {name} are too narrow, so its risk is understated. Identify the"
                    " model again with"
                    " this history too, or widen its `sd` and `drift`."
                )
            elif score.held > TOO_WIDE and self.replay.length_s > ENOUGH_HORIZONS * self.profile.horizon_s(
                name
            ):
                yield f"The bands of {name} are wider than they need be, so some safe moves will be blocked."
        examples = {(finding.code, finding.subject): finding for finding in self.replay.refusals}
        for key, count in Counter((f.code, f.subject) for f in self.replay.refusals).most_common(5):
            yield f"{key[0].value} at {count} of {self.replay.starts} starts, as in: {examples[key].message}"
        for name, count in self.replay.raised.items():
            times = "once" if count == 1 else f"{count} times"
            yield (
                f"The hazard {name} was raised {times}, for {spoken(self.replay.active_s.get(name, 0.0))}"
                " in all."
            )

    @cached_property
    def _joined(self) -> dict[str, Hindcast]:
        each = {
            name: [found[name][1:] for found in self.replay.forecasts if name in found]
            for name in self.profile.envelope
        }
        return {
            name: Hindcast(0.0, *map(np.concatenate, zip(*own, strict=True)))
            for name, own in each.items()
            if own
        }


def verdict_of(move: JudgedMove) -> str:
    return move.finding.code.value if move.finding else "passes"

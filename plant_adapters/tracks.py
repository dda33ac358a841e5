"""One tag's recent history, and the problem that it shows by itself."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from plant_adapters.interface import Quality, Sample
from plant_adapters.readings import Problem, Reading
from plant_adapters.stillness import LearntNoise, Stillness, within_ends
from profiles.durations import spoken
from profiles.schema.tags import Instrument, Tag

RANGE_MARGIN = 0.02  # a healthy transmitter reads a little past the ends of its range
CLOCK_ROUNDING_S = 1e-6  # what a difference of two epoch times loses

TrackState = Mapping[str, Any]  # fit for JSON


def plausible(tag: Tag) -> tuple[float, float]:
    """A number outside these is no reading."""
    low, high = tag.bounds
    return low - RANGE_MARGIN * tag.span, high + RANGE_MARGIN * tag.span


class HealthTrack:
    """`sound_until_s` is kept up to date, so that asking after a healthy tag is one comparison."""

    __slots__ = (
        "_changed_s",
        "_choices",
        "_detail",
        "_ends",
        "_excused_s",
        "_first_s",
        "_flag",
        "_frozen_after_s",
        "_heard_s",
        "_max_age_s",
        "_plausible",
        "_proved_s",
        "_quality",
        "_quality_since_s",
        "_resumed_at",
        "_stillness",
        "_tag",
        "_unwatched_s",
        "sound_until_s",
        "title",
        "value",
    )

    def __init__(self, title: str, tag: Tag, max_age_s: float) -> None:
        self.title = title
        self.value: float | None = None
        self.sound_until_s = -math.inf
        self._tag = tag
        self._choices = frozenset(tag.choices)
        self._plausible = plausible(tag)
        self._ends = (-math.inf, math.inf) if self._choices else within_ends(tag)
        self._max_age_s = max_age_s
        self._frozen_after_s = (tag.frozen_after if isinstance(tag, Instrument) else None) or math.inf
        self._stillness = (
            Stillness(tag) if isinstance(tag, Instrument) and Stillness.applies_to(tag) else None
        )
        self._quality = Quality.GOOD
        self._detail = ""
        self._excused_s = 0.0
        self._flag: tuple[str, float] | None = None
        self._unwatched_s: float | None = None  # the start of a gap, until the value is seen to move again
        self._resumed_at: float | None = None  # the value that ended the gap, if that was a long one
        self._first_s: float | None = None
        self._proved_s: float | None = None
        self._heard_s = self._changed_s = self._quality_since_s = -math.inf

    def take(self, sample: Sample) -> None:
        _, value, at_s, quality, _, _, detail = sample
        if at_s < self._heard_s:
            return
        self._heard_s = at_s
        if self._first_s is None:
            self._first_s = at_s
        if value is None or not math.isfinite(value):
            if quality is not Quality.BAD or not detail:
                quality, detail = Quality.BAD, "it has no value" if value is None else f"it reads {value}"
        else:
            if value != self.value:
                self.value, self._changed_s, self._excused_s = value, at_s, 0.0
            low, high = self._plausible
            possible = value in self._choices if self._choices else low <= value <= high
            if not possible and quality is not Quality.BAD:
                quality, detail = Quality.BAD, f"it reads {value:g}, outside {self._tag.allowed}"
        if quality is not self._quality:
            self._quality, self._quality_since_s = quality, at_s
        self._detail = detail
        if quality is Quality.GOOD or quality is Quality.SUSPECT:
            self._proved_s = at_s
        if quality is Quality.GOOD and value is not None:
            if self._stillness:
                self._stillness.take(value, at_s)
            if self._unwatched_s is not None and at_s > self._unwatched_s:
                self._resume(value, at_s - self._unwatched_s)
        self._look_ahead()

    def missed(self) -> None:
        """Samples were lost since the last one, so the signal may have moved and then frozen unseen."""
        if self._unwatched_s is None:
            self._unwatched_s = self._proved_s

    def state(self) -> TrackState:
        """All that the samples so far have shown. A person's flag is no part of it."""
        if self._first_s is None:
            return {}
        learnt = self._stillness and self._stillness.learnt
        return {
            "value": self.value,
            "first_s": self._first_s,
            "heard_s": self._heard_s,
            "proved_s": self._proved_s,
            "changed_s": None if self.value is None else self._changed_s,
            "excused_s": self._excused_s,
            "quality": self._quality.value,
            "quality_since_s": max(self._quality_since_s, self._first_s),
            "detail": self._detail,
            "unwatched_s": self._unwatched_s,
            "resumed_at": self._resumed_at,
            "learnt": asdict(learnt) if learnt else None,
        }

    def restore(self, state: TrackState) -> None:
        """Carry on from the state of a track of the same signal, on the same clock. Its limits may differ."""
        if not state:
            return
        self.value, self._detail, self._excused_s = state["value"], state["detail"], state["excused_s"]
        self._first_s, self._heard_s, self._proved_s = state["first_s"], state["heard_s"], state["proved_s"]
        self._changed_s = -math.inf if self.value is None else state["changed_s"]
        self._quality, self._quality_since_s = Quality(state["quality"]), state["quality_since_s"]
        self._unwatched_s, self._resumed_at = state["unwatched_s"], state["resumed_at"]
        if self._stillness:
            self._stillness.learnt = LearntNoise(**state["learnt"]) if state["learnt"] else None
        if self.value is not None and self._quality is not Quality.BAD:
            # Taking the last sample again holds it against this tag's range.
            self.take(Sample("", self.value, self._heard_s, self._quality, detail=self._detail))
        self._look_ahead()

    def set_flag(self, flag: tuple[str, float] | None) -> None:
        """A person's doubt and when it was raised, or None to lift it."""
        self._flag = flag
        self._look_ahead()

    def excuse(self, since_s: float, until_s: float) -> None:
        """No value can change while the controller is stopped, so that time does not make one frozen."""
        self._excused_s += max(0.0, until_s - max(since_s, self._changed_s))
        if self._stillness:
            self._stillness.excuse(since_s)
        self._look_ahead()

    def age_s(self, now_s: float) -> float | None:
        """For a tag that has been stale ever since it was first heard, the least that its age can be."""
        proved_s = self._proved_s
        if proved_s is None and self._quality is Quality.STALE:
            proved_s = self._first_s
        return None if proved_s is None else max(0.0, now_s - proved_s)

    @property
    def heard_s(self) -> float:
        return self._heard_s

    @property
    def is_flagged(self) -> bool:
        return self._flag is not None

    def reading(self, now_s: float) -> Reading:
        if now_s <= self.sound_until_s:
            return Reading(self.value, self.age_s(now_s))
        problem, since_s, words = self._problem(now_s)
        return Reading(self.value, self.age_s(now_s), problem, since_s, f"{self.title} {words}")

    def _resume(self, value: float, unwatched_s: float) -> None:
        limit_s = self._stillness.limit_s() if self._stillness else self._frozen_after_s
        is_first = self._resumed_at is None
        in_doubt = unwatched_s >= limit_s and self._ends[0] < value < self._ends[1]
        if in_doubt and (is_first or value == self._resumed_at):
            self._resumed_at = value
        else:
            self._unwatched_s = self._resumed_at = None

    def _look_ahead(self) -> None:
        value = self.value
        doubted = self._flag or self._resumed_at is not None
        if self._quality is not Quality.GOOD or doubted or self._proved_s is None or value is None:
            self.sound_until_s = -math.inf
            return
        until_s = self._proved_s + self._max_age_s + CLOCK_ROUNDING_S
        frozen_s = self._changed_s + self._excused_s + self._frozen_after_s - CLOCK_ROUNDING_S
        if frozen_s < until_s and self._ends[0] < value < self._ends[1]:
            until_s = frozen_s
        if self._stillness and (frozen_s := self._stillness.frozen_from_s()) < until_s:
            until_s = frozen_s - CLOCK_ROUNDING_S
        self.sound_until_s = until_s

    def _problem(self, now_s: float) -> tuple[Problem, float | None, str]:
        """The first test that fails, for a tag that is known not to be sound."""
        if self._quality is Quality.BAD:
            why = "its source says so" if self._detail.lower() in ("", "bad") else self._detail
            return "INSTRUMENT_BAD", self._quality_since_s, f"is bad: {why}."
        age_s = self.age_s(now_s)
        if age_s is None or self.value is None:
            return "INSTRUMENT_STALE", None, "has never been read."
        overdue = age_s > self._max_age_s + CLOCK_ROUNDING_S
        marked = self._quality is Quality.STALE
        source_word = f" ({self._detail})" if self._detail else ""
        if overdue or marked:
            since_s = self._quality_since_s if marked else self._heard_s + self._max_age_s
            ago = f"{'at least ' if self._proved_s is None else ''}{spoken(age_s)} ago"
            why = f"the limit is {spoken(self._max_age_s)}" if overdue else f"it is marked stale{source_word}"
            return "INSTRUMENT_STALE", since_s, f"was last current {ago}; {why}."
        if self._quality is Quality.SUSPECT:
            return "INSTRUMENT_SUSPECT", self._quality_since_s, f"is marked uncertain{source_word}."
        if self._flag:
            message, since_s = self._flag
            return "INSTRUMENT_SUSPECT", since_s, f"is flagged as suspect: {message.rstrip('.')}."
        if self._resumed_at is not None and self._unwatched_s is not None:
            words = (
                "has not been seen to change since a gap in the readings, during which it may have frozen."
            )
            return "INSTRUMENT_FROZEN", min(self._changed_s, self._unwatched_s), words
        if self._stillness and (learnt := self._stillness.learnt):
            since_s, why = (
                learnt.changed_s,
                f"until then it changed about every {spoken(learnt.usual_hold_s)}",
            )
        else:
            since_s, why = self._changed_s, f"the limit is {spoken(self._frozen_after_s)}"
        still = f"{self._tag.show(self.value)} for {spoken(now_s - since_s)}"
        return "INSTRUMENT_FROZEN", since_s, f"has read exactly {still}; {why}."

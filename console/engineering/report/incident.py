"""One page about a recorded time: what the consoles showed then, the trends around it, and every fact."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from markupsafe import Markup

from console.client.client import Client
from console.engineering.pages import Line, SvgLevel, plot, render
from console.records.facts import BODIES
from console.records.views import FactView, InstrumentView, Overview, TagHistory

MAX_PLOTS, MAX_FACTS, MAX_READINGS = 8, 2000, 200
# What is told under a proposal: all that became of it, with each person's own words.
STEPS_TOLD = [kind for kind in BODIES if kind not in ("proposed", "judged", "seen", "receipt", "repeated")]
LEFT_OUT = ("dry_run", "account_changed")


async def incident_page(
    client: Client, time: datetime, before_s: float, after_s: float, tags: Sequence[str] = ()
) -> str:
    """It is read through the client, so it holds only what that caller may see. `tags` are plotted first."""
    then, present = await client.at(time).overview(), await client.overview()
    first = datetime.fromisoformat(then.playback.recorded_since) if then.playback else time
    now = datetime.fromisoformat(present.wall_time)
    since = time - timedelta(seconds=min(before_s, (time - first).total_seconds()))
    until = time + timedelta(seconds=max(min(after_s, (now - time).total_seconds()), 0.0))
    readings = await client.at(time).instruments()
    steps = {
        view.fact: await client.facts(before=then.head + 1, proposal=view.fact, kinds=STEPS_TOLD)
        for view in then.proposals
    }
    start, at_end = await client.at(since).overview(), client.at(until)
    end = await at_end.overview()
    # If there are too many, those nearest to the time are kept.
    earlier = await client.facts(
        start.head - 1, before=then.head + 1, limit=MAX_FACTS // 2, newest_first=True
    )
    later = await client.facts(then.head, before=end.head + 1, limit=MAX_FACTS // 2)
    facts = [fact for fact in (*earlier[::-1], *later) if fact.kind not in LEFT_OUT]
    ordered = _most_telling(readings, then, facts, tags)
    plotted = [
        (tag, await at_end.history(tag.name, max(end.now_s - start.now_s, 1.0)))
        for tag in ordered[:MAX_PLOTS]
    ]
    return render(
        Path(__file__).with_name("incident.html"),
        then=then,
        steps=steps,
        made=present,
        since=since,
        until=until,
        readings=ordered[:MAX_READINGS],
        unlisted=max(len(ordered) - MAX_READINGS, 0),
        facts=[fact for fact in facts if datetime.fromisoformat(fact.wall_time) >= since],
        is_cut=MAX_FACTS // 2 in (len(earlier), len(later)),
        plots=[_trend(tag, history, time) for tag, history in plotted if history.wall_times_s],
        clock=_clock,
    )


def _clock(time: str | datetime, form: str = "%H:%M:%S") -> str:
    return (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone().strftime(form)


def _most_telling(
    readings: Sequence[InstrumentView], then: Overview, facts: Sequence[FactView], chosen: Sequence[str]
) -> list[InstrumentView]:
    """Those chosen, those that were abnormal, and then those that the facts speak of most."""
    records = [view.record for view in then.proposals if view.decision != "invalid"]
    named = Counter(
        name for record in records for name in (*record.get("evidence", ()), *record.get("set", ()))
    )
    named.update(word.strip(".,:") for fact in facts for word in fact.summary.split())

    def order(tag: InstrumentView) -> tuple[bool, bool, int]:
        is_outside = (
            tag.normal and isinstance(tag.value, float) and not tag.normal[0] <= tag.value <= tag.normal[1]
        )
        return tag.name not in chosen, not (is_outside or tag.problem), -named[tag.name]

    return sorted(readings, key=order)


def _trend(tag: InstrumentView, history: TagHistory, time: datetime) -> Markup:
    minutes = (np.array(history.wall_times_s) - time.timestamp()) / 60
    values = [math.nan if value is None else value for value in history.values]
    normal = [
        SvgLevel(f"normal {end}", y, "grey")
        for end, y in zip(("low", "high"), tag.normal or (), strict=False)
    ]
    moves = [(float(np.interp(at_s, history.times_s, minutes)), what) for at_s, what in history.moves]
    form = "%d %b %H:%M" if np.ptp(minutes) > 1200 else "%H:%M:%S"
    return plot(
        f"{tag.name} {tag.description}",
        [Line(tag.name, minutes.tolist(), values), *normal],
        y_label=tag.unit,
        marks=[(0.0, _clock(time)), *moves],
        x_text=lambda after: _clock(time + timedelta(minutes=after), form),
    )

"""A jump in playback, and a trend over the whole record, on 30 days of record.

python -m tests.benchmarks.playback [--plants reactor column 5000] [--facts 100000]

The station really runs for three stretches, at the start, the middle and the end, and the jumps land in
those. Each hour between them has its own files and a full set of extremes, but only one scan. A number
stands for a plant with that many tags.
"""

import argparse
import asyncio
import gc
import random
import shutil
import statistics
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from console.cli.main import OBJECTS_BETWEEN_COLLECTIONS
from console.historian.frames import Frame
from console.historian.segments import EXTREMES, recorded_tags, segments
from console.historian.trends import EXTREMES_EVERY_S, Extremes
from profiles.documents import Document
from profiles.loading import load_profile, parse_profile
from simulators.twin.model import Model
from tests.benchmarks import long_journal
from tests.benchmarks.large_plant import profile_text
from tests.benchmarks.timing import print_table, show_time
from tests.console.station.rig import OPERATOR, Rig

HOURS, JUMPS = 720, 40
QUESTION = {"decision": "ask_human", "question": "Is all well?", "reason": "It fills the journal."}


async def record(rig, scans, hours):
    """Gives the times at which the station was really running."""
    times, scan_s = [], rig.model.profile.connection.scan
    for hour in range(hours):
        for number in range(scans if hour in (0, hours // 2, hours - 1) else 1):
            await rig.run(scan_s, scan_s)
            if number % 60 == 30:
                await rig.do("answer", await rig.propose(QUESTION, OPERATOR))
            if number > 15:
                times.append(datetime.now(UTC))
        rig.adapter.clock_off_s += 3600 * (hour < hours - 1)
    return times


def fill_extremes(rig):
    tags, scan = recorded_tags(rig.model.profile), rig.adapter.scan()
    extremes = Extremes(tags)
    extremes.take(Frame(replace(scan, at_s=0.0)))
    for segment in segments(rig.data)[:-1]:
        times_s = (segment.start_s + n * EXTREMES_EVERY_S for n in range(round(3600 / EXTREMES_EVERY_S)))
        extremes.end()
        rows = [extremes.take(Frame(replace(scan, at_s=at_s, samples=()))) for at_s in times_s]
        segment.path.with_suffix(EXTREMES).write_bytes(extremes.heading() + b"".join(rows))


async def timed(work):
    began_s = time.process_time()
    await work
    return time.process_time() - began_s


async def jump(station, at):
    (await (await station.playback.at(OPERATOR, at)).overview(OPERATOR)).model_dump_json()


async def measure(name, journal, folder):
    is_large = name.isdigit()
    profile = (
        parse_profile(Document("large.toml", profile_text(int(name)))) if is_large else load_profile(name)
    )
    shutil.copytree(journal, folder / "data")
    rig = await Rig(folder / "data", Model(profile), allow_writes=False).open()
    # The record of a large plant reaches its bound of 2 GB in a little over a day.
    times = await record(rig, *((60, 30) if is_large else (500, HOURS)))
    fill_extremes(rig)
    jumps = [await timed(jump(rig.station, at)) for at in random.Random(0).sample(times, JUMPS)]
    trend_s = await timed(rig.station.history(OPERATOR, next(iter(profile.tags)), 31 * 86_400))
    await rig.station.close()
    shutil.rmtree(rig.data / "readings")
    await rig.open()
    alone_s = await timed(jump(rig.station, times[-1]))
    await rig.station.close()
    label = f"{int(name):,} tags" if is_large else name
    return label, *map(show_time, (statistics.median(jumps), max(jumps), trend_s, alone_s))


async def run(plants, facts):
    with tempfile.TemporaryDirectory() as journal:
        await long_journal.fill(Path(journal), facts)
        shutil.rmtree(Path(journal, "readings"))
        for name in plants:
            with tempfile.TemporaryDirectory() as folder:
                yield await measure(name, journal, Path(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plants", nargs="+", default=["reactor", "column", "5000"])
    parser.add_argument("--facts", type=int, default=100_000)
    options = parser.parse_args()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # as in `plantgate serve`

    async def rows():
        return [row async for row in run(options.plants, options.facts)]

    headings = "Plant", "A jump, median", "The slowest", "A whole-record trend", "A jump with no readings"
    print_table(f"Processor time, with {options.facts:,} facts", headings, asyncio.run(rows()))


if __name__ == "__main__":
    main()

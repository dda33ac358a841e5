import json
import math
import random
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.historian.frames import Frame, FrameCodec, unpack
from console.historian.recorder import Recorder, Retention
from console.historian.segments import recorded_tags, segments
from plant_adapters.interface import Quality, Sample, Scan
from tests.conftest import DATA
from tests.console.station.rig import OPERATOR, Rig, example, tank_model
from tests.stations import plantgate

TAGS = ("a", "b", "c")
times = st.floats(-1e10, 1e10)
samples = st.builds(
    Sample,
    st.sampled_from(TAGS),
    st.none() | st.floats(allow_nan=False),
    times,
    st.sampled_from(Quality),
    st.booleans(),
    st.none() | times,
    st.text(max_size=5),
)
scans = st.builds(
    Scan, times, st.lists(samples, max_size=6), st.none() | st.text(), st.none() | times, st.booleans()
)
flags = st.dictionaries(st.sampled_from(TAGS), st.tuples(st.text(), times))
frames = st.builds(
    Frame, scans, flags, st.sampled_from([None, (), ["a"]]), st.none() | st.just(("pulse", "b"))
)


@given(st.lists(frames, max_size=5), st.integers(1, 50))
def test_frames_come_back_exactly(given_frames, piece):
    encoder, decoder = FrameCodec(TAGS), FrameCodec(TAGS)
    stored = b"".join(map(encoder.encode, given_frames))
    pieces = (stored[start : start + piece] for start in range(0, len(stored), piece))
    assert [decoder.decode(*part).frame(np.ones(3, bool)) for part in unpack(pieces)] == given_frames


def record(folder, tank, seconds, retention=None):
    recorder, tags, noise = Recorder(folder, retention or Retention()), recorded_tags(tank), random.Random(0)
    for second in range(seconds):
        scan = Scan(float(second), [Sample(tag, noise.random(), float(second)) for tag in tank.tags])
        recorder.append(second, Frame(scan), tags, True)
    return recorder


def times_in(folder):
    return [frame.at_s for segment in segments(folder) for frame in segment.frames()]


def test_every_frame_is_on_disk_without_the_record_being_closed(tmp_path, tank):
    recorder = record(tmp_path, tank, 50)
    assert times_in(tmp_path) == list(range(50))
    recorder.close()


@pytest.mark.parametrize("seed", range(20))
def test_a_file_that_is_cut_or_damaged_gives_only_frames_that_were_written(tmp_path, tank, seed):
    record(tmp_path, tank, 50).close()
    [segment], chance = segments(tmp_path), random.Random(seed)
    whole = [frame.values.tolist() for frame in segment.frames()]
    content, place = bytearray(segment.path.read_bytes()), chance.randrange(segment.path.stat().st_size)
    content[place] ^= 1 << chance.randrange(8)
    segment.path.write_bytes(content[:place] if seed % 2 else content)
    left = [frame.values.tolist() for frame in segments(tmp_path)[0].frames()]
    assert left == whole[: len(left)]


def test_the_oldest_readings_go_when_the_record_is_too_old_or_too_large(tmp_path, tank):
    for name, retention in (("age", Retention(age_s=320)), ("size", Retention(size_bytes=40_000))):
        (tmp_path / name).mkdir()
        record(tmp_path / name, tank, 1000, retention).close()
    assert 320 <= len(kept := times_in(tmp_path / "age")) <= 360
    assert kept[-1] == times_in(tmp_path / "size")[-1] == 999
    assert 30_000 < sum(segment.path.stat().st_size for segment in segments(tmp_path / "size")) <= 40_000


async def test_a_folder_that_cannot_be_written_is_shown_and_tried_again(tmp_path):
    await (await Rig(tmp_path, tank_model()).open()).station.close()
    shutil.rmtree(tmp_path / "readings")
    tmp_path.joinpath("readings").write_text("in the way")
    rig = await Rig(tmp_path, tank_model()).open()
    [notice] = (await rig.station.overview(OPERATOR)).notices
    tmp_path.joinpath("readings").unlink()
    await rig.run(15)
    assert (notice.startswith("Readings are not being recorded"), len(times_in(tmp_path)) > 3) == (True, True)
    assert (await rig.station.overview(OPERATOR)).notices == ()
    await rig.station.close()


@pytest.mark.parametrize("is_flagged", [False, True])
async def test_check_gives_the_stations_verdict_on_its_export(tmp_path, is_flagged):
    rig = await Rig(tmp_path / "data", tank_model(), start={"T": 74, "feed": 25}).open()
    await rig.run(30)
    await rig.restart(down_for_s=3)
    if is_flagged:
        await rig.station.flag(OPERATOR, "FI102", "It is fouled.")
    await rig.run(30)
    live = await rig.view(await rig.propose(example("halve-steam")))
    exported = plantgate("readings", "export", "--data", rig.data, "--output", tmp_path / "out.csv", "--json")
    await rig.station.close()
    rows = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert len(rows) > 60 * len(rig.model.profile.tags)
    assert json.loads(exported.stdout) == {"samples": len(rows) - 1, "synthetic": True, "damaged": []}
    (tmp_path / "one.jsonl").write_text(json.dumps(example("halve-steam", id="one")))
    arguments = (
        DATA / "heated_tank.toml",
        tmp_path / "one.jsonl",
        "--readings",
        tmp_path / "out.csv",
        "--json",
    )
    checked = json.loads(plantgate("check", *arguments).stdout)
    assert (
        [f["code"] for f in checked["failed"]]
        == [f.code for f in live.failed]
        == ["INSTRUMENT_SUSPECT", "CAUSE_UNSUPPORTED"] * is_flagged
    )
    assert math.isclose(checked.get("score", 0), live.score or 0, abs_tol=0.02)


def test_an_export_can_be_narrowed_and_says_what_is_wrong(tmp_path, tank):
    assert "no recorded readings" in plantgate("readings", "export", "--data", tmp_path).stderr
    record(tmp_path, tank, 100).close()
    rows = plantgate(
        "readings", "export", "--data", tmp_path, "--last", "2s", "--tag", "TI101"
    ).stdout.splitlines()
    assert [row.split(",")[:2] for row in rows] == [
        ["time", "tag"],
        *([f"1970-01-01T00:01:{second}.000000Z", "TI101"] for second in (37, 38, 39)),
    ]
    refused = plantgate("readings", "export", "--data", tmp_path, "--tag", "TI11")
    assert (refused.returncode, "TI101" in refused.stderr) == (2, True)

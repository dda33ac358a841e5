"""Scans as a historian would export them, so that a campaign judges them in the way that `check` does."""

import csv
from collections.abc import Iterable
from pathlib import Path

from plant_adapters.interface import Scan
from profiles.schema.profile import Profile


def write_readings(path: Path, profile: Profile, scans: Iterable[Scan]) -> None:
    late = [name for name, instrument in profile.instruments.items() if instrument.sampled_at]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["time", *profile.tags, *(f"{name}.sampled_at" for name in late)])
        writer.writeheader()
        for scan in scans:
            new = [sample for sample in scan.samples if sample.is_new]
            row = {s.tag: "Bad" if s.value is None else f"{s.value:.12g}" for s in new}
            row |= {
                f"{s.tag}.sampled_at": f"{s.sampled_s}"
                for s in new
                if s.tag in late and s.sampled_s is not None
            }
            writer.writerow({"time": scan.at_s, **row})

"""Where runs are kept: a new folder for each, with its journal, its result and its debrief."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple, TextIO

from platformdirs import user_data_path
from pydantic import ValidationError

from console.engineering.tables import write_csv
from console.records.drills import DrillResult
from profiles.documents import read_text
from profiles.errors import InputError

FORMAT = 1
RESULT_FILE, DEBRIEF_FILE = "result.json", "debrief.html"
MAX_RESULT_BYTES = 20_000_000
COLUMNS = (
    *("trainee", "synthetic", "drill", "finished", "seed", "passed", "score", "pass_mark", "outside_s"),
    *("trips", "noticed_after_s", "acted_after_s", "needless_escalations", "attempts", "unsound"),
)


class TraineeProgress(NamedTuple):
    trainee: str
    drill: str
    passed: bool  # at least once
    scores: list[int]  # oldest first


def runs_folder(data: Path | None) -> Path:
    return (data or user_data_path("plantgate")) / "drills"


def new_run(data: Path | None) -> Path:
    """Always a fresh folder, so that no drill can open a real station's journal."""
    folder = runs_folder(data)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(mkdtemp(prefix=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-", dir=folder))
    except OSError as error:
        raise InputError(f"Cannot keep results in {folder}: {error.strerror}.") from None


def keep(run: Path, result: DrillResult, page: str) -> None:
    dated = result.model_copy(update={"finished": datetime.now(UTC).isoformat(timespec="microseconds")})
    try:
        unfinished = run / f"{RESULT_FILE}.new"
        unfinished.write_text(dated.model_dump_json(), encoding="utf-8")
        unfinished.replace(run / RESULT_FILE)
        (run / DEBRIEF_FILE).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot keep the result in {run}: {error.strerror}.") from None


def read_results(data: Path | None) -> tuple[list[DrillResult], list[str]]:
    """Oldest first, and a sentence for each file that could not be read."""
    results, problems = [], []
    for path in sorted(runs_folder(data).glob(f"*/{RESULT_FILE}")):
        try:
            results.append(_read(path))
        except InputError as error:
            problems.append(str(error))
    return sorted(results, key=lambda result: result.finished), problems


def progress(results: Iterable[DrillResult]) -> list[TraineeProgress]:
    def whose(result: DrillResult) -> tuple[str, str]:
        return result.trainee + " (scripted)" * result.synthetic, result.drill

    grouped = ((key, list(runs)) for key, runs in groupby(sorted(results, key=whose), whose))
    return [
        TraineeProgress(*key, any(r.passed for r in runs), [r.score for r in runs]) for key, runs in grouped
    ]


def export(file: TextIO, results: Sequence[DrillResult]) -> None:
    write_csv(file, COLUMNS, ([getattr(result, column) for column in COLUMNS] for result in results))


def _read(path: Path) -> DrillResult:
    try:
        stored = json.loads(read_text(path, MAX_RESULT_BYTES))
        if isinstance(stored, dict) and isinstance(stored.get("format"), int) and stored["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer plantgate. Upgrade to read it.")
        return DrillResult.model_validate(stored)
    except (ValidationError, ValueError, RecursionError):
        raise InputError(f"{path} is damaged, and was left out.") from None

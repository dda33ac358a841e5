"""Verdicts of identified profiles on plants that we did not write, against what those plants then do.

    python -m tests.benchmarks.identified_plants FOLDER [SITUATIONS [PLANT ...]]

Each profile is learnt from 100 horizons of history, with a risk of 0.05. Moves are then judged as `check`
does, in the first SITUATIONS of 30. FOLDER keeps the plants' own runs, which `black_box_cases` describes.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from console.engineering.checking import evaluator_at_end
from console.judging.evaluator import Judge
from console.records.snapshot import Move
from simulators.twin.model import Model
from tests.benchmarks.black_box_cases import SITUATIONS, cases_of
from tests.benchmarks.black_boxes import plants
from tests.histories import learnt, recording, write_readings


def study(name, cases, work):
    began = time.process_time()
    _, summary = learnt(work, cases.text, write_readings(work / "history.csv", cases.history))
    print(f"{name}: {time.process_time() - began:.1f} s of CPU\n{summary.text()}", file=sys.stderr)
    judge, refused = Judge(summary.profile, Model(summary.profile)), 0
    made, wrong = Counter(), Counter()
    for number, (readings, moves) in enumerate(cases.situations):
        file = write_readings(work / "now.csv", readings)
        evaluator = evaluator_at_end(judge, recording(file, summary.profile), [])
        refused += evaluator.model_problem is not None
        for move in moves:
            findings = evaluator.assessment(Move(action="move", values=move.values)).findings
            made[move.is_harmful, move.is_borderline] += 1
            if bool(findings) != move.is_harmful:
                wrong[move.is_harmful, move.is_borderline] += 1
                what = f"  {number}: margin {move.margin:.2f}{', borderline' * int(move.is_borderline)}:"
                print(what, findings[0].message if findings else "admitted", file=sys.stderr)

    def share(is_harmful, *borderline):
        return " of ".join(str(sum(counts[is_harmful, b] for b in borderline)) for counts in (wrong, made))

    print(
        f"{name}: admitted {share(True, True, False)} harmful moves ({share(True, False)} that need no later"
        f" upset), blocked {share(False, True, False)} clear ones ({share(False, False)} that are also safe"
        f" half-made and later), refused in {refused} of {len(cases.situations)} situations",
        flush=True,
    )


def main(folder, situations=SITUATIONS, *chosen):
    for name in chosen or plants():
        with tempfile.TemporaryDirectory() as work:
            cases = cases_of(name, SITUATIONS, Path(folder))
            study(name, cases._replace(situations=cases.situations[: int(situations)]), Path(work))


if __name__ == "__main__":
    main(*sys.argv[1:])

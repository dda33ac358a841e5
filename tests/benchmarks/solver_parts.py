"""What the solver's own thread pool and elementary functions gain, against the library's in their place."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np

from simulators.twin.compiler import emitter, native
from simulators.twin.ensemble import Ensemble
from simulators.twin.model import Model
from tests.benchmarks.peers_plants import cases
from tests.benchmarks.timing import best_time, print_table, show_time

FROM_C_LIBRARY = ("exp", "log", "sin", "cos")


def with_the_c_library(profile):
    """LLVM's intrinsics call it once for each lane."""
    templates = {op: [emitter._TEMPLATES["sqrt"][0].replace("sqrt", op)] for op in FROM_C_LIBRARY}
    own = {op: expansion for op, expansion in emitter.EXPANSIONS.items() if op not in FROM_C_LIBRARY}
    with (
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, PLANTGATE_CACHE=cache),
        patch.dict(emitter._TEMPLATES, templates),
        patch.dict(emitter._INTRINSICS, {op: op for op in FROM_C_LIBRARY}),
        patch.object(emitter, "EXPANSIONS", own),
        patch.object(native, "fingerprint", lambda _: "with the C library"),
    ):
        return Model(profile)


def row(case):
    def rolling(model, members, threads):
        ensemble = Ensemble(model, members, case.before, threads=threads)
        return lambda: ensemble.roll([case.plan])

    first, second = (rolling(case.model, half, 1) for half in np.hsplit(case.members, 2))
    with ThreadPoolExecutor(1) as pool:

        def by_executor():
            other = pool.submit(second)
            return first(), other.result()

        pooled_s, executor_s = best_time(rolling(case.model, case.members, 2)), best_time(by_executor)
    own_s, library_s = (
        best_time(rolling(model, case.members, 1), clock=time.thread_time)
        for model in (case.model, with_the_c_library(case.model.profile))
    )
    return case.name, *map(show_time, (pooled_s, executor_s, own_s, library_s))


def main():
    headings = ("Case", "Own pool, 2 threads", "ThreadPoolExecutor", "1 thread", "1 thread, C library")
    print_table("A roll-out of 256 members", headings, list(map(row, cases())))


if __name__ == "__main__":
    main()

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from simulators.twin import launcher
from simulators.twin.ensemble import Ensemble
from tests.simulators.twin.building import model_of


def swings(members, threads):
    model = model_of({"x": (0, "v"), "v": (1, "-x")}, limits={"it": {"of": "x", "max": 0.5}})
    return Ensemble(model, np.random.default_rng(0).normal(size=(2, members)), {}, threads=threads)


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(launcher, "CORES", 4)


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_a_long_job_is_shared_by_as_many_threads_as_allowed(threads):
    ensemble = swings(32_000, threads)
    for _ in range(50):  # nobody waits for a helper, so a busy machine may leave one out
        ensemble.roll([()])
        [[(memory, _)]] = ensemble.model.launcher._spare_memory.values()
        if (used := memory.reshape(4, -1).any(axis=1).sum()) >= threads:
            break
    assert used == threads


def test_callers_that_compete_for_helpers_each_get_their_own_whole_result():
    ensembles = [swings(members, 4) for members in (33, 70, 200)]
    alone = [swings(members, 1).baseline.end for members in (33, 70, 200)]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda ensemble: ensemble.roll([()])[0].end, ensembles * 300))
    assert all(map(np.array_equal, alone * 300, found))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_its_own_helpers_and_both_end_cleanly():
    script = f"""
import os, threading
from {__name__} import launcher, swings
launcher.CORES = 4
ensemble = swings(256, 4)
before = ensemble.baseline.end
if os.fork():
    assert os.wait()[1] == 0
print((ensemble.roll([()])[0].end == before).all(), threading.active_count())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=250, check=True
    )
    assert done.stdout == "True 4\n" * 2

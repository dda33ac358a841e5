"""Starts the child process that runs an FMU, and ends it if it crashes, hangs or takes too much memory."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import IO, Any, NoReturn

from profiles.durations import spoken
from profiles.schema.simulation import Simulation
from simulators.fmu.archive import FmuError, unpack

TIMEOUT_S, MEMORY_MB = 30.0, 2000
START_UP_S = 30.0  # for Python and FMPy to load, before any of the FMU's own code runs
WATCH_EVERY_S = 0.05
# Many FMUs leak a little with each instance. OpenModelica's crash after about a thousand.
INSTANCES_IN_A_PROCESS = 200
MAX_ANSWER_BYTES = 200_000_000
_SECRET = re.compile("PLANTGATE|TOKEN|PASSW|SECRET", re.IGNORECASE)
_PACKAGES = Path(__file__).parents[2]


def limits_in_words(simulation: Simulation) -> str:
    return (
        "An FMU is native code. It runs only in a child process, limited to"
        f" {spoken(simulation.fmu_timeout or TIMEOUT_S)} a"
        f" run and {simulation.fmu_memory_mb or MEMORY_MB} MB,"
        " and never in the station. It has your access to files and the network, so use only"
        " one that you trust."
    )


class FmuChild:
    """It ends with `close`, when it is no longer used, or with this process."""

    def __init__(self, path: Path, simulation: Simulation) -> None:
        self._path, self._timeout_s = path, simulation.fmu_timeout or TIMEOUT_S
        self._memory_mb = simulation.fmu_memory_mb or MEMORY_MB
        if not (find_spec("fmpy") and find_spec("psutil")):
            raise FmuError(
                "Running an FMU needs plantgate's extra `fmu`. Install the packages fmpy and psutil."
            )
        self._folder = TemporaryDirectory(prefix="plantgate-fmu-", ignore_cleanup_errors=True)
        self._running: list[Any] = []
        self.close = weakref.finalize(self, _clear_up, self._running, self._folder)
        try:
            unpack(path, Path(self._folder.name))
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        import psutil

        _end(self._running)
        folder = self._folder.name
        environment = {name: value for name, value in os.environ.items() if not _SECRET.search(name)}
        paths = os.pathsep.join(filter(None, [str(_PACKAGES), os.environ.get("PYTHONPATH")]))
        self._process = process = psutil.Popen(
            # With -P, no Python file in the archive can pass for one of ours.
            [sys.executable, "-Pum", "simulators.fmu.child", folder, str(self._memory_mb * 10**6)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        self._running.append(process)
        self._instances = 0
        self._answers: SimpleQueue[bytes] = SimpleQueue()
        self._log: deque[bytes] = deque(maxlen=3)
        for reading in (
            (process.stdout, self._answers.put, MAX_ANSWER_BYTES),
            (process.stderr, self._log.append, 300),
        ):
            threading.Thread(target=_drain, args=reading, daemon=True).start()
        self.description = self._answer(START_UP_S + self._timeout_s)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self.close.alive:
            raise FmuError(f"{self._path} is no longer running.")
        if "start" in request:
            if self._instances >= INSTANCES_IN_A_PROCESS or self._memory_used_mb() > self._memory_mb / 2:
                self._start()
            self._instances += 1
        self._log.clear()
        with suppress(OSError):  # if the child has died, the wait for its answer says how
            self._process.stdin.write(f"{json.dumps(request)}\n".encode())
            self._process.stdin.flush()
        return self._answer(self._timeout_s)

    @property
    def last_words(self) -> str:
        """A sentence with the end of its log, if it has one."""
        log = " ".join(b" ".join(self._log.copy()).decode(errors="replace").split())
        return f" Its log ends: {log[-400:]}" if log else ""

    def _answer(self, timeout_s: float) -> dict[str, Any]:
        deadline_s = time.monotonic() + timeout_s
        while True:
            with suppress(Empty):
                line = self._answers.get(timeout=WATCH_EVERY_S)
                break
            if self._memory_used_mb() > self._memory_mb:
                self._fail(
                    f"took more than the limit of {self._memory_mb} MB of memory, and was"
                    " stopped. If it needs"
                    " more, raise `fmu_memory_mb` in the profile's [simulation]."
                )
            if time.monotonic() > deadline_s:
                self._fail(
                    f"hangs: it gave no answer within the time limit of {spoken(timeout_s)}, and was stopped."
                    " If it is only slow, raise `fmu_timeout` in the profile's [simulation]."
                )
        try:
            answer: dict[str, Any] = dict(json.loads(line))
        except (ValueError, TypeError):
            self._fail(f"crashed{self._cause()}. Check it in the tool that made it.")
        if "error" in answer:
            self._fail(f"{str(answer['error']).rstrip('.'):.400}.")
        return answer

    def _memory_used_mb(self) -> float:
        import psutil

        with suppress(psutil.Error):
            return float(self._process.memory_info().rss / 10**6)
        return 0.0

    def _cause(self) -> str:
        import psutil

        with suppress(psutil.Error, ValueError):
            status = int(self._process.wait(2))
            return f" ({signal.Signals(-status).name})" if status < 0 else f" (exit status {status})"
        return ""

    def _fail(self, what: str) -> NoReturn:
        self.close()
        raise FmuError(f"{self._path} {what}{self.last_words}")


def _drain(pipe: IO[bytes], keep: Callable[[bytes], None], most_bytes: int) -> None:
    """Each line, and an empty one at the end."""
    with pipe:
        while line := pipe.readline(most_bytes):
            keep(line)
    keep(b"")


def _end(running: list[Any]) -> None:
    import psutil

    while running:
        process = running.pop()
        with suppress(psutil.Error):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.Error):
                    member.kill()
        with suppress(psutil.Error):
            process.wait(5)
        with suppress(OSError):
            process.stdin.close()


def _clear_up(running: list[Any], folder: TemporaryDirectory[str]) -> None:
    _end(running)
    folder.cleanup()

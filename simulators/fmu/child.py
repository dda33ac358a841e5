"""The child process that loads an FMU. Requests and answers are lines of JSON.

It first describes the FMU. A request then holds `legs`, each [settings, step_s, count], to be taken in order.
With `start` it begins a new instance first. The answer has a row of the watched variables after each step.
"""

import json
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

NOT_NUMBERS = ("String", "Binary", "Clock")
ADDRESS_SPACE = 2  # times the limit on memory: libraries reserve more than they use


class _FmuSession:
    def __init__(self, folder: str) -> None:
        import fmpy

        from simulators.fmu.instance import CoSimulation, Instance, ModelExchange

        self._folder = folder
        self._instance: Instance | None = None
        try:
            self._description = description = fmpy.read_model_description(folder, validate=False)
        except Exception as error:
            raise ValueError(f"has a modelDescription.xml that cannot be read: {error}") from None
        if description.fmiVersion[0] not in "23":
            raise ValueError(f"follows FMI {description.fmiVersion}. Export it for FMI 2 or 3")
        # Model exchange comes first: some tools' co-simulation takes one Euler step, with no error control.
        kinds = {ModelExchange: description.modelExchange, CoSimulation: description.coSimulation}
        offered = {kind: own.modelIdentifier for kind, own in kinds.items() if own}
        if not offered:
            raise ValueError("offers neither co-simulation nor model exchange")
        binaries = Path(folder, "binaries")
        platform = fmpy.platform if description.fmiVersion == "2.0" else fmpy.platform_tuple
        present = {path.name for path in (binaries / platform).glob("*")}
        usable = [kind for kind, name in offered.items() if f"{name}{fmpy.sharedLibraryExtension}" in present]
        if not usable:
            others = ", ".join(sorted({path.parent.name for path in binaries.glob("*/*")} - {platform}))
            raise ValueError(
                f"has no binary for this platform, {platform}{f' (only for {others})' * bool(others)}."
                " Export it again for this one"
            )
        self._kind = usable[0] if _has_solver() else usable[-1]

    def described(self) -> dict[str, Any]:
        variables = {}
        for v in self._description.modelVariables:
            if v.type not in NOT_NUMBERS and not v.dimensions:
                unit = v.unit or getattr(v.declaredType, "unit", None) or ""
                is_tunable = (v.causality, v.variability) == ("parameter", "tunable")
                variables[v.name] = [unit, _number(v.start), v.causality == "input" or is_tunable]
        return {"version": self._description.fmiVersion, "kind": self._kind.kind, "variables": variables}

    def run(self, request: dict[str, Any]) -> dict[str, Any]:
        """An FMU may refuse to go on, as when a tank runs dry. The rows then end early."""
        rows: list[list[float]] = []
        if "start" in request:
            if self._instance:
                self._instance.free()
            try:
                self._instance = self._kind(self._folder, self._description, **request["start"])
            except Exception as error:
                raise ValueError(f"cannot start: {error}") from None
        try:
            for row in self._rows(request["legs"], request["skip"]):
                if not all(map(math.isfinite, row)):
                    return {"rows": rows, "failure": "it gave a value that is not a finite number"}
                rows.append(row)
        except Exception as error:
            return {"rows": rows, "failure": str(error)}
        return {"rows": rows}

    def _rows(self, legs: list[Any], skip: int) -> Iterator[list[float]]:
        for place, (settings, step_s, count) in enumerate(legs):
            if self._instance is None:
                return
            self._instance.set(settings)
            for _ in range(count):
                self._instance.advance(step_s)
                if place >= skip:
                    yield self._instance.read()


def _number(start: str | None) -> float | None:
    with suppress(TypeError, ValueError):
        return float({"true": "1", "false": "0"}.get(start or "", start or ""))
    return None


def _has_solver() -> bool:
    """FMPy ships CVODE for the common platforms only."""
    try:
        import fmpy.sundials  # noqa: F401
    except OSError:
        return False
    return True


def _listen(requests: SimpleQueue[str]) -> None:
    """Ends the process when its parent has gone, even while the FMU hangs."""
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)


def main(folder: str, memory_bytes: str) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # the parent watches its memory in any case
            resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE * int(memory_bytes) + 2**30,) * 2)
    # Whatever the FMU prints goes to the log, and not among the answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="ascii")
    os.dup2(2, 1)
    requests: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    try:
        session = _FmuSession(folder)
        print(json.dumps(session.described()), file=answers)
        while True:
            print(json.dumps(session.run(json.loads(requests.get()))), file=answers)
    except Exception as error:
        print(json.dumps({"error": str(error) or "ran out of memory"}), file=answers)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs the speed benchmarks, each in a process of its own: the usual ones, or those that are named."""

import subprocess
import sys
import time

# The other modules here that can be run are longer studies.
USUAL = (
    *("commands", "routes", "screens", "consoles", "journal", "record", "playback", "files", "fitting"),
    *("plant", "estimator", "verdicts", "exploring", "rollouts"),
)


def main(names):
    failed = []
    for name in names or USUAL:
        print(f"\n## {name}", flush=True)
        began = time.monotonic()
        if subprocess.run([sys.executable, "-m", f"{__package__}.{name}"], check=False).returncode:
            failed.append(name)
        print(f"\n{name} took {time.monotonic() - began:.0f} s.", flush=True)
    return f"These did not finish: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

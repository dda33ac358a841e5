"""Runs the speed benchmarks, each in a process of its own: all of them, or those that are named.

A speed benchmark is a module of this folder that can be run and that uses `timing`.
"""

import subprocess
import sys
from pathlib import Path


def speed_benchmarks():
    sources = {path.stem: path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("[!_]*.py")}
    return sorted(
        name for name, text in sources.items() if '"__main__"' in text and "benchmarks.timing" in text
    )


def main(names):
    failed = []
    for name in names or speed_benchmarks():
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"{__package__}.{name}"], check=False).returncode:
            failed.append(name)
    return f"These did not finish: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

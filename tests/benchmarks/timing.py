"""What the benchmarks share: one way to time, and one way to print."""

import time

SECONDS_TO_SPEND = 1.0


def best_time(work, *, at_least=3, clock=time.perf_counter, spend_s=SECONDS_TO_SPEND):
    """Seconds for the quickest of several calls, after one to warm up. Noise only ever adds time."""
    work()
    times = []
    deadline = time.perf_counter() + spend_s
    while len(times) < at_least or time.perf_counter() < deadline:
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def show_time(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    value = seconds / size
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def print_table(title, headings, rows):
    """As Markdown, so that it can be pasted into the manual."""
    cells = [[str(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n### {title}\n")
    for row in cells:
        print(f"| {' | '.join(map(str.ljust, row, widths))} |", flush=True)

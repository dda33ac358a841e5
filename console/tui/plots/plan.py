"""The equipment from above, with the path that it is predicted to take."""

from collections.abc import Sequence

from textual.content import Content

from console.records.forecasts import PlanView, Point
from console.tui.plots.canvas import Canvas, Dots
from console.tui.plots.chart import MIN_HEIGHT, MIN_WIDTH
from console.tui.text import BLANK, QUIET, STRONG, figure, fitted, line, plain

LEGEND_WIDTH = 17


def draw_plan(plan: PlanView, width: int, height: int) -> list[Content]:
    if height < MIN_HEIGHT or width < MIN_WIDTH:
        return []
    across, up = plan.x[1] - plan.x[0], plan.y[1] - plan.y[0]
    # A braille dot is about square, so one scale serves both directions.
    dots_per_unit = min((2 * max(width - LEGEND_WIDTH - 1, width // 3) - 1) / across, (4 * height - 1) / up)
    canvas = Canvas(int(across * dots_per_unit) // 2 + 1, int(up * dots_per_unit) // 4 + 1)

    def path(points: Sequence[Point], every: int = 1) -> Dots:
        columns = [(x - plan.x[0]) * dots_per_unit for x, _ in points]
        return canvas.path(columns, [(plan.y[1] - y) * dots_per_unit for _, y in points], every)

    def outline(x: Point, y: Point, every: int = 1) -> Dots:
        return path([(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1]), (x[0], y[0])], every)

    def put(point: Point, letter: str, tone: str = STRONG) -> None:
        rows, columns = path(
            [(min(max(point[0], plan.x[0]), plan.x[1]), min(max(point[1], plan.y[0]), plan.y[1]))]
        ).nonzero()
        if rows.size:
            canvas.write(int(columns[0]) // 2, int(rows[0]) // 4, letter, tone)

    legend = [plain("From above", STRONG)]
    canvas.draw(outline(plan.x, plan.y, 4), QUIET)
    for x, y in plan.zones.values():
        canvas.draw(outline(x, y), QUIET)
    canvas.draw(path(plan.body) | path(plan.no_action, 3), QUIET)
    if plan.with_action:
        canvas.draw(path(plan.with_action), STRONG)
        put(plan.with_action[-1], "X")
        legend.append(plain("⠒X with action"))
    if plan.no_action:
        put(plan.no_action[0], "O")
        legend.append(plain("O⠐ now, no action"))
    centres = {name: ((x[0] + x[1]) / 2, (y[0] + y[1]) / 2) for name, (x, y) in plan.zones.items()}
    for letter, (name, point) in zip(
        "abcdefghijkmnpqrstuvwyz123456789", (plan.markers | centres).items(), strict=False
    ):
        put(point, letter)
        legend.append(line(plain(letter, STRONG), f" {name}"))
    legend.append(plain(f"{figure(across)} by {figure(up, plan.unit)}", QUIET))
    rows = canvas.lines() + [plain(" " * canvas.width)] * (height - canvas.height)
    legend += [BLANK] * (height - len(legend))
    return [line(row, " ", fitted(note, LEGEND_WIDTH)) for row, note in zip(rows, legend, strict=False)]

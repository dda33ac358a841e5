"""Two proposals side by side, plotted on one scale."""

from collections.abc import Iterable, Sequence
from functools import partial

from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from console.tui.desk import Desk
from console.tui.dossier import Dossier
from console.tui.keys import bind
from console.tui.links import StationProposal
from console.tui.pages.page import Page
from console.tui.plots.chart import Chart, draw
from console.tui.plots.forecasts import consequence_chart, on_one_scale, telling_series
from console.tui.text import BLANK, STRONG, most_needed, plain
from console.tui.widgets.lines import Picture
from console.tui.wording import detail
from console.tui.wording.proposals import standing, title


class ComparePage(Page):
    BINDINGS = [bind("view", "next_plot")]
    FETCH_EVERY_S = 2.0
    view_label = "next plot"

    def __init__(self, desk: Desk, *entries: StationProposal) -> None:
        super().__init__(desk)
        self._dossiers = [Dossier(entry) for entry in entries]
        self._sides = [Picture() for _ in entries]
        self._plot = 0

    def body(self) -> Iterable[Widget]:
        yield Horizontal(*self._sides, id="sides")

    def showing(self) -> Sequence[StationProposal]:
        return [dossier.entry for dossier in self._dossiers]

    def offers(self) -> list[str]:
        return ["back", "view"]

    async def fetch(self) -> None:
        for dossier in self._dossiers:
            await dossier.fetch_facts()
            await dossier.fetch_forecast()

    def draw_body(self) -> None:
        for dossier in self._dossiers:
            if entry := self.desk.find(*dossier.entry.key):
                dossier.update(entry)
        charts = self._charts()
        for side, dossier in zip(self._sides, self._dossiers, strict=True):
            side.show(partial(_side, dossier, charts.get(dossier)), grey=dossier.entry.link.lost)

    def _charts(self) -> dict[Dossier, Chart]:
        """The same quantity for both."""
        forecasts = {dossier: dossier.forecast for dossier in self._dossiers if dossier.forecast}
        choices = [s for d, f in list(forecasts.items())[:1] for s in telling_series(f, d.entry.view)]
        if not choices:
            return {}
        chosen = choices[self._plot % len(choices)]
        charts = {
            dossier: consequence_chart(forecast, series)
            for dossier, forecast in forecasts.items()
            for series in forecast.series
            if (series.name, series.kind) == (chosen.name, chosen.kind)
        }
        return dict(zip(charts, on_one_scale(list(charts.values())), strict=True))

    def action_next_plot(self) -> None:
        self._plot += 1
        self.draw()


def _side(dossier: Dossier, chart: Chart | None, width: int, height: int) -> list[Content]:
    view, room = dossier.entry.view, height // 2
    lines = [plain(f"#{view.fact} {title(view)}", STRONG), standing(view)]
    found = list(detail.blocks(dossier, width, brief=True, with_ladder=room > 12))
    lines += most_needed(found, room - len(lines))
    lines += [BLANK] * (room - len(lines))
    return lines + (draw(chart, width, height - room) if chart else [])

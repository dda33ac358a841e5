"""The pages that list tags: the unit at a glance, and each instrument's health."""

from collections.abc import Iterable

from textual.content import Content
from textual.widget import Widget

from console.records.forecasts import Gauge
from console.records.views import InstrumentView, Overview
from console.tui.keys import bind
from console.tui.pages.instrument import InstrumentPage, flag
from console.tui.pages.searching import SearchingPage
from console.tui.plots.plan import draw_plan
from console.tui.session import ConsoleSession
from console.tui.text import QUIET, plain
from console.tui.widgets.lines import Picture
from console.tui.widgets.rows import Rows
from console.tui.wording.tags import health_row, unit_row

# Tags are listed this many at a time, so that a long list never holds up a key.
PAGE = 400
Name = str | tuple[str, str]  # a tag, or a gauge's kind and name


class TagsPage(SearchingPage):
    """Every name is fetched once for the station. After that, only the lines in view are kept fresh."""

    BINDINGS = [bind("flag", "flag")]

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self.rows = Rows[Name](lambda name: name, self.row, holds_order=False, id="tags")
        self._fresh: set[str] = set()
        self._listed: object = None

    @property
    def tags(self) -> dict[str, InstrumentView]:
        return self.session.link.tags

    @property
    def selected_tag(self) -> InstrumentView | None:
        name = self.rows.selected
        return self.tags.get(name) if isinstance(name, str) else None

    def tag_row(self, tag: InstrumentView, width: int) -> Content:
        raise NotImplementedError

    def first(self, overview: Overview) -> list[Name]:
        """What goes above the rest."""
        return []

    def row(self, name: Name, width: int) -> Content:
        tag = self.tags.get(name) if isinstance(name, str) else None
        if tag is None or name not in self._fresh:
            return plain(f"{name!s:<8} {tag.description if tag else ''}", QUIET)
        return self.tag_row(tag, width)

    def draw_body(self) -> None:
        first = self.first(self.session.overview) if self.session.overview else []
        if self._listed != (listed := (first, len(self.tags), self.wanted)):
            self._listed, wanted = listed, self.wanted.casefold()
            names = dict.fromkeys([*first, *self.tags])
            self.rows.show([name for name in names if not wanted or wanted in self._words(name)])
        self.rows.empty = "No tag matches." if self.tags else self.not_read("the tags")
        self.rows.set_grey(self.session.link.lost)

    def _words(self, name: Name) -> str:
        tag = self.tags.get(name) if isinstance(name, str) else None
        return (f"{tag.name} {tag.description}" if tag else str(name)).casefold()

    async def fetch(self) -> None:
        client, overview = self.session.link.client, self.session.overview
        await self._refresh_view()
        while overview and len(self.tags) < overview.tags:
            page = await client.instruments(offset=len(self.tags), limit=PAGE)
            self.tags.update({tag.name: tag for tag in page})
            self.draw_body()
            await self._refresh_view()
            if len(page) < PAGE:
                break

    async def _refresh_view(self) -> None:
        if names := [name for name in self.rows.in_view if name in self.tags and isinstance(name, str)]:
            self.tags.update({tag.name: tag for tag in await self.session.link.client.instruments(names)})
            self._fresh = set(names)

    def offers(self) -> list[str]:
        return ["open", "search", "flag", "back"]

    def next_step(self) -> str:
        return f"Select a tag and press {self.session.keys['open']} for its health and trend."

    async def open_selected(self) -> None:
        if tag := self.selected_tag:
            await self.open(InstrumentPage(self.session, tag.name))

    async def action_flag(self) -> None:
        if tag := self.selected_tag:
            await flag(self, tag)


class InstrumentsPage(TagsPage):
    tab = "instruments"

    def first(self, overview: Overview) -> list[Name]:
        return [tag.name for tag in overview.distrusted]

    def tag_row(self, tag: InstrumentView, width: int) -> Content:
        return health_row(tag, width)


class UnitPage(TagsPage):
    tab = "unit"

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self._plan = Picture(id="plan")
        self._plan.display = False
        self._has_plan = True  # until a forecast says otherwise

    def body(self) -> Iterable[Widget]:
        yield self._plan
        yield from super().body()

    def _gauges(self) -> dict[Name, Gauge]:
        return {(g.kind, g.name): g for g in self.session.overview.gauges} if self.session.overview else {}

    def first(self, overview: Overview) -> list[Name]:
        return list(self._gauges())

    def row(self, name: Name, width: int) -> Content:
        gauge = None if isinstance(name, str) else self._gauges().get(name)
        return unit_row(gauge, width) if gauge else super().row(name, width)

    def tag_row(self, tag: InstrumentView, width: int) -> Content:
        return unit_row(tag, width)

    def next_step(self) -> str:
        return f"Press {self.session.keys['open']} for a tag's trend.  ◆ now  ═ normal  ┃ limit  ≈ estimate"

    async def fetch(self) -> None:
        await super().fetch()
        if self._has_plan and (forecast := await self.session.link.client.forecast()):
            self._has_plan = self._plan.display = forecast.plan_view is not None
            if plan := forecast.plan_view:
                self._plan.show(lambda width, height: draw_plan(plan, width, height))

    def draw_body(self) -> None:
        super().draw_body()
        self._plan.set_grey(self.session.link.lost)

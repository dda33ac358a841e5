"""One fact, with the verdict, readings and signatures behind it."""

from collections.abc import Iterable, Iterator

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from console.records.verdicts import Finding
from console.records.views import FactDetail, FactView
from console.tui.keys import bind
from console.tui.pages.page import Page
from console.tui.pages.proposal import open_proposal
from console.tui.session import ConsoleSession
from console.tui.text import QUIET, STRONG, joined, paragraph, plain, rule
from console.tui.widgets.lines import Lines
from console.tui.wording.facts import clock, fact_lines, fact_summary
from console.tui.wording.tags import health_row
from console.tui.wording.verdicts import findings
from profiles.durations import spoken

MAX_LISTED = 200
SAME_MOMENT_S = 2.0


class FactPage(Page):
    BINDINGS = [bind("open", "proposal")]
    tab = "journal"

    def __init__(self, session: ConsoleSession, fact: FactView) -> None:
        super().__init__(session)
        self._detail, self._fetched = FactDetail(fact=fact), False
        self._words = Lines()

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(self._words)

    async def fetch(self) -> None:
        if not self._fetched:
            self._detail, self._fetched = await self.session.link.client.fact(self._detail.fact.fact), True
            self._show()

    def draw_body(self) -> None:
        if not self._fetched:
            self._show()

    def _show(self) -> None:
        unread = [] if self._fetched else [plain(self.not_read("what it rests on"), QUIET)]
        self._words.show(lambda width: [*_lines(self._detail, width), *unread])

    def selected_time(self) -> str | None:
        return self._detail.fact.wall_time

    def offers(self) -> list[str]:
        return [*["open"] * bool(self._detail.fact.proposal), "playback", "back"]

    def next_step(self) -> str:
        keys, proposal = self.session.keys, self._detail.fact.proposal
        return f"Press {keys['open']} to open proposal #{proposal}." if proposal else super().next_step()

    async def action_proposal(self) -> None:
        if proposal := self._detail.fact.proposal:
            await open_proposal(self, proposal)


def _earlier(words: str, before_s: float) -> str:
    return words.format(spoken(round(before_s))) if before_s >= SAME_MOMENT_S else ""


def _lines(detail: FactDetail, width: int) -> Iterator[Content]:
    fact = detail.fact
    when = clock(fact.wall_time, "%Y-%m-%d %H:%M:%S %Z")
    marks: list[str | Content] = [plain(f"Fact {fact.fact}", STRONG), fact.kind, when, f"by {fact.author}"]
    yield from paragraph("", joined([*marks, "synthetic" if fact.synthetic else None]), width)
    yield from paragraph("  ", fact_summary(fact), width)
    if verdict := detail.verdict:
        outcome = f"{verdict['outcome'].replace('_', ' ')} {verdict['first_failed_tier'] or ''}"
        yield rule(
            f"Verdict then: {outcome.strip()}{_earlier(', unchanged for {}', detail.verdict_before_s)}", width
        )
        for block in findings([Finding(**failed) for failed in verdict["failed"]], width, brief=False):
            yield from block.lines
    if signatures := [other for other in detail.related if other.kind == "approved"]:
        yield rule("Signatures", width)
        yield from fact_lines(signatures, width)
    if detail.readings:
        older = _earlier("Readings of {} before this fact", detail.readings_before_s)
        yield rule(older or "Readings then", width)
        yield from (health_row(tag, width) for tag in detail.readings[:MAX_LISTED])
    if detail.related:
        yield rule(f"Facts of proposal #{fact.proposal}", width)
        yield from fact_lines(detail.related[-MAX_LISTED:], width)

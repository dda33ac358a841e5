"""A move that has not been proposed, in words: the verdict that it would get, and what is predicted."""

from collections.abc import Iterator

from textual.content import Content

from console.records.codes import CURED_BY_APPROVAL
from console.records.previews import PredictionOnly, Preview
from console.tui.text import CAUTION, QUIET, STRONG, Block, line, paragraph, plain, spread
from console.tui.wording import verdicts


def blocks(preview: Preview, move: str, width: int) -> Iterator[Block]:
    """`move` names the values that were judged, which for an instant may differ from those typed."""
    verdict = preview.verdict
    if verdict.first_failed_tier == "T0":
        for finding in verdict.failed:
            yield Block(0, paragraph(plain("Cannot be proposed: ", CAUTION), finding.message, width, 3))
        return
    obstacles = [finding for finding in verdict.failed if finding.code not in CURED_BY_APPROVAL]
    unsigned = [finding for finding in verdict.failed if finding not in obstacles]
    outcome = plain("needs approval", CAUTION) if unsigned else plain("eligible", STRONG)
    if obstacles:
        first = obstacles[0]
        tag = f"{first.subject:.20} " if first.code.name.startswith("INSTRUMENT") else ""
        outcome = line(plain(f"blocked at {first.tier}", CAUTION), f", {tag}{first.code.words}")
    asked = line(plain("What if ", STRONG), move).truncate(width - outcome.cell_length - 2, ellipsis=True)
    headline, aside = line(asked, ": ", outcome), plain("nothing is filed", QUIET)
    fits = headline.cell_length + aside.cell_length < width
    yield Block(0, [spread(headline, aside, width) if fits else headline])
    yield Block(7, verdicts.tier_lines(verdict, width))
    # The headline names the first obstacle, so on a crowded screen the plot comes before its details.
    yield from (
        Block(each.priority + 1, each.lines) for each in verdicts.findings(obstacles, width, brief=True)
    )
    yield from (Block(4, each.lines) for each in verdicts.findings(unsigned, width, brief=True))
    if preview.prediction_only:
        yield _no_verdict(preview.prediction_only, width)
    elif not obstacles:
        for outlook in verdicts.most_telling(verdict.consequence)[:1]:
            yield Block(1, verdicts.outlook_lines(outlook, width, brief=True))
    yield from verdicts.notes(verdict, width, brief=True)


def _no_verdict(alone: PredictionOnly, width: int) -> Block:
    outlooks = map(verdicts.outlook_line, verdicts.most_telling(alone.consequence))
    found: str | Content = alone.failed[0].message if alone.failed else next(outlooks, "no limit applies.")
    return Block(0, paragraph("", line(plain("NO VERDICT, only a prediction: ", CAUTION), found), width, 2))

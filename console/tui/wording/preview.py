"""A move that has not been proposed, in words: the verdict that it would get, and what is predicted."""

from collections.abc import Iterator

from textual.content import Content

from console.records.codes import CURED_BY_APPROVAL
from console.records.previews import PredictionOnly, Preview
from console.tui.text import CAUTION, QUIET, STRONG, Block, line, paragraph, plain, spread
from console.tui.wording import ladder


def blocks(preview: Preview, move: str, width: int) -> Iterator[Block]:
    """`move` names the values that were judged, which for an instant may differ from those typed."""
    verdict = preview.verdict
    if verdict.first_failed_tier == "T0":
        for finding in verdict.failed:
            yield Block(0, paragraph(plain("Cannot be proposed: ", CAUTION), finding.message, width, 3))
        return
    obstacles = [finding for finding in verdict.failed if finding.code not in CURED_BY_APPROVAL]
    outcome = {
        "eligible": plain("eligible", STRONG),
        "needs_approval": plain("needs approval", CAUTION),
        "blocked": plain(f"blocked at {obstacles[0].tier}" if obstacles else "blocked", CAUTION),
    }[verdict.outcome]
    headline = line(plain("What if ", STRONG), move).truncate(width - 36, ellipsis=True)
    yield Block(0, [spread(line(headline, ": ", outcome), plain("nothing is filed", QUIET), width)])
    yield Block(7, ladder.ladder(verdict, width))
    unsigned = [finding for finding in verdict.failed if finding not in obstacles]
    yield from (Block(4, block.lines) for block in ladder.findings(unsigned, width, brief=True))
    yield from ladder.findings(obstacles, width, brief=True)
    if preview.prediction_only:
        yield _no_verdict(preview.prediction_only, width)
    elif not obstacles:
        for outlook in ladder.most_telling(verdict.consequence)[:1]:
            yield Block(1, ladder.outlook_lines(outlook, width, brief=True))
    yield from ladder.notes(verdict, width, brief=True)


def _no_verdict(alone: PredictionOnly, width: int) -> Block:
    outlooks = map(ladder.outlook_line, ladder.most_telling(alone.consequence))
    found: str | Content = alone.failed[0].message if alone.failed else next(outlooks, "no limit applies.")
    return Block(0, paragraph("", line(plain("NO VERDICT, only a prediction: ", CAUTION), found), width, 2))

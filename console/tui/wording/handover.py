"""The handover as a list. What still needs someone comes before what is past."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual.content import Content

from console.client.handover import Handover
from console.records.views import FactView, Receipt
from console.tui.text import CAUTION, QUIET, STRONG, figure, joined, line, plain
from console.tui.wording.facts import clock, said
from console.tui.wording.proposals import standing, title
from console.tui.wording.status import hazard_line, problem_words

Parts = Sequence[str | Content | None]


class Item(NamedTuple):
    section: str
    key: object
    parts: Parts
    more: tuple[tuple[str, str], ...] = ()  # labelled lines, shown while it is selected
    proposal: int | None = None
    tag: str | None = None

    def row(self) -> Content:
        """Put together only when it comes into view, since a shift may leave thousands."""
        return line("" if self.key is None else "  ", joined(self.parts))


def items(handover: Handover) -> list[Item]:
    sections = {
        "Hazards now": [
            Item("", h.name, [hazard_line(h)], (("Fallback", h.fallback),)) for h in handover.hazards
        ],
        "Still waiting": [
            Item("", view.fact, [f"#{view.fact} {title(view)}", standing(view)], proposal=view.fact)
            for view in handover.waiting
        ],
        "Instruments out": list(_out(handover)),
        "Done": list(_done(handover)),
        "Not done": [_receipt(receipt) for receipt in reversed(handover.not_done)],
        "Harm prevented (estimated)": [_prevented(receipt) for receipt in reversed(handover.harm_prevented)],
        "Opportunities missed": [_fact(fact) for fact in reversed(handover.missed)],
    }
    listed = []
    for name, found in sections.items():
        count = plain(f" {len(found):,}" if found else " none", QUIET)
        listed.append(Item(name, None, [line(plain(f"{name}:", STRONG), count)]))
        listed += [item._replace(section=name) for item in found]
    return listed


def _out(handover: Handover) -> Iterator[Item]:
    if handover.link_message:
        yield Item("", "link", [plain(f"All of them. {handover.link_message}", CAUTION)])
    for tag in handover.instruments_out:
        flagged = tag.flagged_by and f"flagged by {tag.flagged_by}"
        text: Parts = [f"{tag.name} {tag.description}", plain(problem_words(tag), CAUTION), flagged]
        yield Item(
            "", tag.name, text, (("Why", tag.message), ("Blocks", ", ".join(tag.blocks))), tag=tag.name
        )


def _done(handover: Handover) -> Iterator[Item]:
    for done in reversed(handover.done):
        view = done.proposal
        text: Parts = [f"{clock(done.wall_time, '%H:%M')} #{view.fact} {title(view)}", standing(view)]
        signed = [said(fact) for fact in view.timeline if fact.kind == "approved"]
        more = (("By", done.by or "the control system"), ("Signed", signed[-1] if signed else ""))
        yield Item("", view.fact, text, more, view.fact)
    yield from map(_fact, reversed(handover.outside_changes))


def _fact(fact: FactView) -> Item:
    text = [f"{clock(fact.wall_time, '%H:%M')} {fact.summary}"]
    return Item("", fact.fact, text, (("Fact", fact.summary),), fact.proposal)


def _receipt(receipt: Receipt) -> Item:
    repeats = f"×{receipt.repeats + 1:,}" if receipt.repeats else None
    reopened = receipt.returned_as == receipt.proposal
    how = f"{receipt.how}{' at first' if reopened else ''} ({receipt.kind})"
    back = f"back as #{receipt.returned_as}" if receipt.returned_as and not reopened else None
    text = [f"#{receipt.proposal} {receipt.considered}", how, repeats, back]
    more = (("Why not", receipt.why_not), ("Look again", receipt.look_again))
    return Item("", receipt.fact, text, more, receipt.proposal)


def _prevented(receipt: Receipt) -> Item:
    harm = receipt.prevented_harm
    by = f"{harm.limit} {figure(harm.by, harm.unit, 3)} further past its limit" if harm else None
    return _receipt(receipt)._replace(parts=[by, f"#{receipt.proposal} {receipt.considered}"])

"""The line of pages and the line of keys. A click on either presses the key."""

from collections.abc import Sequence

from textual.content import Content

from console.tui.keys import PAGE_KEYS, Keymap, key_shown
from console.tui.text import QUIET, STRONG, joined, line, plain


def _pressing(key: str, text: Content) -> Content:
    return text.stylize(f"@click=app.simulate_key('{key}')")


def key_hints(hints: Sequence[tuple[str, str]], width: int, keep: int = 0) -> Content:
    """Keys with their labels. Those that do not fit are left out, but never the last `keep`."""
    shown = [
        _pressing(key, line(plain(key_shown(key), STRONG), " ", plain(label, QUIET))) for key, label in hints
    ]
    while len(shown) > keep + 1 and sum(hint.cell_length + 2 for hint in shown) - 2 > width:
        del shown[-keep - 1]
    return joined(shown, "  ")


def tabs(keys: Keymap, current: str, width: int) -> Content:
    shown = [
        _pressing(
            keys.keys[name],
            plain(f" {keys[name]} {key.label} ", "bold reverse" if name == current else QUIET),
        )
        for name, key in PAGE_KEYS.items()
    ]
    row = line(*shown)
    return row + plain("─" * (width - row.cell_length), QUIET)

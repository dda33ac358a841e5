"""The line of pages and the line of keys. A click on either presses the key."""

from collections.abc import Sequence

from textual.content import Content

from console.tui.keys import PAGE_KEYS, Keymap, key_shown
from console.tui.text import QUIET, STRONG, joined, line, plain


def click_action(key: str) -> str:
    return f"app.press('{key}')"


def pressing(key: str, text: Content) -> Content:
    """Text that gives this key's command when it is clicked."""
    return text.stylize(f"@click={click_action(key)}")


def key_hints(hints: Sequence[tuple[str, str]], width: int, keep: int = 0) -> Content:
    """Keys with their labels. Those that do not fit are left out, but never the last `keep`."""
    shown = [
        pressing(key, line(plain(key_shown(key), STRONG), " ", plain(label, QUIET))) for key, label in hints
    ]
    while len(shown) > keep + 1 and sum(hint.cell_length + 2 for hint in shown) - 2 > width:
        del shown[-keep - 1]
    return joined(shown, "  ")


def tabs(keys: Keymap, current: str, width: int) -> Content:
    """Short of room, the gaps close first. Then the other pages' names are cut."""

    def tab(name: str, margin: str, letters: int | None) -> Content:
        label = PAGE_KEYS[name].label
        if name == current:
            return plain(f"{margin}{keys[name]} {label}{margin}", "bold reverse")
        return line(
            margin,
            plain(keys[name], "" if not margin else QUIET),
            plain(f" {label[:letters]}{margin}", QUIET),
        )

    for margin, letters in ((" ", None), ("", None), ("", 5), ("", 0)):
        shown = [pressing(keys.keys[name], tab(name, margin, letters)) for name in PAGE_KEYS]
        if (row := joined(shown, "" if margin else " ")).cell_length <= width:
            break
    return row + plain("─" * (width - row.cell_length), QUIET)

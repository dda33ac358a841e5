"""Keeps other people's text from acting on a terminal."""


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Control, direction and other invisible characters are spelled out; line breaks become spaces."""
    if text.isprintable():
        return text
    kept = {"\n": "\n" if keep_lines else " ", "\t": " ", "\xa0": " ", "\r": ""}
    return "".join(c if c.isprintable() else kept.get(c, ascii(c)[1:-1]) for c in text)

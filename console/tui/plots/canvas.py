"""A grid of braille cells, two dots wide and four high, that also takes letters."""

from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike, NDArray
from textual.content import Content, Span

from console.tui.text import plain

Dots = NDArray[np.bool_]
_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_BRAILLE = 0x2800


class Canvas:
    """A cell has one tone, so what is drawn later takes over the cells that it touches."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.cells = np.full((height, width), " ", dtype=object)
        self.tones = np.full((height, width), "", dtype=object)
        self.rows, self.columns = np.ogrid[: 4 * height, : 2 * width]

    def blank(self) -> Dots:
        return np.zeros((4 * self.height, 2 * self.width), dtype=bool)

    def draw(self, dots: Dots, tone: str) -> None:
        bits = (dots.reshape(self.height, 4, self.width, 2) * _BITS[:, None, :]).sum(axis=(1, 3))
        touched = bits > 0
        self.cells[touched] = [chr(_BRAILLE + code) for code in bits[touched].tolist()]
        self.tones[touched] = tone

    def path(self, columns: ArrayLike, rows: ArrayLike, every: int = 1) -> Dots:
        """Points joined by straight lines, with only every so many dots if it is to look dotted."""
        dots = self.blank()
        points = np.column_stack([np.asarray(rows, dtype=float), np.asarray(columns, dtype=float)])
        points = np.clip(points[np.isfinite(points).all(axis=1)], -2000, 2000)
        if len(points):
            along = np.concatenate([[0], np.abs(np.diff(points, axis=0)).max(axis=1).cumsum()])
            steps = np.append(np.arange(0, along[-1], every), along[-1])
            y, x = (np.rint(np.interp(steps, along, values)).astype(int) for values in points.T)
            inside = (y >= 0) & (y < dots.shape[0]) & (x >= 0) & (x < dots.shape[1])
            dots[y[inside], x[inside]] = True
        return dots

    def write(self, column: int, row: int, text: str, tone: str = "") -> None:
        """Moved left if it would run off the edge. Characters that are not one cell wide become dots."""
        letters = [c if Content(c).cell_length == 1 else "·" for c in plain(text).plain[: self.width]]
        column = max(min(column, self.width - len(letters)), 0)
        if 0 <= row < self.height:
            self.cells[row, column : column + len(letters)] = letters
            self.tones[row, column : column + len(letters)] = tone

    def lines(self) -> list[Content]:
        return [
            _row(cells, tones) for cells, tones in zip(self.cells.tolist(), self.tones.tolist(), strict=True)
        ]


def _row(cells: list[str], tones: list[str]) -> Content:
    spans, start = [], 0
    for tone, run in groupby(tones):
        end = start + len(list(run))
        if tone:
            spans.append(Span(start, end, tone))
        start = end
    return Content("".join(cells), spans, len(cells), strip_control_codes=False)

"""Self-contained HTML: one file that needs no network, scripts or fonts, and prints well."""

from console.engineering.pages.plots import Band, Level, Line, plot
from console.engineering.pages.rendering import render, save

__all__ = ["Band", "Level", "Line", "plot", "render", "save"]

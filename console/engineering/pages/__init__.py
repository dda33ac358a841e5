"""Self-contained HTML: one file that needs no network, scripts or fonts, and prints well."""

from console.engineering.pages.plots import Line, SvgBand, SvgLevel, plot
from console.engineering.pages.rendering import render, save

__all__ = ["Line", "SvgBand", "SvgLevel", "plot", "render", "save"]

"""Plots in braille dots. Pure functions from records to lines of text."""

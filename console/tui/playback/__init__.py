"""Playback in the console: every page at a recorded time, while the present still rings the bell."""

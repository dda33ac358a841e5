"""Readings from a file, as historians, loggers and spreadsheets save them."""

from plant_adapters.files.options import FileOptions
from plant_adapters.files.reading import read_recording
from plant_adapters.files.recording import Recording

__all__ = ["FileOptions", "Recording", "read_recording"]

"""The one process that owns a plant."""

"""The readings that a station has taken, kept on disk apart from the journal."""

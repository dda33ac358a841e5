"""Models too big to type, found by entry point."""

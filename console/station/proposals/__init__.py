"""Takes proposals in, keeps their verdicts current, and closes them when they are due."""

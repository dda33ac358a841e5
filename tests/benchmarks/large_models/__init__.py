"""Models of thousands of states, in three families. Run one study with `python -m` on its module."""

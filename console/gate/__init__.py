"""The ladder as pure functions: a file a tier, and ranking."""

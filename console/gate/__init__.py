"""The tiers as pure functions: a file for each, and ranking."""

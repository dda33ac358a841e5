"""Running and scoring drills."""

"""Forms that take one deliberate step, and keep what was typed if it fails."""

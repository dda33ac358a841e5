"""What became of a move: its read-back, its effect, and any undoing that falls due."""

"""Widgets that show lines. They know nothing of plants or stations."""

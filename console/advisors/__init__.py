"""The built-in advisor."""

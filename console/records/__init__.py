"""Proposals, verdicts, facts and the one table of codes."""

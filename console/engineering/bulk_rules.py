"""The rules' bulk evaluator, for searching a recording."""

from profiles.bulk_rules import truths

__all__ = ["truths"]

"""The keys under which facts can be looked up in the journal."""

import json


def proposal_key(author: str, proposal_id: str) -> str:
    """Each proposer has ids of its own."""
    return json.dumps(["id", author, proposal_id])


def repeat_key(first: int) -> str:
    return f"repeat of {first}"

"""Why the station turns a call down. Nothing was recorded, and nothing was written."""

from typing import ClassVar


class Refusal(Exception):
    """The message says what happened and what to do next. `status` is its HTTP status."""

    status: ClassVar[int] = 400


class Forbidden(Refusal):
    """Not for this role, or this person."""

    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """A reused id, or a step that the present state rules out."""

    status = 409


class Unusable(Refusal):
    status = 422


class TooMany(Refusal):
    """A spent budget or a rate limit."""

    status = 429

    def __init__(self, message: str, retry_after_s: float = 1.0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s  # real seconds


class Unavailable(Refusal):
    """The station cannot do it now, as when the journal's disk is full."""

    status = 503

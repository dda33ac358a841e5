"""Turns whatever went wrong with a server into one sentence that says what to do."""

import socket

from asyncua import ua

from profiles.durations import spoken
from profiles.errors import InputError

_FULL = "has no free session. Close another client, or wait for a dropped one to time out"
_BUSY = "takes no more connections. Close another client"
TRUST_US = "does not trust our certificate. Add it to the server's trusted list"
_WRONG_USER = "refused our user. Check the user and its password or certificate in [connection]"
_NOT_OFFERED = "does not offer this kind of security. Check `security` and `policy` in [connection]"
_MEANINGS = {
    "BadTooManySessions": _FULL,
    "BadMaxConnectionsReached": _FULL,
    "BadTcpServerTooBusy": _BUSY,
    "BadCertificateUntrusted": TRUST_US,
    "BadSecurityChecksFailed": TRUST_US,
    "BadCertificateInvalid": TRUST_US,
    "BadCertificateTimeInvalid": "finds our certificate out of date. Check its dates and the server's clock",
    "BadUserAccessDenied": _WRONG_USER,
    "BadIdentityTokenRejected": _WRONG_USER,
    "BadIdentityTokenInvalid": _WRONG_USER,
    "BadSecurityPolicyRejected": _NOT_OFFERED,
    "BadSecurityModeRejected": _NOT_OFFERED,
}


class LinkError(InputError):
    """The server cannot be reached or used."""

    def __init__(self, message: str, *, user_refused: bool = False, may_be_the_path: bool = False) -> None:
        super().__init__(message)
        self.user_refused = user_refused
        self.may_be_the_path = may_be_the_path  # something answered there, and turned us away


def status_name(code: int) -> str:
    """The low bits, which are flags, are left out. A code that has no name is given with its number."""
    code &= 0xFFFF0000
    name = str(ua.status_codes.get_name_and_doc(code)[0])
    return name if code in ua.status_codes.code_to_name_doc else f"{name} 0x{code:08X}"


def status_of(error: BaseException) -> str | None:
    return status_name(error.code) if isinstance(error, ua.UaStatusCodeError) else None


def silence(url: str, seconds: float) -> str:
    return f"The server at {url} gave no answer in {spoken(seconds)}. Check the controller and the network."


def explain(error: Exception, url: str, timeout_s: float) -> LinkError:
    """The library's own text is never passed on: it may quote a request, and so a password."""
    if isinstance(error, InputError):
        return error if isinstance(error, LinkError) else LinkError(str(error))
    if isinstance(error, TimeoutError):
        return LinkError(silence(url, timeout_s))
    if isinstance(error, ConnectionRefusedError):
        return LinkError(f"Nothing answers at {url}. Check that the server is running, and its address.")
    if isinstance(error, socket.gaierror):
        return LinkError(f"The host in {url} is not known. Check its spelling.")
    if status := status_of(error):
        meaning = _MEANINGS.get(status, "refused the request")
        return LinkError(
            f"The server at {url} {meaning} ({status}).",
            user_refused=meaning is _WRONG_USER,
            may_be_the_path=meaning not in (_FULL, _BUSY),
        )
    if isinstance(error, ConnectionError):
        return LinkError(
            f"The server at {url} closed the connection. Check the controller and its log.",
            may_be_the_path=True,
        )
    if isinstance(error, OSError):
        return LinkError(f"{url} cannot be reached. Check that the server is running, and the network.")
    return LinkError(
        f"The server at {url} gave an answer that cannot be used ({type(error).__name__}).",
        may_be_the_path=True,
    )

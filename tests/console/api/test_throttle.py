import asyncio
import threading
from contextlib import ExitStack

import pytest

from console.api import throttle
from console.api.throttle import CallLimits, PasswordChecks
from console.records.refusals import TooMany


async def test_wrong_passwords_add_a_bounded_wait_for_that_source_alone(monkeypatch):
    monkeypatch.setattr(throttle, "DELAYS_S", tuple(delay_s / 1000 for delay_s in throttle.DELAYS_S))
    checks, delays_s = PasswordChecks(), []
    for _ in range(12):
        await checks.attempt("guesser", "supervisor", lambda: False)
        delays_s.append(checks.delay_s("guesser", "SUPERVISOR"))
    assert delays_s == sorted(delays_s)
    assert (delays_s[0], delays_s[-1]) == (0, 0.002)
    assert checks.delay_s("the supervisor's session", "supervisor") == 0
    assert await checks.attempt("guesser", "supervisor", lambda: True)
    assert checks.delay_s("guesser", "supervisor") == 0


async def test_a_queue_of_guesses_does_not_hold_up_a_signature():
    checks, release = PasswordChecks(), threading.Event()
    guesses = [
        asyncio.create_task(checks.attempt("guesser", f"name {n}", lambda: not release.wait(60)))
        for n in range(20)
    ]
    await asyncio.sleep(0.01)
    assert await checks.attempt("session", "supervisor", lambda: True)
    assert not any(guess.done() for guess in guesses)
    release.set()
    await asyncio.gather(*guesses)


def test_a_caller_past_its_rate_is_refused_for_a_while_and_others_are_not():
    now_s = [0.0]
    limits = CallLimits(lambda: now_s[0])
    for _ in range(int(throttle.CALLS_IN_A_BURST)):
        with limits.call("loop"):
            pass
    with pytest.raises(TooMany), limits.call("loop"):
        pass
    with limits.call("operator"):
        now_s[0] += 0.01
    with limits.call("loop"):
        pass


def test_open_calls_are_counted_until_they_end():
    limits = CallLimits()
    with ExitStack() as stack:
        for _ in range(throttle.MAX_OPEN_CALLS):
            stack.enter_context(limits.call("loop"))
        with pytest.raises(TooMany, match="open"), limits.call("loop"):
            pass
    with limits.call("loop"):
        pass

"""Slows down guessing and flooding, in real time."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakValueDictionary

from console.records.refusals import TooMany
from console.station.accounts.accounts import name_key

# The wait before a password is checked, by the number of wrong ones since the last right one.
DELAYS_S = (0.0, 0.0, 0.25, 0.5, 1.0, 2.0)
MAX_REMEMBERED = 10_000
MAX_HASHES_AT_ONCE = 2  # each takes 64 MB

CALLS_PER_S = 500.0
CALLS_IN_A_BURST = 5000.0
MAX_OPEN_CALLS = 256

Proof = TypeVar("Proof")


class PasswordChecks:
    """Wrong passwords add a short wait and never a refusal, so nobody can lock a supervisor out.

    A source is a client's address for a login and a session for a signature. Each source has its own count
    and one check under way at a time, so guessing at the login does not hold up someone who is signed in.
    """

    def __init__(self) -> None:
        self._wrong: OrderedDict[tuple[str, str], int] = OrderedDict()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._hashing = asyncio.Semaphore(MAX_HASHES_AT_ONCE)

    def delay_s(self, source: str, name: str) -> float:
        return DELAYS_S[min(self._wrong.get((source, name_key(name)), 0), len(DELAYS_S) - 1)]

    async def attempt(self, source: str, name: str, check: Callable[[], Proof]) -> Proof:
        """Run `check`, which gives something false for a wrong password, off the event loop."""
        lane = source, name_key(name)
        await asyncio.sleep(self.delay_s(source, name))
        async with self._turns.setdefault(source, asyncio.Lock()), self._hashing:
            proof = await asyncio.to_thread(check)
        wrong = self._wrong.pop(lane, 0)
        if not proof:
            self._wrong[lane] = wrong + 1
            if len(self._wrong) > MAX_REMEMBERED:
                self._wrong.popitem(last=False)
        return proof


@dataclass
class _Allowance:
    calls: float
    at_s: float
    open: int = 0


class CallLimits:
    """Each account's share of the station: a rate, and a number of calls and streams open at once."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._allowances: dict[str, _Allowance] = {}

    @contextmanager
    def call(self, name: str) -> Iterator[None]:
        now_s = self._clock()
        allowance = self._allowances.setdefault(name, _Allowance(CALLS_IN_A_BURST, now_s))
        allowance.calls = min(CALLS_IN_A_BURST, allowance.calls + (now_s - allowance.at_s) * CALLS_PER_S)
        allowance.at_s = now_s
        if allowance.calls < 1:
            raise TooMany(f"More than {CALLS_PER_S:.0f} calls a second. Wait on events instead of polling.")
        if allowance.open >= MAX_OPEN_CALLS:
            raise TooMany(f"{MAX_OPEN_CALLS} calls are open for this account already. Close some.")
        allowance.calls -= 1
        allowance.open += 1
        try:
            yield
        finally:
            allowance.open -= 1

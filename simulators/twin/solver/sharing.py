"""Hands a job to helper threads that sleep in native code, so that waking one needs no interpreter.

A helper sleeps on its desk's bell. Whoever holds the desk leaves a job there, rings, and sets to work. If the
job is still there afterwards, it is taken back, so nobody waits for a helper that is slow to wake.
"""

from simulators.twin.solver.job import IS_HELD, IS_RUNG, OFFERED
from simulators.twin.solver.lanes import call_on_lock, compiled, desk_at, swap

# A helper's last block is often so nearly done that this many looks are quicker than a sleep.
_LOOKS = 1500


@compiled
def offer(address: int, job: int, seat: int) -> int:
    """Leave a job at the first free desk from this one on, and give that desk. 0 if all are held."""
    while address and swap(address + IS_HELD, 1):
        address = desk_at(address).next
    if address:
        desk = desk_at(address)
        desk.seat = seat
        swap(address + OFFERED, job)
        if not swap(address + IS_RUNG, 1):  # a lock must not be released twice
            call_on_lock(desk.release, desk.bell, 0)
    return address


@compiled
def withdraw(address: int) -> None:
    """Take the job back or wait until the helper has left it, then give up the desk."""
    desk = desk_at(address)
    if not swap(address + OFFERED, 0):
        looks = 0
        while not call_on_lock(desk.acquire, desk.done, looks >= _LOOKS):
            looks += 1
    swap(address + IS_HELD, 0)


@compiled
def await_offer(address: int) -> int:
    desk, job = desk_at(address), 0
    while not job:
        call_on_lock(desk.acquire, desk.bell, 1)
        swap(address + IS_RUNG, 0)
        job = swap(address + OFFERED, 0)
    return job


@compiled
def report_done(address: int) -> None:
    call_on_lock(desk_at(address).release, desk_at(address).done, 0)

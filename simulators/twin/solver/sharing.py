"""Hands a job to helper threads that sleep in native code, so that waking one needs no interpreter.

A helper sleeps on its slot's `wake` lock. Whoever holds the slot leaves a job there, signals, and sets to
work. If the job is still there afterwards, it is taken back, so nobody waits for a helper that is slow.
"""

from simulators.twin.solver.job import IS_HELD, IS_SIGNALLED, OFFERED
from simulators.twin.solver.lanes import call_on_lock, compiled, slot_at, swap

# A helper's last block is often so nearly done that this many looks are quicker than a sleep.
_LOOKS = 1500


@compiled
def offer(address: int, job: int, thread: int) -> int:
    """Leave a job at the first free slot from this one on, and give that slot. 0 if all are held."""
    while address and swap(address + IS_HELD, 1):
        address = slot_at(address).next
    if address:
        slot = slot_at(address)
        slot.thread = thread
        swap(address + OFFERED, job)
        if not swap(address + IS_SIGNALLED, 1):  # a lock must not be released twice
            call_on_lock(slot.release, slot.wake, 0)
    return address


@compiled
def withdraw(address: int) -> None:
    """Take the job back or wait until the helper has left it, then give up the slot."""
    slot = slot_at(address)
    if not swap(address + OFFERED, 0):
        looks = 0
        while not call_on_lock(slot.acquire, slot.done, looks >= _LOOKS):
            looks += 1
    swap(address + IS_HELD, 0)


@compiled
def await_offer(address: int) -> int:
    slot, job = slot_at(address), 0
    while not job:
        call_on_lock(slot.acquire, slot.wake, 1)
        swap(address + IS_SIGNALLED, 0)
        job = swap(address + OFFERED, 0)
    return job


@compiled
def report_done(address: int) -> None:
    call_on_lock(slot_at(address).release, slot_at(address).done, 0)

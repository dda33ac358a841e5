"""The threads that share jobs with their callers. They live in the kernel; see `solver.sharing`."""

import ctypes
import os
import threading
from functools import cache
from typing import Any

from simulators.twin.solver.job import Entry, WorkerSlot


def _from_interpreter(name: str, result: Any, *args: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *args)((name, ctypes.pythonapi))


# The interpreter's own locks exist on every system, and may be used without holding the interpreter.
_new_lock = _from_interpreter("PyThread_allocate_lock", ctypes.c_void_p)
_acquire = _from_interpreter("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_release = _from_interpreter("PyThread_release_lock", None, ctypes.c_void_p)
_allocate = _from_interpreter("PyMem_RawCalloc", ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)


def _held_lock() -> int:
    lock: int = _new_lock()
    _acquire(lock, 1)
    return lock


@cache
def first_slot(entry: int, helpers: int) -> int:
    """Starts the helpers. Slots are never freed: a helper may wake as the process ends."""
    work, first = Entry(entry), 0
    for _ in range(helpers):
        address = _allocate(1, ctypes.sizeof(WorkerSlot))
        slot = WorkerSlot.from_address(address)
        slot.acquire, slot.release = (ctypes.cast(f, ctypes.c_void_p).value for f in (_acquire, _release))
        slot.wake, slot.done, slot.next, first = _held_lock(), _held_lock(), first, address
        threading.Thread(target=work, args=(0, address), name="twin", daemon=True).start()
    return first


if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=first_slot.cache_clear)

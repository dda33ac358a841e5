"""Machine code: made by LLVM, kept in the user's cache, and loaded without importing numba."""

import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import platformdirs
from llvmlite import binding as llvm

MAX_ENTRIES = 500
_LONGEST_WAIT_S = 300.0

_lock = threading.RLock()
# Code is never unloaded: another thread may be running it.
_loaded: dict[str, Any] = {}


def cache_folder() -> Path:
    return Path(os.environ.get("PLANTGATE_CACHE") or platformdirs.user_cache_dir("plantgate")) / "kernels"


def fingerprint(sources: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


def load(identity: str, write_ir: Callable[[], str]) -> Callable[[str], int]:
    """The addresses of a module's functions, by name. `write_ir` is called only if the cache lacks it."""
    with _lock:
        key = hashlib.sha256(repr((identity, llvmlite.__version__, _processor())).encode()).hexdigest()
        if key not in _loaded:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(key, write_ir)))
            engine.finalize_object()
            _loaded[key] = engine
        address: Callable[[str], int] = _loaded[key].get_function_address
        return address


@cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the processor's name then implies them
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _machine() -> Any:
    triple, name, features = _processor()
    target = llvm.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, 2, relocation, "jitdefault", jit=True)


def _compile(ir: str) -> bytes:
    machine = _machine()
    module = llvm.parse_assembly(ir, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return bytes(machine.emit_object(module))


def _object_code(key: str, write_ir: Callable[[], str]) -> bytes:
    folder = _private_folder()
    if folder is None:
        return _compile(write_ir())
    path = folder / f"{key}.o"
    if code := _read(path):
        return code
    with _turn(path.with_suffix(".lock")):
        if not (code := _read(path)):
            code = _compile(write_ir())
            with suppress(OSError):  # a full disk costs only the next start's time
                _write(path, code)
    return code


def _private_folder() -> Path | None:
    """What the cache holds is run, so it is used only where nobody else can write."""
    folder = cache_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    shared = sys.platform != "win32" and (status.st_uid != os.getuid() or status.st_mode & 0o022)
    return None if shared else folder


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Saves processes that start together from compiling the same thing. Safety does not rest on it."""
    from filelock import FileLock  # slow to import, and needed only before compiling

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # the wait ran out, or the file system has no locks
            stack.enter_context(FileLock(path, timeout=_LONGEST_WAIT_S))
        yield
    with suppress(OSError):
        path.unlink()


def _seal(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        path.touch()  # marks it as in use
    seal, code = stored[:32], stored[32:]
    return code if seal == _seal(path, code) else None


def _write(path: Path, code: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".o", delete=False) as file:
        file.write(_seal(path, code) + code)
    Path(file.name).replace(path)
    for unused in sorted(path.parent.glob("*.o"), key=lambda entry: entry.stat().st_mtime)[:-MAX_ENTRIES]:
        unused.unlink()

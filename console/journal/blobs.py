"""Profiles and snapshots, each stored once under its digest, as its difference from the one before."""

import base64
import lzma
import re
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from console.journal import layout
from console.journal.database import Damaged, Database

LONGEST_CHAIN = 60  # of differences, which bounds the work of one read and the reach of one damaged blob
REMEMBERED = 4

_ARRAY = re.compile(r'(?:(?<="int32":")|(?<="float64":"))([A-Za-z0-9+/]+=*)')
_HEADER = struct.Struct("<32sB")  # the base's digest, and the length of the chain
_ARRAY_HEADER = struct.Struct("<iI")  # which earlier array was subtracted, or -1, and the length
_LZMA = [{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": 2**16, "lc": 4, "pb": 0}]

Words = NDArray[np.int32]


class Parts(NamedTuple):
    """JSON text with a zero byte in place of each array of numbers, and those arrays."""

    outline: bytes = b""
    arrays: Sequence[Words] = ()
    chain: int = 0

    @classmethod
    def of(cls, text: str) -> "Parts":
        arrays = []

        def take(match: re.Match[str]) -> str:
            with suppress(ValueError):
                data = base64.b64decode(match[0])
                if base64.b64encode(data).decode() == match[0]:
                    arrays.append(np.frombuffer(data, "<i4"))
                    return "\0"
            return match[0]

        return cls(_ARRAY.sub(take, text).encode(), arrays)

    def text(self) -> str:
        arrays = (base64.b64encode(array.tobytes()) for array in self.arrays)
        return b"".join(piece + next(arrays, b"") for piece in self.outline.split(b"\0")).decode()


def _packed(parts: Parts, base: Parts) -> bytes:
    earlier, differences = list(base.arrays), b""
    for array in parts.arrays:
        choices = {-1: array} | {i: array - each for i, each in enumerate(earlier) if len(each) == len(array)}
        nearest = min(choices, key=lambda i: np.log1p(np.abs(choices[i], dtype=np.float32)).sum())
        difference = choices[nearest]
        # With the sign in the lowest bit, the upper bytes of a small number are zero, and they go together.
        planes = ((difference << 1) ^ (difference >> 31)).astype("<i4").view(np.uint8).reshape(-1, 4).T
        differences += _ARRAY_HEADER.pack(nearest, len(array)) + planes.tobytes()
        earlier.append(array)
    compressor = zlib.compressobj(9, zdict=base.outline)
    outline = compressor.compress(parts.outline) + compressor.flush()
    return outline + lzma.compress(differences, lzma.FORMAT_RAW, filters=_LZMA)


def _unpacked(packed: bytes, base: Parts) -> Parts:
    decompressor = zlib.decompressobj(zdict=base.outline)
    outline = decompressor.decompress(packed)
    data = lzma.decompress(decompressor.unused_data, lzma.FORMAT_RAW, filters=_LZMA)
    at, arrays = 0, list(base.arrays)
    while at < len(data):
        nearest, length = _ARRAY_HEADER.unpack_from(data, at)
        planes = np.frombuffer(data, np.uint8, 4 * length, at + _ARRAY_HEADER.size).reshape(4, length)
        folded = planes.T.copy().view("<u4")[:, 0]
        difference = (folded >> 1).astype("<i4") ^ -(folded & 1).astype("<i4")
        arrays.append(difference if nearest < 0 else difference + arrays[nearest])
        at += _ARRAY_HEADER.size + 4 * length
    return Parts(outline, arrays[len(base.arrays) :], base.chain + 1)


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._latest: dict[str, Parts] = {}

    def has(self, digest: str) -> bool:
        return bool(self._database.value("SELECT 1 FROM blobs WHERE digest = ?", digest))

    def put(self, digest: str, text: str, *, alone: bool = False) -> None:
        """Within a transaction. `alone` makes it depend on no other blob."""
        if self.has(digest):
            return
        parts = Parts.of(text)
        name = "" if alone else self._database.value("SELECT digest FROM blobs ORDER BY rowid DESC LIMIT 1")
        base = self._intact(name) if name else None
        # Texts that begin differently are of different kinds: a profile must not depend on a snapshot.
        if base is None or base.chain >= LONGEST_CHAIN or base.outline[:8] != parts.outline[:8]:
            name, base = "", Parts()
        packed = _HEADER.pack(bytes.fromhex(name), base.chain + 1) + _packed(parts, base)
        self._database.rows("INSERT INTO blobs VALUES (?, ?)", digest, packed)

    def get(self, digest: str) -> str | None:
        """None if it is missing or was altered."""
        with suppress(Damaged, ValueError, LookupError, TypeError, zlib.error, lzma.LZMAError, struct.error):
            text = self._parts(digest).text()
            if layout.digest(text) == digest:
                return text
        return None

    def _intact(self, digest: str) -> Parts | None:
        return None if self.get(digest) is None else self._parts(digest)

    def _parts(self, digest: str, longest: int = LONGEST_CHAIN) -> Parts:
        if digest in self._latest:
            return self._latest[digest]
        stored = self._database.value("SELECT text FROM blobs WHERE digest = ?", digest)
        if isinstance(stored, str):
            parts = Parts.of(stored)
        else:
            name, chain = _HEADER.unpack_from(stored)
            if not 0 < chain <= longest:
                raise ValueError("The chain of differences does not end.")
            base = self._parts(name.hex(), chain - 1) if any(name) else Parts()
            parts = _unpacked(stored[_HEADER.size :], base)
        self._latest[digest] = parts
        if len(self._latest) > REMEMBERED:
            del self._latest[next(iter(self._latest))]
        return parts

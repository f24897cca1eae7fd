"""MATLAB's level 5 MAT-files, as far as models use them: numbers, text, cells and structs.

SciPy's reader trusts the types and sizes that a file declares, so a damaged one can crash it or take all memory.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from math import prod
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from levan.errors import InputError
from levan.files.archives import check_file_size

MAX_UNPACKED_BYTES = 128 << 20
MAX_ARRAYS = 500_000
_CUT = "it is cut off or damaged"
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_TEXTS = {1: "latin-1", 2: "latin-1", 4: "utf-16", 16: "utf-8", 17: "utf-16", 18: "utf-32"}
_COMPRESSED = 15
_CELL, _STRUCT, _CHAR, _NUMERIC = 1, 2, 4, range(6, 16)
_VARIABLE_COST = 10  # skipping a variable takes as long as reading this many arrays
_START_BYTES = 1024  # holds a variable's name, packed or not


def read_variable(path: Path, name: str) -> Any:
    """One variable. Arrays are flat in column-major order, and an array of one element is that element.

    A struct is a namespace. A value of any other class, such as a function handle, is None.
    """
    with path.open("rb") as file:
        check_file_size(os.fstat(file.fileno()).st_size)
        version = file.read(128)[124:]
        if version in (b"\0\2IM", b"\2\0MI"):
            raise InputError("it is in MATLAB's v7.3 format; save it again with -v7")
        if version not in (b"\0\1IM", b"\1\0MI"):
            raise InputError(_CUT)
        parser = _Parser("<" if version.endswith(b"IM") else ">")
        try:
            while tag := file.read(8):
                (kind, size), start = parser.tag.unpack(tag), file.tell()
                if parser.name(_contents(kind, file.read(min(size, _START_BYTES)), _START_BYTES)) == name.encode():
                    file.seek(start)
                    data = _contents(kind, file.read(min(size, MAX_UNPACKED_BYTES + 1)), MAX_UNPACKED_BYTES + 1)
                    if max(size, len(data)) > MAX_UNPACKED_BYTES:
                        raise InputError(f"`{name}` is over the limit of {MAX_UNPACKED_BYTES:,} bytes unpacked")
                    return parser.value(data)
                file.seek(start + size)
                parser.spend(_VARIABLE_COST)
        except (StopIteration, struct.error, zlib.error) as error:
            raise InputError(_CUT) from error
    raise InputError(f"it has no variable called `{name}`")


def _contents(kind: int, data: bytes, most: int) -> memoryview:
    """Up to `most` bytes of a variable, after its tag."""
    if kind != _COMPRESSED:
        return memoryview(data)
    stream = zlib.decompressobj()
    unpacked = memoryview(stream.decompress(data, most + 8))[8:]
    if most > _START_BYTES and len(unpacked) < most and not stream.eof:  # the checksum was not reached
        raise InputError(_CUT)
    return unpacked


class _Parser:
    def __init__(self, order: str) -> None:
        self.order, self.tag = order, struct.Struct(f"{order}II")
        self.arrays_left = MAX_ARRAYS

    def name(self, data: memoryview) -> bytes:
        elements = self._elements(data)
        return bytes([next(elements) for _ in range(3)][2][1])

    def value(self, data: memoryview) -> Any:
        if not data:
            return np.zeros(0)
        elements = self._elements(data)
        (_, flags), (_, shape), _ = next(elements), next(elements), next(elements)
        kind = self.tag.unpack(flags)[0] & 0x8FF  # with the bit that marks complex numbers
        if kind == _CHAR:
            encoding, text = next(elements, (1, b""))
            ending = "" if encoding in (1, 2, 16) else "-le" if self.order == "<" else "-be"
            return str(text, _TEXTS[encoding] + ending, "replace")
        if kind in _NUMERIC:
            dtype, stored = next(elements)
            numbers = np.frombuffer(stored, self.order + _NUMBERS[dtype])
            return float(numbers[0]) if len(numbers) == 1 else numbers
        if kind not in (_CELL, _STRUCT):
            return None
        count = prod(struct.unpack(f"{self.order}{min(len(shape) // 4, 32)}I", shape))
        if kind == _CELL:
            self.spend(count)
            values = [self.value(next(elements)[1]) for _ in range(count)]
        else:
            (width,), (_, names) = struct.unpack(f"{self.order}I", next(elements)[1]), next(elements)
            self.spend(max(count, 1) * max(len(names) // max(width, 1), 1))
            keys = [bytes(names[at : at + width]).split(b"\0")[0].decode() for at in range(0, len(names), width or 1)]
            values = [SimpleNamespace(**{key: self.value(next(elements)[1]) for key in keys}) for _ in range(count)]
        return values[0] if count == 1 else np.fromiter(values, object, count)

    def spend(self, count: int) -> None:
        self.arrays_left -= count
        if self.arrays_left < 0:
            raise InputError(f"it is over the limit of {MAX_ARRAYS:,} cells and fields")

    def _elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        """The type and bytes of each element. Four bytes or fewer may share a word with their tag."""
        at = 0
        while at < len(data):
            kind, size = self.tag.unpack_from(data, at)
            start, kind, size = (at + 4, kind & 0xFFFF, kind >> 16) if kind >> 16 else (at + 8, kind, size)
            if start + size > len(data):
                raise InputError(_CUT)
            yield kind, data[start : start + size]
            at = (start + size + 7) // 8 * 8

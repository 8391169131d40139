"""Values to and from farmrun's msgpack, which internal/value defines."""

from __future__ import annotations

import datetime
import enum
import functools
import itertools
import operator
import os
import struct
import sys
from collections.abc import Mapping
from typing import Any, Callable

MAX_DEPTH = 100
MAX_DIMENSIONS = 6
MAX_ELEMENTS = 1 << 26
MAX_BYTES = 256 << 20

_SPELLED, _TIME, _ARRAY = 1, 2, 3  # the types of extension
_YEAR_ONE = datetime.datetime(1, 1, 1, tzinfo=datetime.timezone.utc)
_TIME_FORM = struct.Struct(">Bqih")  # version, seconds since _YEAR_ONE, nanoseconds, minutes from UTC

_NO_FIELDS = {float, int, bool, str, list, tuple}  # the commonest, for which the other tests take long

_header = struct.Struct(">BI").pack
_float = struct.Struct(">Bd").pack
_int = struct.Struct(">Bq").pack
_uint = struct.Struct(">BQ").pack


class Unstorable(Exception):
    """A value that no store can hold. Its path grows as the exception leaves each container."""

    def __init__(self, what: str, remedy: str) -> None:
        super().__init__()
        self.what, self.remedy = what, remedy
        self.path: list[object] = []

    def __str__(self) -> str:
        place = "".join(f"[{key!r}]" for key in self.path[::-1][:8])
        return f"result{place} is {self.what}, which cannot be stored; {self.remedy}"


def fields(value: object) -> Mapping[Any, Any] | None:
    """Return the entries of a dict, a dataclass or a named tuple, and None for anything else."""
    if type(value) in _NO_FIELDS:
        return None
    if isinstance(value, (dict, Mapping)):
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(getattr(value, "_fields"), value))
    if hasattr(type(value), "__dataclass_fields__"):
        return {f.name: getattr(value, f.name) for f in sys.modules["dataclasses"].fields(value)}
    return None


def encode(out: bytearray, value: Any, depth: int = 0) -> None:
    """Append a value to out, or raise Unstorable."""
    if isinstance(value, float):
        out += _float(0xCB, value)
    elif isinstance(value, str):
        _encode_text(out, value)
    elif isinstance(value, bool):
        out.append(0xC3 if value else 0xC2)
    elif isinstance(value, int):
        _encode_int(out, value)
    elif value is None:
        out.append(0xC0)
    elif depth >= MAX_DEPTH:
        raise Unstorable(f"nested more than {MAX_DEPTH} deep", "does it hold itself?")
    elif (numpy := sys.modules.get("numpy")) and isinstance(value, (numpy.ndarray, numpy.generic)):
        _encode_numpy(out, value, depth)
    elif (entries := fields(value)) is not None:
        encode_map(out, entries, depth)
    elif isinstance(value, (list, tuple, range)):
        _encode_list(out, value, depth)
    else:
        _encode_other(out, value, depth)


def encode_map(out: bytearray, entries: Mapping[Any, Any], depth: int = 0) -> None:
    out += _header(0xDF, len(entries))
    for key, item in entries.items():
        try:
            out += _encoded_key(key if isinstance(key, str) else _key_text(key, entries))
            encode(out, item, depth + 1)
        except Unstorable as error:
            error.path.append(key)
            raise


@functools.lru_cache(maxsize=1024)  # one result has the keys of the last
def _encoded_key(key: str) -> bytes:
    out = bytearray()
    _encode_text(out, key)
    return bytes(out)


def _key_text(key: object, entries: Mapping[Any, Any]) -> str:
    if not hasattr(key, "__index__") and not isinstance(key, float) or str(key) in entries:
        raise Unstorable(f"under a key of type {_type_name(key)}", "give each entry a str of its own as its key")
    return str(key)


def _encode_list(out: bytearray, items: Any, depth: int) -> None:
    out += _header(0xDD, len(items))
    for index, item in enumerate(items):
        try:
            encode(out, item, depth + 1)
        except Unstorable as error:
            error.path.append(index)
            raise


def _encode_text(out: bytearray, text: str) -> None:
    try:
        data = text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        data = text.encode("utf-8", "backslashreplace")
    if len(data) < 32:
        out.append(0xA0 | len(data))
    else:
        out += _header(0xDB, _fitting(len(data)))
    out += data


def _fitting(size: int) -> int:
    if size > MAX_BYTES:
        raise Unstorable(f"{size:,} bytes, over {MAX_BYTES >> 20} MiB", "write it to a file in farmrun.task().out")
    return size


def _encode_int(out: bytearray, n: int) -> None:
    if -1 << 63 <= n < 1 << 63:
        out += _int(0xD3, n)
    elif 0 < n < 1 << 64:
        out += _uint(0xCF, n)
    elif n.bit_length() > 14000:  # Python prints 4,300 digits
        raise Unstorable(f"an int of {n.bit_length():,} bits", "return hex() of it")
    else:  # no column of numbers would keep its digits
        _encode_text(out, format(n, "d"))


def _encode_numpy(out: bytearray, value: Any, depth: int) -> None:
    dtype = value.dtype
    if hasattr(value, "filled"):
        raise Unstorable("a masked array", "return value.filled(numpy.nan), or the data and the mask apart")
    if value.ndim == 0 and (_is_numeric(dtype) or dtype.kind == "S" or dtype.kind == "U"):
        encode(out, value.item(), depth + 1)
    else:
        header, stored = _array_form(dtype, value.shape)
        out += header
        out += value.astype(stored, copy=False).tobytes()


def _is_numeric(dtype: Any) -> bool:
    return dtype.kind in "fiub" and dtype.itemsize <= 8


@functools.lru_cache(maxsize=256)  # one result's arrays are mostly like those of the last
def _array_form(dtype: Any, shape: tuple[int, ...]) -> tuple[bytes, Any]:
    """Return what comes before an array's elements, and the type in which they are written."""
    if not _is_numeric(dtype):
        remedy = "return .real and .imag apart" if dtype.kind == "c" else "convert it, with .astype(float) or .tolist()"
        raise Unstorable(f"a NumPy {'array' if shape else 'scalar'} of type {dtype.name}", remedy)
    counts = list(itertools.accumulate(shape, operator.mul))
    if max(counts) > MAX_ELEMENTS or max(shape) >= 1 << 31:
        raise Unstorable(f"an array of shape {shape}, over {MAX_ELEMENTS:,} elements",
                         "write it to a file in farmrun.task().out")
    if len(shape) > MAX_DIMENSIONS:
        raise Unstorable(f"an array of shape {shape}", f"reshape it to at most {MAX_DIMENSIONS} dimensions")
    size = 3 + 4 * len(shape) + _fitting(counts[-1] * dtype.itemsize)
    header = struct.pack(f">BI4B{len(shape)}I", 0xC9, size, _ARRAY, ord(dtype.kind), dtype.itemsize, len(shape), *shape)
    return header, dtype.newbyteorder("<")


def _encode_other(out: bytearray, value: Any, depth: int) -> None:
    if isinstance(value, (bytes, bytearray, memoryview)):
        data = bytes(value)
        out += _header(0xC6, _fitting(len(data)))
        out += data
    elif isinstance(value, datetime.datetime) and value != value:  # pandas.NaT
        out.append(0xC0)
    elif isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        since = datetime.datetime.__sub__(value, _YEAR_ONE)  # that of pandas does not reach so far
        out += bytes((0xC7, _TIME_FORM.size, _TIME))
        out += _TIME_FORM.pack(1, since.days * 86400 + since.seconds, since.microseconds * 1000, -1)
    elif isinstance(value, (datetime.date, datetime.time)):  # with no zone, it is no one moment
        _encode_text(out, value.isoformat())
    elif isinstance(value, os.PathLike):
        _encode_text(out, os.fsdecode(value))
    elif isinstance(value, enum.Enum):
        encode(out, value.value, depth + 1)
    else:
        remedy = "return .real and .imag apart" if isinstance(value, complex) else (
            "convert it to a number, str, list, dict or NumPy array")
        raise Unstorable(f"of type {_type_name(value)}", remedy)


def _type_name(value: object) -> str:
    kind = type(value)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


_Reader = Callable[[bytes, int, int], "tuple[Any, int]"]


def decode(data: bytes, at: int = 0) -> tuple[Any, int]:
    """Return the value that starts at an offset, and the offset after it."""
    first = data[at]
    if first < 0x80:
        return first, at + 1
    number, field, read = _FORMATS[first]
    at += 1
    if field:
        (number,) = field.unpack_from(data, at)
        at += field.size
    return read(data, at, number) if read else (number, at)


def _read_text(data: bytes, at: int, size: int) -> tuple[str, int]:
    return data[at:at + size].decode("utf-8", "surrogateescape"), at + size


def _read_bytes(data: bytes, at: int, size: int) -> tuple[bytes, int]:
    return data[at:at + size], at + size


def _read_list(data: bytes, at: int, length: int) -> tuple[list[Any], int]:
    items = []
    for _ in range(length):
        item, at = decode(data, at)
        items.append(item)
    return items, at


def _read_map(data: bytes, at: int, length: int) -> tuple[dict[str, Any], int]:
    items, at = _read_list(data, at, 2 * length)
    return dict(zip(items[::2], items[1::2])), at


def _read_extension(data: bytes, at: int, size: int) -> tuple[Any, int]:
    kind, start, end = data[at], at + 1, at + 1 + size
    if kind == _SPELLED:
        return decode(data, start)[0], end
    if kind == _TIME:
        _, seconds, nanoseconds, _ = _TIME_FORM.unpack_from(data, start)
        return _YEAR_ONE + datetime.timedelta(seconds=seconds, microseconds=nanoseconds // 1000), end
    import numpy
    letter, itemsize, dimensions = data[start:start + 3]
    shape = struct.unpack_from(f">{dimensions}I", data, start + 3)
    elements = bytearray(memoryview(data)[start + 3 + 4 * dimensions:end])
    return numpy.frombuffer(elements, f"<{chr(letter)}{itemsize}").reshape(shape), end


def _formats() -> dict[int, tuple[Any, struct.Struct | None, _Reader | None]]:
    """For each first byte: the number that it holds, or the field that does, and what reads on with it."""
    formats: dict[int, tuple[Any, struct.Struct | None, _Reader | None]] = {
        0xC0: (None, None, None), 0xC2: (False, None, None), 0xC3: (True, None, None)}
    short: list[tuple[int, int, _Reader]] = [(0x80, 16, _read_map), (0x90, 16, _read_list), (0xA0, 32, _read_text)]
    long: list[tuple[int, str, _Reader | None]] = [
        (0xC4, "BHI", _read_bytes), (0xC7, "BHI", _read_extension), (0xCB, "dBHIQbhiq", None),
        (0xD9, "BHI", _read_text), (0xDC, "HI", _read_list), (0xDE, "HI", _read_map)]
    for first, count, reader in short:
        formats.update({first + n: (n, None, reader) for n in range(count)})
    for first, letters, read in long:
        formats.update({first + i: (0, struct.Struct(">" + letter), read) for i, letter in enumerate(letters)})
    formats.update({byte: (byte - 256, None, None) for byte in range(0xE0, 0x100)})
    return formats


_FORMATS = _formats()

"""The container of model and checkpoint files: a JSON header and raw arrays, with a checksum and no pickle."""

import hashlib
import json
import math
import struct
from typing import IO, Any

import numpy as np

from daskrr.errors import InputError

MAGIC = b"\x89DASKRR\n"
FORMAT = 2
_PREFIX = struct.Struct("<8sIQ")
_DTYPES = ("<f4", "<f8", "<i2", "<i4", "<i8", "|u1")
_ALIGNMENT = 16


class ModelFileError(InputError):
    """A file is not a whole, unaltered file of a format that this version reads."""


def write_archive(file: IO[bytes], content: Any) -> None:
    """Write JSON data in which any value may be a NumPy array."""
    arrays: list[np.ndarray] = []
    size = 0

    def place(array: np.ndarray) -> dict[str, Any]:
        nonlocal size
        if not isinstance(array, np.ndarray) or array.dtype.str not in _DTYPES:
            raise TypeError(f"{array!r} cannot be saved.")
        arrays.append(np.ascontiguousarray(array))
        offset, size = size, size + array.nbytes + -array.nbytes % _ALIGNMENT
        return {"$array": [array.dtype.str, array.shape, offset]}

    header = json.dumps(content, default=place, separators=(",", ":"), allow_nan=False).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % _ALIGNMENT)
    digest = hashlib.sha256()
    pieces = [piece for array in arrays for piece in (array.reshape(-1).data, bytes(-array.nbytes % _ALIGNMENT))]
    for piece in _PREFIX.pack(MAGIC, FORMAT, len(header)), header, *pieces:
        digest.update(piece)
        file.write(piece)
    file.write(digest.digest())


def format_of(data: Any) -> int:
    return _PREFIX.unpack_from(data)[1]


def read_archive(data: Any) -> Any:
    """The content that was written. Its arrays are read-only views of `data`."""
    data = memoryview(data).toreadonly()
    if len(data) < _PREFIX.size + 32 or data[: len(MAGIC)] != MAGIC:
        cut_short = MAGIC.startswith(bytes(data[: len(MAGIC)]))
        raise ModelFileError("it is cut short" if cut_short else "it is not a daskrr file")
    _, version, header_size = _PREFIX.unpack_from(data)
    if version > FORMAT:
        raise ModelFileError(f"it has format {version}, and this daskrr reads up to {FORMAT}. Upgrade daskrr")
    view = data[:-32]
    if hashlib.sha256(view).digest() != data[-32:]:
        raise ModelFileError("its checksum is wrong, so it was cut short or altered")
    body = view[_PREFIX.size + header_size :]

    def fetch(entry: dict[str, Any]) -> Any:
        if "$array" not in entry:
            return entry
        dtype, shape, offset = entry["$array"]
        if dtype not in _DTYPES or min(offset, *shape) < 0 or offset % _ALIGNMENT:
            raise ValueError("bad array entry")
        return np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape)

    try:
        return json.loads(bytes(view[_PREFIX.size : _PREFIX.size + header_size]), object_hook=fetch)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"its header is damaged ({error})") from None


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ModelFileError(f"it holds invalid {what}")


def array_in(entry: dict[str, Any], name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """The named array, checked against a shape in which None is any length."""
    array = entry.get(name)
    require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape), name)
    assert isinstance(array, np.ndarray)
    require(all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)), name)
    return array

"""Labels, parameters and fitted attributes to and from an archive's content, each keeping its type."""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from daskrr.errors import InputTypeError

#: NumPy's kinds whose bytes are the whole value, with no pointer in them.
_PLAIN_KINDS = "biufUSMm"


def pack_value(value: Any) -> Any:
    """JSON's own values stay as they are. Any other becomes `{tag: content}`."""
    if isinstance(value, np.generic):
        return {"scalar": _pack_array(np.asarray(value))}
    if isinstance(value, np.ndarray):
        return {"array": _pack_array(value)}
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, list):
        return [pack_value(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": pack_value(list(value))}
    if isinstance(value, Mapping):
        return {"dict": [[pack_value(key), pack_value(item)] for key, item in value.items()]}
    for kind in datetime.datetime, datetime.date, datetime.time:  # A datetime is a date too, so it goes first.
        if isinstance(value, kind):
            return {kind.__name__: value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    raise InputTypeError(f"A model file cannot hold the {type(value).__name__} {value!r}. Use text, numbers or dates.")


def unpack_value(content: Any) -> Any:
    if isinstance(content, list):
        return [unpack_value(item) for item in content]
    if not isinstance(content, dict):
        return content
    ((tag, inner),) = content.items()
    return _READERS[tag](inner)


def _pack_array(array: np.ndarray) -> list[Any]:
    if array.dtype.kind in _PLAIN_KINDS:
        return [array.dtype.str, array.shape, np.frombuffer(array.tobytes(), np.uint8)]
    return ["|O", array.shape, pack_value(array.ravel().tolist())]


def _unpack_array(content: list[Any]) -> np.ndarray:
    spelling, shape, cells = content
    if spelling == "|O":
        return np.fromiter(map(unpack_value, cells), object).reshape(shape)
    if np.dtype(spelling).kind not in _PLAIN_KINDS:
        raise ValueError(f"an array of {spelling}")
    return np.frombuffer(cells, spelling).reshape(shape).copy()


_READERS: dict[str, Callable[[Any], Any]] = {
    "scalar": lambda content: _unpack_array(content)[()],
    "array": _unpack_array,
    "float": float,
    "tuple": lambda items: tuple(map(unpack_value, items)),
    "dict": lambda pairs: dict(map(unpack_value, pairs)),
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "decimal": Decimal,
    "bytes": bytes.fromhex,
}

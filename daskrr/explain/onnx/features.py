"""A schema as ONNX: from the user's columns to the float32 features, as `Schema.encode` has it."""

import math
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from daskrr.errors import InputError
from daskrr.explain.onnx.graph import DOUBLE, FLOAT, TEXT, Graph, Value, integers
from daskrr.kernels.applying.scale import BEND, CENTRE, FACTOR, FILL, HIGH, LOW, SPREAD
from daskrr.table.cells import Cells
from daskrr.table.format import GAP_WORDS, Format
from daskrr.table.reading import read_quantity
from daskrr.table.schema import DAY, YEAR_DAYS, Column, Schema
from daskrr.table.spelling import spell
from daskrr.table.text import TextCode

_PADDINGS, _PADDED_LEVELS = (
    ("{}", " {}", " {} ", "  {}", "{}\t", "{}\r", "{}\xa0", *("{}" + " " * count for count in range(1, 9))),
    10_000,
)
_PARTS: dict[str, Callable[[Graph, Value], Value]] = {
    "value": lambda graph, own: own,
    "missing": lambda graph, own: graph("IsNaN", own).cast(DOUBLE),
    "hour": lambda graph, own: _remainder(own, DAY) / 3600,
    "weekday": lambda graph, own: _remainder(graph("Floor", own / DAY) + 3, 7),
    "day of year": lambda graph, own: _remainder(graph("Floor", own / DAY), YEAR_DAYS),
}


def add_features(graph: Graph, schema: Schema) -> Value:
    """Rows by features, with no padding."""
    keys = [_numeric_keys(column) for column in schema.columns]
    if schema.is_positional and all(own is not None for own in keys):
        matrix = graph.input("X", DOUBLE, len(keys))
        if all(column.is_plain and not column.parts for column in schema.columns):
            return _scaled(graph, matrix, schema.constants)
        inputs = [graph("Gather", matrix, integers(j), axis=1) for j in range(len(keys))]
    else:
        if "" in schema.names:
            raise InputError(f"Column {schema.names.index('')} has no name, which an ONNX input needs.")
        inputs = [
            graph.input(name, TEXT if own is None else DOUBLE, 1) for name, own in zip(schema.names, keys, strict=True)
        ]
    blocks = [block for own in zip(schema.columns, inputs, keys, strict=True) for block in _blocks(graph, *own)]
    # The blocks go column by column, while every column's first feature comes before all others.
    order = np.argsort(np.argsort(schema.sources, kind="stable"))
    return _scaled(graph, graph("Gather", graph("Concat", *blocks, axis=1), order, axis=1), schema.constants)


def _quantities(column: Column, form: Format) -> np.ndarray:
    """Of each known value."""
    levels = column.code.levels if column.code else ()
    return read_quantity(Cells(pd.Series(levels, dtype="string"), column.name, range(len(levels))), form)


def _numeric_keys(column: Column) -> np.ndarray | None:
    """If a column enters as numbers, that of each known value. Codes do if they are dates, or plain numerals."""
    if not column.code:
        return np.empty(0) if column.format.quantity else None
    is_date, levels = column.format.quantity == "date", column.code.levels
    keys = _quantities(column, column.format if is_date else Format(coded=True))
    if is_date and len(set(keys[keys == keys])) == sum(own is not None for own in levels):
        return keys
    return keys if any(levels) and tuple(map(spell, keys.tolist())) == levels else None


def _blocks(graph: Graph, column: Column, given: Value, keys: np.ndarray | None) -> list[Value]:
    """A column's features, in order."""
    if not column.code:
        own = given if keys is not None else graph("Expand", np.nan, graph("Shape", given))
        return [own, *(_PARTS[part](graph, own) for part in column.parts)]
    unseen = len(column.code.levels)
    if keys is None:
        spellings, meant = _spellings(column.code)
        places = graph("LabelEncoder", given, keys_strings=spellings, values_int64s=meant, default_int64=unseen)
        own = graph("Gather", np.append(_quantities(column, column.format), np.nan), places) if column.parts else given
    else:
        places = graph("LabelEncoder", given, keys_tensor=keys, values_int64s=np.arange(unseen), default_int64=unseen)
        own = given
    table = graph("Gather", column.code.table, graph("Squeeze", places, integers(1)))
    return [table, *(_PARTS[part](graph, own) for part in column.parts)]


def _spellings(code: TextCode) -> tuple[list[bytes], np.ndarray]:
    """Each known value, and its place. Training tidied them, and ONNX can't, so it gets the usual untidy forms too."""
    known = [own or "" for own in code.levels]
    forms = _PADDINGS if len(known) <= _PADDED_LEVELS else _PADDINGS[:1]
    others = (form for own in known for form in (unicodedata.normalize("NFD", own), own.replace(" ", "\xa0")))
    spellings = list(dict.fromkeys([*(form.format(own) for form in forms for own in known), *others, *GAP_WORDS]))
    places = code.find([own or None for own in spellings])
    return [own.encode() for own in spellings], np.where(places < 0, len(known), places)


def _remainder(values: Value, period: float) -> Value:
    return values - values.graph("Floor", values / period) * period


def _scaled(graph: Graph, numbers: Value, constants: np.ndarray) -> Value:
    """As `kernels.applying.scale`, whose logarithm is straight between powers of two."""
    values = (graph("Where", graph("IsNaN", numbers), constants[FILL], numbers) - constants[CENTRE]) / constants[SPREAD]
    if np.isfinite(bend := constants[BEND]).any():
        size = graph("Abs", values)
        raised = size / bend + 1
        doublings = graph("Floor", graph("Log", raised) / math.log(2))
        squashed = (doublings + raised / graph("Pow", 2, doublings) - 1) * bend * graph("Sign", values)
        values = graph("Where", graph("Greater", size, bend), squashed, values)
    return graph("Min", graph("Max", values * constants[FACTOR], constants[LOW]), constants[HIGH]).cast(FLOAT)

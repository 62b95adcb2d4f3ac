"""A split in the user's own column names and units."""

import math
from dataclasses import dataclass

import numpy as np

from daskrr.kernels.applying.scale import CENTRE, FACTOR, FILL, SPREAD
from daskrr.model.tree import Frame
from daskrr.table.scaling import apply_scaling, unscaled
from daskrr.table.schema import Column, Schema

_DAY = 86_400
_LISTED_VALUES = 8

#: For each text column that a path has split on, which rows of its table can still arrive.
Reach = dict[int, np.ndarray]


@dataclass(frozen=True, eq=False)
class Side:
    """What holds of the rows that a split sends one way."""

    condition: str
    reach: Reach


def printable(text: str) -> str:
    """The text with each line break or control character written as its escape."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def number(value: float, spread: float, digits: int = 6) -> str:
    """With more digits where the value is far larger than the `spread` of those that it must be told from."""
    ratio = abs(value) / spread if spread else 0
    extra = math.ceil(math.log10(ratio)) - 2 if 100 < ratio < math.inf else 0
    return f"{value + 0.0:.{min(digits + extra, 17)}g}"


def sides(schema: Schema, frame: Frame, axis: int, threshold: float, reach: Reach, terms: int) -> tuple[Side, Side]:
    """The left side, then the right. A mixture shows its `terms` leading terms."""
    if axis >= schema.width:
        mixture = _mixture(schema, frame, axis - schema.width, terms)
        return Side(f"{mixture} <= {threshold:.4g}", reach), Side(f"{mixture} > {threshold:.4g}", reach)
    feature = _Feature(schema, axis)
    if feature.column.code and not feature.part:
        return _text_sides(feature, feature.column.code.table[:, feature.place], threshold, reach)
    if feature.part == "missing":
        return Side(f"{feature.name} is not missing", reach), Side(f"{feature.name} is missing", reach)
    bound = feature.show(unscaled(schema.constants, axis, threshold))
    conditions = [f"{feature.label} <= {bound}", f"{feature.label} > {bound}"]
    if "missing" in feature.column.parts:
        conditions[int(feature.scaled(feature.constants[FILL:][:1])[0] > threshold)] += " or missing"
    return Side(conditions[0], reach), Side(conditions[1], reach)


class _Feature:
    def __init__(self, schema: Schema, index: int) -> None:
        self.source, self.constants = int(schema.sources[index]), schema.constants[:, index]
        self.column: Column = schema.columns[self.source]
        #: 0 for its column's main feature.
        self.place = int((schema.sources[:index] == self.source).sum())
        before_parts = 1 + self.column.extra - len(self.column.parts)
        self.part = self.column.parts[self.place - before_parts] if self.place >= before_parts else None
        is_quantity = self.part == "value" or not (self.place or self.column.code)
        self.name, self.is_date = printable(self.column.name), is_quantity and self.column.format.quantity == "date"

    @property
    def label(self) -> str:
        code = None if self.part else self.column.code
        if code and self.place < code.flags:
            return f"[{self.name} is {_level(code.levels[self.place])}]"
        if code:
            return f"code{self.place or ''}({self.name})"
        if self.part == "missing":
            return f"[{self.name} is missing]"
        return f"{self.part}({self.name})" if self.part not in (None, "value") else self.name

    def show(self, value: float) -> str:
        if not self.is_date:
            return number(value, self.constants[SPREAD])
        unit = "s" if self.constants[SPREAD] > 100 else "us"
        moment = np.datetime64(round(value), "s") if unit == "s" else np.datetime64(round(value * 1e6), "us")
        return str(moment).removesuffix(".000000").removesuffix("T00:00:00").replace("T", " ")

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return apply_scaling(values[:, None], self.constants[:, None].copy())[0][:, 0]


def _level(level: str | None) -> str:
    return "missing" if level is None else repr(level)


def _text_sides(feature: _Feature, codes: np.ndarray, threshold: float, reach: Reach) -> tuple[Side, Side]:
    """The side that takes unknown values, the last of `codes`, is worded by what it does not take."""
    levels = feature.column.code.levels if feature.column.code else ()
    left, arriving = feature.scaled(codes) <= threshold, reach.get(feature.source, True)

    def side(own: np.ndarray, other: np.ndarray) -> Side:
        listed = np.flatnonzero(other if own[-1] else own)
        words = [_level(levels[place]) for place in listed[:_LISTED_VALUES]]
        words += [f"and {len(listed) - len(words):,} more"] * (len(listed) > len(words))
        verb = "not in" if own[-1] else "in"
        return Side(f"{feature.name} {verb} {{{', '.join(words)}}}", reach | {feature.source: own})

    return side(left & arriving, ~left & arriving), side(~left & arriving, left & arriving)


def _mixture(schema: Schema, frame: Frame, axis: int, terms: int) -> str:
    """Each term counts from its feature's centre, so one that is left out is 0 for a typical row."""
    loadings = frame.loadings[:, axis].astype(np.float64)
    order = np.argsort(-np.abs(loadings), kind="stable")[: np.count_nonzero(loadings)]
    words: list[str] = []
    for j in order[:terms]:
        feature = _Feature(schema, int(frame.columns[j]))
        slope, centre = loadings[j] * feature.constants[FACTOR] / feature.constants[SPREAD], feature.constants[CENTRE]
        if feature.is_date:
            slope, term = slope * _DAY, f"days({feature.label} - {feature.show(centre)})"
        else:
            shift = f"{'-' if centre > 0 else '+'} {number(abs(centre), feature.constants[SPREAD], 4)}"
            term = f"({feature.label} {shift})" if centre else feature.label
        sign = ("- " if slope < 0 else "+ ") if words else "-" * bool(slope < 0)
        words.append(f"{sign}{abs(slope):.3g} * {term}")
    return " ".join(words + [f"+ {len(order) - terms} more"] * (len(order) > terms))

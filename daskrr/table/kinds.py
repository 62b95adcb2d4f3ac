"""Decide what a column is, from counts of what its cells look like.

Counts add up exactly, so the decision does not depend on how the table was cut into parts.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from daskrr.table.cells import Cells
from daskrr.table.dates import DATE_START, MONTH, has_year_last, resembles_date
from daskrr.table.format import BOOLEAN, CLOCK, SECONDS, Cell, Format, Notation
from daskrr.table.numbers import NUMBER_START, Numbers, is_doubtful, parse_numbers, resembles_number
from daskrr.table.reading import changed_zone, not_a_date, not_a_number
from daskrr.table.spelling import as_text, loosened, mask

#: With at most this many different values, little is lost if quantities are read as categories.
_FEW_VALUES = 32
#: A CSV file has no types to say that text is meant, so there fewer different numbers make a column of numbers.
_FEW_IN_CSV = 9
#: More different words than this among numbers are no slips: the column holds codes.
_FEW_WORDS = 3
#: Sets of spellings are kept up to these sizes, past which no decision changes.
_KEPT = {"numbers": 1000, "dates": _FEW_VALUES, "words": _FEW_WORDS, "units": _FEW_WORDS}


@dataclass
class Tally:
    """For each trait, how many of a column's cells have it, and the first that does."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, Cell] = field(default_factory=dict)
    spellings: dict[str, set[str]] = field(default_factory=lambda: {name: set() for name in _KEPT})
    #: An ordered category's values, for each different list that a part had.
    orders: set[tuple[str | None, ...]] = field(default_factory=set)

    def add(self, other: "Tally", rows_before: int = 0) -> None:
        self.counts.update(other.counts)
        self.orders |= other.orders
        for trait, cell in other.first.items():
            self.first.setdefault(trait, replace(cell, row=cell.row + rows_before))
        for name, own in self.spellings.items():
            if len(own) <= _KEPT[name]:
                own |= other.spellings[name]

    @property
    def day_first(self) -> bool | None:
        """For dates like 01/02/2024: the order, if there is just one in which they all exist."""
        day, month = ("not day first" not in self.first), ("not month first" not in self.first)
        return None if day == month else day

    @property
    def has_many_numbers(self) -> bool:
        return len(self.spellings["numbers"]) > _FEW_VALUES

    @property
    def order(self) -> tuple[str | None, ...] | None:
        """The one order that all parts agree with."""
        longest = max(self.orders, key=len, default=())
        agreed = all(own == tuple(filter(set(own).__contains__, longest)) for own in self.orders)
        return longest if longest and agreed else None


def resembles_quantity(spellings: list[str]) -> np.ndarray:
    """Which could be a number, a boolean or a date, in any notation."""
    text = as_text(spellings)
    numbers = parse_numbers(text, Notation())
    return resembles_number(text) | resembles_date(text) | ~np.isnan(numbers.values)


def count_cells(cells: Cells) -> Tally:
    tally = Tally(orders={order} if (order := cells.order) else set())
    tally.counts["category"] = int(cells.is_category)
    if dates := cells.plain_dates:
        filled = ~np.isnat(dates.times)
        tally.counts.update(dict.fromkeys(["filled", "date-like"], int(filled.sum())))
        if cell := cells.first(filled):
            zone = "zoned" if dates.zoned[0] else "not zoned"
            tally.first |= {zone: cell, "not number": cell}
            tally.counts[zone] = tally.counts["filled"]
        if cells.strings is not None:
            tally.spellings["dates"] = _some(cells.strings, filled, _KEPT["dates"])
    elif cells.stored_numbers and cells.column.dtype != object:
        filled, unit = int((~np.isnan(cells.stored_numbers.values)).sum()), cells.stored_numbers.units[0]
        tally.counts.update(dict.fromkeys(["filled", "number", "number-like", f"unit {unit}"], filled))
        tally.spellings["units"] = {unit} if filled else set()
        values, kind = cells.stored_numbers.values, cells.column.dtype.kind
        if kind in "iu":  # As floats, they would lose digits.
            tally.counts[f"long {kind}"] = int((np.abs(values) >= 2**53).any())
        if kind not in "bi":
            tally.counts.update({"float": 1, "fraction": int((np.floor(values) < values).sum())})
    else:
        _Count(cells, tally).run()
    return tally


def _some(text: Any, flags: np.ndarray, most: int) -> set[str]:
    """The different spellings that are flagged, or if there are more than `most`, one more than that."""
    at = np.flatnonzero(flags)
    found = text.take(at[: 4 * most]).unique()
    return set((found if len(found) > most else text.take(at).unique())[: most + 1].to_pylist())


class _Count:
    """Tallies text: by its distinct spellings, or row by row if all are plain numbers."""

    def __init__(self, cells: Cells, tally: Tally) -> None:
        self.cells, self.tally, self.by_row = cells, tally, cells.plain_numbers is not None
        self.text: Any = cells.strings if self.by_row else cells.filled
        self.repeats = None if self.by_row else np.bincount(cells.codes, minlength=len(cells.text))

    def note(self, trait: str, flags: np.ndarray) -> None:
        if cell := (self.cells.first if self.by_row else self.cells.first_spelled)(flags):
            self.tally.counts[trait] += int(flags.sum() if self.repeats is None else self.repeats[flags].sum())
            self.tally.first[trait] = cell

    def keep(self, name: str, flags: np.ndarray) -> None:
        self.tally.spellings[name] = _some(self.text, flags, _KEPT[name])

    def run(self) -> None:
        cells = self.cells
        if cells.plain_numbers is not None:
            numbers = Numbers(cells.plain_numbers)
            filled = ~np.isnan(numbers.values)
            self.note("gap word", ~filled & mask(self.text.is_valid()))
            self.note("gap word", mask(self.text.is_null()) & cells.column.notna().to_numpy())
        else:
            filled = mask(self.text.is_valid())
            self.note("gap word", ~filled & cells.were_text)
            self.note("text", mask(cells.text.is_valid()))
            start = f"^(?:{NUMBER_START}|{DATE_START})"
            if not (cells.notation.date_format or pc.match_substring_regex(self.text, start).true_count):
                for trait in "filled", "not number", "unread":  # They are all words.
                    self.note(trait, filled)
                return self.keep("words", filled)
            numbers = cells.numbers
        self.note("filled", filled)
        is_number = ~np.isnan(numbers.values)
        others = filled & ~is_number
        self.note("not number", others)
        date_like = self.dates(others) if others.any() else others
        self.note("not date", is_number)
        self.numbers(numbers, others & ~date_like)

    def numbers(self, numbers: Numbers, others: np.ndarray) -> None:
        text, is_number, plain = self.text, ~np.isnan(numbers.values), numbers.having("")
        whole = is_number & (np.floor(numbers.values) == numbers.values)
        if whole.any():
            whole &= ~mask(pc.match_substring(text, self.cells.notation.decimal))
            if (long := np.abs(numbers.values) >= 2**53).any():  # 1e+20 and inf are no codes.
                whole &= ~long | mask(pc.match_substring_regex(text, r"\d{16}$"))
            padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
            self.note("code", whole & plain & (mask(padded) | long))
            self.note("digits", whole & plain & (self.by_row or self.cells.were_text))
        self.note("number", is_number)
        self.note("fraction", is_number & ~whole)
        self.note("unit ", plain)
        tagged = dressed = np.zeros_like(whole)
        if numbers.places is not None:
            tagged = whole & ~plain & mask(pc.match_substring_regex(text, r"^\d+[A-Za-z]+$"))  # 12A, 4th
            doubtful = is_number & is_doubtful(text, self.cells.notation)
            self.note("tagged", tagged)
            self.note("doubtful", doubtful)
            self.note("grouped", is_number & ~doubtful & mask(pc.match_substring_regex(text, r"\d,\d")))
            for place in np.unique(numbers.places[is_number & ~plain])[: _FEW_WORDS + 1]:
                self.note(f"unit {numbers.units[place]}", numbers.having(numbers.units[place]))
        if others.any():
            dressed = others & resembles_number(text)
            self.note("dressed", dressed)
        self.tally.spellings["units"] = {trait[5:] for trait in self.tally.counts if trait.startswith("unit ")}
        self.note("number-like", is_number | dressed)
        self.keep("numbers", is_number | dressed)
        self.keep("words", tagged | (others & ~dressed))

    def dates(self, others: np.ndarray) -> np.ndarray:
        """Returns which spellings look like dates."""
        cells, text = self.cells, self.text
        alike, months = others & resembles_date(text), mask(pc.match_substring_regex(text, MONTH))
        unread = others
        if alike.any() or months.any() or cells.notation.date_format:
            dates = cells.dates(None)
            unread, zoned = others & np.isnat(dates.times), dates.zoned
            alike |= others & ~unread & ~months
            if not cells.notation.date_format and (unordered := alike & has_year_last(text)).any():
                days, months_first = cells.dates(True), cells.dates(False)
                self.note("unordered", unordered & unread)
                self.note("not day first", unordered & np.isnat(days.times))
                self.note("not month first", unordered & np.isnat(months_first.times))
                unread &= np.isnat(days.times)
            self.note("zoned", others & ~unread & zoned)
            self.note("not zoned", others & ~unread & ~zoned)
            self.note("month", months)
        self.note("date-like", alike)
        self.note("unread", unread)
        self.keep("dates", alike)
        return alike


def decide(name: str, tally: Tally, marked: bool = False, notation: Notation | None = None) -> Format:
    """How to read a column, which the user may have `marked` as categories. Raises if that is in doubt."""
    counts, notation = tally.counts, notation or Notation()
    marked |= counts["category"] > 0
    if not counts["filled"]:
        return Format(None, coded=counts["text"] > 0)
    if 2 * counts["date-like"] > counts["filled"] or counts["month"] == counts["filled"]:
        return _dates(name, tally, marked, notation)
    varied = len(tally.spellings["numbers"]) > _FEW_IN_CSV and len(tally.spellings["words"]) <= _FEW_WORDS
    if varied or 2 * counts["number-like"] >= counts["filled"]:
        return _numbers(name, tally, marked, notation)
    plain = counts["unit "] + counts["date-like"]
    return Format(None, coded=True, words=not plain)


def _numbers(name: str, tally: Tally, marked: bool, notation: Notation) -> Format:
    counts, first, numbers = tally.counts, tally.first, tally.spellings["numbers"]
    # Beside other numbers, true and false are 1 and 0; beside durations, 2:00:00 is one.
    units = tally.spellings["units"] - {
        own for own, other in ((BOOLEAN, ""), (CLOCK, SECONDS)) if counts[f"unit {other}"]
    }
    unit = max(sorted(units), key=lambda own: counts[f"unit {own}"], default="") if len(units) <= _FEW_WORDS else ""
    grouped, few = counts["grouped"] > 0, not tally.has_many_numbers
    strays = [first.get("not number"), None if grouped else first.get("doubtful")]
    strays += [first[f"unit {other}"] for other in sorted(units - {unit})]
    if not any(strays):
        whole, in_text = not counts["fraction"], notation.typed and counts["digits"] and not counts["gap word"]
        codes = whole and (counts["code"] or in_text or (few and counts["tagged"]))
        return Format("number", bool(marked or codes or (notation.typed and _has_twins(numbers))), unit, grouped)

    misspelled = counts["dressed"] or counts["doubtful"] or len(units) > 1
    if notation.typed or any(own[-1:].isalpha() for own in units):
        spoiled = not few and (counts["fraction"] or misspelled or not notation.typed)
    else:
        spoiled = len(numbers) > _FEW_IN_CSV or (misspelled and not tally.spellings["words"] and len(units) <= 1)
    if spoiled and not marked and max(len(tally.spellings["words"]), len(units)) <= _FEW_WORDS:
        cell = first.get("dressed") or next(filter(None, strays))
        raise not_a_number(name, cell, unit, notation, training=True)
    if 2 * counts[f"unit {unit}"] < counts["filled" if few else "number-like"]:
        return Format(None, coded=True)
    return Format("number", True, unit, grouped)


def _has_twins(numbers: set[str]) -> bool:
    """Whether two spellings such as 1.1 and 1.10 are one number. Among few values they are different codes."""
    lower = list({own.lower().removeprefix("-") for own in numbers})
    return len(numbers) <= _KEPT["numbers"] and len(loosened(as_text(lower)).unique()) < len(lower)


def _dates(name: str, tally: Tally, marked: bool, notation: Notation) -> Format:
    first, lenient = tally.first, marked or (notation.typed and len(tally.spellings["dates"]) <= _FEW_VALUES)
    against = [first[trait] for trait in ("not day first", "not month first") if trait in first]
    day_first = tally.day_first if against else _order_of(notation.date_format)
    stray = first.get("unread") or first.get("not date")
    if len(against) == 2:
        stray = stray or max(against, key=lambda cell: cell.row)
    elif "unordered" in first and not against:
        if not marked:
            raise not_a_date(name, first["unordered"], None, training=True)
        return Format(None, coded=True)
    if stray and not lenient:
        raise not_a_date(name, stray, "not month first" in first if against else None, training=True)
    if "zoned" in first and "not zoned" in first:
        if marked:
            return Format(None, coded=True)
        zoned = tally.counts["zoned"] >= tally.counts["not zoned"]
        raise changed_zone(name, first["not zoned" if zoned else "zoned"], zoned)
    return Format("date", bool(marked or stray), day_first=day_first, zoned="zoned" in first)


def _order_of(date_format: str | None) -> bool | None:
    """Whether a pattern that ends with the year has the day first."""
    return {"%d": True, "%m": False}.get(date_format[:2]) if date_format and "%m" in date_format else None

"""The options that settle how a file is read."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from daskrr.errors import InputError
from daskrr.table.format import Notation
from daskrr.table.schema import Schema


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Each field is the command's option of that name; None leaves it to the first lines."""

    header: bool | None = None
    sep: str | None = None
    quote: str | None = None
    skip: int | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    na: tuple[str, ...] = ()
    default_na: bool = True
    categorical: tuple[str, ...] = ()
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)
    #: As in `Notation`. It is no option of the command.
    doubts_points: bool = False

    def __post_init__(self) -> None:
        if self.sep in ("\\t", "tab"):
            object.__setattr__(self, "sep", "\t")
        if self.sep is not None and not _is_mark(self.sep):
            raise InputError(f"--sep takes one ASCII character, or 'tab', not {self.sep!r}.")
        if self.quote and (not _is_mark(self.quote) or self.quote == self.sep):
            raise InputError(f"--quote takes one ASCII character other than --sep, or '' for none, not {self.quote!r}.")
        if self.skip is not None and self.skip < 0:
            raise InputError(f"--skip takes a number of lines, not {self.skip}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.thousands not in (None, ".", ",", " ", "'") or self.thousands == (self.decimal or "."):
            raise InputError("--thousands takes a comma, a point, a space or an apostrophe, and not that of --decimal.")
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(f"--date-format takes a pattern such as '%d/%m/%Y', not {self.date_format!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from None

    def notation(self, typed: bool) -> Notation:
        marks = self.decimal or ".", self.thousands
        return Notation(*marks, self.date_format, self.na, self.default_na, typed, self.doubts_points)

    def after_training(self, schema: Schema) -> "ReadOptions":
        """With what a model remembers of its own training file."""
        doubts = schema.grouped_by_points and not (self.decimal or self.thousands)
        return replace(self, na=self.na + schema.na, doubts_points=doubts)


def _is_mark(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in "\r\n\0"

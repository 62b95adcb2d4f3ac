"""How a CSV file is laid out, from its first lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from daskrr.errors import InputError
from daskrr.files.options import ReadOptions
from daskrr.table.format import GAP_WORDS, excerpt
from daskrr.table.kinds import resembles_quantity

_MOST_TITLE_ROWS = 10


@dataclass(frozen=True)
class Dialect:
    sep: str
    quote: str
    #: Empty where a quote is escaped by doubling it.
    escape: str = ""
    #: Whether any run of spaces and tabs is one separator.
    aligned: bool = False
    #: The lines above the first row of data, and the rows that a spreadsheet would count there.
    top_lines: int = 0
    top_rows: int = 0
    #: A name for each column, empty where it has none; or no names, if there is no header.
    header: tuple[str, ...] = ()
    width: int = 1

    def squeeze(self, text: str) -> str:
        if not self.aligned:
            return text
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)
        return (
            re.sub(r'("[^"\n]*")|[ \t]+', lambda run: run[1] or " ", text)
            if '"' in text
            else re.sub("[ \t]+", " ", text)
        )

    def split(self, text: str, strict: bool = False) -> Any:
        """A `csv.reader` of `text`."""
        marks: Any = {"quotechar": self.quote} if self.quote else {"quoting": csv.QUOTE_NONE}
        lines = io.StringIO(self.squeeze(text))
        return csv.reader(lines, delimiter=self.sep, escapechar=self.escape or None, strict=strict, **marks)

    def rows(self, text: str) -> list[tuple[list[str], int, int]]:
        """Each row that is not blank, with the lines and rows up to its end."""
        reader = self.split(text)
        rows = (([cell.strip() for cell in row], reader.line_num, number) for number, row in enumerate(reader, 1))
        return [row for row in rows if any(row[0])]


def find_dialect(text: str, options: ReadOptions, file: str) -> Dialect:
    """`text` is the first lines after those that --skip names."""
    if "\0" in text:
        raise InputError(f"{file} has NUL characters. Remove them, or pass --encoding if it is utf-16.")
    try:
        dialect = _separated(text, options)
        rows = dialect.rows(text)
    except csv.Error as error:
        raise InputError(f"Can't read the first rows of {file}: {error}. Check --sep and --quote.") from error
    if not rows:
        raise InputError(f"{file} is empty{' after the lines of --skip' if options.skip else ''}.")
    width, skip = _usual_width([row for row, *_ in rows])[1], options.skip or 0
    for _ in range(min(_MOST_TITLE_ROWS, len(rows) - 1) * (options.header is not False)):
        if not (len(row := rows[0][0]) == 1 < width or (width > 2 and row[0] and not any(row[1:]))):
            break
        del rows[0]  # A title.
    (first, lines, number), body = rows[0], [row for row, *_ in rows[1:]]
    shown = f"Row {skip + number} of {file}, {excerpt(dialect.sep.join(first))},"
    hint = f"If it is a title, pass --skip {skip + lines}, or as many lines as are above the table."
    if options.header is not False and body:
        if len(first) < width and not any(any(row[len(first) :]) for row in body):
            first += [""] * (width - len(first))  # Only the rows end with a separator.
        elif len(first) > width and not any(first[width:]):
            del first[width:]  # Only the header does.
        elif len(first) == width - 1 > 1 and re.search(r'\n"', text) and len({row[0] for row in body}) == len(body):
            first.insert(0, "")  # R gives its row names no cell in the header.
    even = [row for row in body if len(row) == len(first)]
    if 2 * len(even) < len(body) - 1:
        raise InputError(
            f"{shown} doesn't have as many cells as most rows below it. {hint} "
            f"If {dialect.sep!r} isn't what separates the columns, pass --sep."
        )
    if options.header is False:
        return replace(dialect, top_lines=skip + number - 1, top_rows=skip + number - 1, width=len(first))
    if options.header is None and not _is_header(first, even):
        raise InputError(f"{shown} may be data. Pass --no-header if it is, or --header if it names the columns. {hint}")
    return replace(dialect, top_lines=skip + lines, top_rows=skip + number, header=tuple(first), width=len(first))


def _separated(text: str, options: ReadOptions) -> Dialect:
    """The separator that gives most rows the same number of cells. Commas lose a tie, as they may be decimal marks."""
    quote = '"' if options.quote is None else options.quote
    # A backslash may only end a quoted path, so it is an escape just where a quote follows it within a cell.
    escape = "\\" * bool(quote and re.search(rf"\\{re.escape(quote)}[^,;\t|\n{re.escape(quote)}]", text))
    dialects = [Dialect(sep, quote, escape) for sep in options.sep or ",;\t|"]
    shapes = {own: _usual_width([row for row, *_ in own.rows(text)]) for own in dialects}
    best = max(dialects, key=lambda own: (shapes[own][0], own.sep in ";\t" and shapes[own][1] > 1, shapes[own][1]))
    if options.sep in (None, " ") and (shapes[best][1] == 1 or best.sep in " \t"):
        aligned = Dialect(" ", quote, escape, aligned=True)
        rows = [row for row, *_ in aligned.rows(text)]
        (count, width), cells = _usual_width(rows), [cell for row in rows for cell in row]
        padded = 2 * len(re.findall(r'(?m)^.*(?:\S  +\S|" +["\d])', text)) > len(rows)
        numbers = sum(bool(re.fullmatch(r"[-+.\deE]+", cell)) for cell in cells) > 0.6 * len(cells)
        if count >= max(shapes[best][0], 1) and (padded or (numbers and shapes[best][1] == 1)):
            return aligned if width > shapes[best][1] or best.sep == " " else best
    return best


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number. (0, 1) if it is a single column."""
    titles = min(_MOST_TITLE_ROWS, next((at for at, row in enumerate(rows) if len(row) > 1), len(rows)))
    for width, count in Counter(map(len, reversed(rows[titles:]))).most_common(1):
        return (count, width) if width > 1 else (0, 1)
    return 0, 1


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    """It is if a word stands above numbers, or else if nothing in it looks like the cells below."""
    is_value, columns = resembles_quantity(first), list(zip(*body, strict=True)) or [()] * len(first)
    if sum(not name and any(own) for name, own in zip(first[1:], columns[1:], strict=True)) >= sum(map(bool, first)):
        return False
    for name, value, own in zip(first, is_value, columns, strict=True):
        below = [cell for cell in own if cell not in ("", *GAP_WORDS)]
        if name not in ("", *GAP_WORDS) and not value and 2 * resembles_quantity(below).sum() > len(below):
            return True
    recurring = sum(bool(name) and name in own for name, own in zip(first, columns, strict=True))
    return not is_value.any() and set(first).isdisjoint(GAP_WORDS) and 2 * recurring < len(first)

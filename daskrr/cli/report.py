"""Results go to stdout, as text or JSON, and notes to stderr."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from daskrr.model.base import Model
    from daskrr.table.schema import Column

TOP = 10


def note(text: str) -> None:
    click.echo(text, err=True)


def show(result: Mapping[str, Any], as_json: bool = False) -> None:
    """In text, a mapping is an indented list under its key, and a list of mappings is a table."""
    if as_json:
        click.echo(json.dumps(_plain(result), indent=2))
        return
    width = max(map(len, result)) + 1
    for key, value in result.items():
        title = key.replace("_", " ").capitalize() + ":"
        if isinstance(value, Mapping) and value:
            click.echo(f"{title}\n{table(list(value.items()), '  ')}")
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            click.echo(f"{title}\n{table([list(value[0]), *(list(row.values()) for row in value)], '  ')}")
        elif value not in ({}, []):
            click.echo(f"{title:<{width}} {_spelled(value)}")


def table(rows: Sequence[Sequence[Any]], indent: str = "") -> str:
    cells = [[_spelled(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def ranked_importances(model: "Model", top: int | None = None) -> list[tuple[str, float, float]]:
    """Each column's name, importance and spread over members, the largest first."""
    means, spreads = (part.tolist() for part in model.importances)
    return sorted(zip(model.schema.names, means, spreads, strict=True), key=lambda row: -row[1])[:top]


def top_importances(model: "Model") -> dict[str, float]:
    return {name: mean for name, mean, _ in ranked_importances(model, TOP)}


def understood(model: "Model") -> dict[str, Any]:
    """The model's classes, and how it reads each column."""
    classes = {} if model.target.classes is None else {"classes": model.target.classes.tolist()}
    return classes | {"columns": {column.name: _reading(column) for column in model.schema.columns}}


def _reading(column: "Column") -> str:
    unit, words = column.format.unit, {"missing": "has gaps", "value": f"also a {column.format.quantity}"}
    kind = f"text, {len(column.code.levels):,} known values" if column.code else column.kind
    kind += f" ({unit})" if unit and column.format.quantity else ""
    return ", ".join([kind, *(words.get(part, part) for part in column.parts)])


def _spelled(value: Any) -> str:
    from daskrr.explain.wording import printable

    if isinstance(value, list):
        return ", ".join(map(_spelled, value))
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e3 else f"{value:.6g}"
    return printable(str(value))  # A name must not send codes to the terminal.


def _plain(value: Any) -> Any:
    """Strict JSON, in which NaN is null."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)

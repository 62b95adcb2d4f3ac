"""The content of an older model file, in the form of today's."""

from typing import Any

#: A text column of at most this many values had a flag for each.
_FLAG_LEVELS = 4


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    schema = content["schema"] | {"columns": [_column(entry) for entry in content["schema"]["columns"]]}
    return content | {"schema": schema}


def _column(entry: dict[str, Any]) -> dict[str, Any]:
    """It kept no unit or zone, and matched text only by its very spelling."""
    column = {"name": entry["name"], "parts": entry["parts"]}
    if entry["kind"] != "text":
        return column | {"format": {"quantity": entry["kind"], "unit": None}}
    levels, table = entry["levels"], entry["table"]
    flags = min(len(levels), table.shape[1]) if len(levels) <= _FLAG_LEVELS else 0
    code = {"levels": levels, "table": table, "flags": flags, "unseen_share": float(not any(levels)), "exact": True}
    return column | {"format": {"quantity": None, "coded": True}, "code": code}

"""A model, and what its estimator adds to it, as one file. Reading it needs neither scikit-learn, pandas nor Dask."""

import errno
import os
from dataclasses import asdict, dataclass, fields
from typing import IO, Any, get_args

import numpy as np

from daskrr.kernels.applying.scale import CONSTANTS
from daskrr.model.base import Model
from daskrr.model.boosted import BoostedModel
from daskrr.model.density import DensityModel
from daskrr.model.forest import ForestModel
from daskrr.model.member import Member
from daskrr.model.quantile import QuantileModel
from daskrr.storage.archive import MAGIC, ModelFileError, array_in, format_of, read_archive, require, write_archive
from daskrr.storage.atomic import StorageOptions, atomic_write
from daskrr.storage.migration import from_format_1
from daskrr.storage.values import pack_value, unpack_value
from daskrr.table.format import Format, Quantity
from daskrr.table.schema import PARTS, Column, Schema
from daskrr.table.target import Target, Task
from daskrr.table.text import TextCode
from daskrr.version import __version__

#: The kinds of model, by their names in a file.
KINDS: dict[str, Any] = {kind.kind: kind for kind in (ForestModel, BoostedModel, DensityModel, QuantileModel)}
#: What Python raises on content of the wrong form.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
_CODE_FIELDS = ("levels", "table", "flags", "unseen_share", "exact")


@dataclass(frozen=True, eq=False)
class Saved:
    model: Model
    #: The name of the estimator's class.
    estimator: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    #: The daskrr that wrote the file.
    version: str = __version__


def write_model(path: str | os.PathLike[str], saved: Saved, storage_options: StorageOptions = None) -> None:
    model, target = saved.model, saved.model.target
    content = {
        "daskrr": saved.version,
        "estimator": saved.estimator,
        "parameters": {name: pack_value(value) for name, value in saved.parameters.items()},
        "attributes": {name: pack_value(value) for name, value in saved.attributes.items()},
        "schema": _pack_schema(model.schema),
        "target": {"task": target.task, "width": target.width, "classes": pack_value(target.classes)},
        "kind": model.kind,
        "fields": {field.name: getattr(model, field.name) for field in fields(model)[len(fields(Model)) :]},
        "members": [member.block for member in model.members],
    }
    with atomic_write(path, storage_options) as file:
        write_archive(file, content)


def read_model(path: str | os.PathLike[str], storage_options: StorageOptions = None) -> Saved:
    """Raises `ModelFileError` unless the file is whole, and all that a kernel or the schema would index is there."""
    with _open(os.fspath(path), storage_options) as file:
        data = _read_whole(file)
    try:
        return _unpack(read_archive(data), format_of(data))
    except ModelFileError as error:
        raise unloadable(path, str(error)) from None
    except _MALFORMED as error:
        raise unloadable(path, f"its header is damaged ({error!r})") from None


def _read_whole(file: IO[bytes]) -> Any:
    """Into one buffer, which the members will view. Any other file, such as a table given in error, is not read on."""
    start = file.read(len(MAGIC))
    if start != MAGIC or not file.seekable():
        return start + file.read() if start == MAGIC else start
    data = np.empty(file.seek(0, os.SEEK_END), np.uint8)
    file.seek(0)
    return data[: file.readinto(data)]  # type: ignore[attr-defined]


def unloadable(path: str | os.PathLike[str], reason: str) -> ModelFileError:
    return ModelFileError(f"{_shown(os.fspath(path))} cannot be loaded as a model: {reason}.")


def _shown(path: str) -> str:
    """Of a URL only the file's name, since the rest may hold a password or a signature."""
    return path.partition("?")[0].rpartition("/")[2].rpartition("@")[2] if "://" in path else path


def _open(path: str, storage_options: StorageOptions) -> IO[bytes]:
    if "://" not in path:
        return open(os.path.expanduser(path), "rb")
    import fsspec

    try:
        files, name = fsspec.core.url_to_fs(path, **(storage_options or {}))
        return files.open(name, "rb")
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), _shown(path)) from None
    except ImportError as error:
        raise OSError(f"Can't read {path.partition('://')[0]}:// paths: {error}") from error


def _pack_schema(schema: Schema) -> dict[str, Any]:
    columns = [
        {"name": column.name, "format": asdict(column.format), "parts": column.parts}
        | ({"code": {name: getattr(column.code, name) for name in _CODE_FIELDS}} if column.code else {})
        for column in schema.columns
    ]
    reading = {"na": schema.na, "grouped_by_points": schema.grouped_by_points}
    return {"columns": columns, "named": schema.named, "constants": schema.constants} | reading


def _unpack(content: Any, version: int) -> Saved:
    if not isinstance(content, dict) or "estimator" not in content:
        raise ModelFileError("it is a daskrr file of another kind, such as a part of a checkpoint")
    if version == 1:
        content = from_format_1(content)
    require(type(content["estimator"]) is str and type(content["daskrr"]) is str, "names")
    parameters, attributes = (
        {name: unpack_value(value) for name, value in content[part].items()} for part in ("parameters", "attributes")
    )
    return Saved(_unpack_model(content), content["estimator"], parameters, attributes, content["daskrr"])


def _unpack_model(content: dict[str, Any]) -> Model:
    schema, target = _unpack_schema(content["schema"]), _unpack_target(content["target"])
    if content["kind"] not in KINDS:
        raise ModelFileError(f"this daskrr has no model of the kind {content['kind']!r}. Upgrade daskrr")
    model = KINDS[content["kind"]](schema, target, tuple(map(Member, content["members"])), **content["fields"])
    require(model.members and all(member.is_sound(len(schema.sources)) for member in model.members), "members")
    require(model.is_sound(), f"members for a {model.kind} model")
    return model


def _unpack_schema(entry: dict[str, Any]) -> Schema:
    columns = tuple(map(_unpack_column, entry["columns"]))
    require(columns, "columns")
    n_features = sum(1 + column.extra for column in columns)
    constants = array_in(entry, "constants", np.float64, CONSTANTS, n_features)
    na, points = tuple(map(str, entry.get("na", ()))), bool(entry.get("grouped_by_points"))
    return Schema(columns, bool(entry["named"]), constants, na=na, grouped_by_points=points)


def _unpack_column(entry: dict[str, Any]) -> Column:
    name, form, parts = entry["name"], Format(**entry["format"]), tuple(entry["parts"])
    require(type(name) is str and form.quantity in (*get_args(Quantity), None), "columns")
    require(set(parts) <= set(PARTS), "columns")
    require(isinstance(form.unit, str | None) and (form.quantity or not parts), "columns")
    if "code" not in entry:
        return Column(name, form, parts)
    code = TextCode(**entry["code"] | {"levels": tuple(entry["code"]["levels"]), "fold_tables": None})
    require(all(level is None or type(level) is str for level in code.levels), "levels")
    table = array_in(entry["code"], "table", np.float64, len(code.levels) + 1, None)
    require(table.shape[1] and 0 <= code.flags <= len(code.levels) and 0 <= code.unseen_share <= 1, "table")
    return Column(name, form, parts, code)


def _unpack_target(entry: dict[str, Any]) -> Target:
    task, width, classes = entry["task"], entry["width"], unpack_value(entry["classes"])
    require(task in get_args(Task) and type(width) is int and width > 0, "target")
    if task == "classification":
        require(isinstance(classes, np.ndarray) and classes.shape == (width,), "classes")
    else:
        require(classes is None, "classes")
    return Target(task, width, classes)

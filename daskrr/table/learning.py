"""Learn a schema: kinds from the tallies of all rows, and text features and scaling from the sample."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from daskrr.errors import InputError
from daskrr.table.format import BOOLEAN, Format
from daskrr.table.hashing import hash_rows
from daskrr.table.intake import RowNumbers, SparseRows, Table, is_frame, is_numeric
from daskrr.table.names import find_names
from daskrr.table.scaling import Scaling, learn_scaling
from daskrr.table.schema import DAY, PARTS, Column, Schema, as_numbers, cells_of, folds_of, refuse_inf
from daskrr.table.text import TextCode

if TYPE_CHECKING:
    from daskrr.table.counting import Counts
    from daskrr.table.kinds import Tally

#: For each position, the tally of a column that is marked, or whose type is not one of NumPy's numbers.
Tallies = dict[int, "Tally"]

#: A cycle says something new only once it has come round again.
_PERIODS = {"hour": DAY, "weekday": 7 * DAY, "day of year": 365 * DAY}


@dataclass(frozen=True)
class Sample:
    """Some rows of the table."""

    table: Table
    #: Their numbers in the user's table, and their positions among the rows of positive weight.
    rows: np.ndarray
    positions: np.ndarray
    #: Their targets in a few columns.
    target: np.ndarray
    #: 0 for a row that is set aside.
    weight: np.ndarray
    #: The rows that make a uniform sample. The others are there for their rare class.
    uniform: np.ndarray


class WholeTable(Protocol):
    """The rows that a sample was drawn from."""

    @property
    def n_rows(self) -> int: ...

    @property
    def gaps(self) -> np.ndarray:
        """How many each column has."""

    def counts(self, names: dict[int, str]) -> "dict[int, Counts]":
        """Of the values of the columns at these positions."""

    def sums(self, schema: Schema) -> dict[int, np.ndarray]:
        """Of weights and of the sample's form of the target, as `table.counting.sum_targets` has them."""


def count_gaps(table: Table, tallies: Tallies) -> np.ndarray:
    gaps = np.zeros(table.shape[1], np.int64)
    if isinstance(table, SparseRows):
        return gaps + np.bincount(table.matrix.indices[np.isnan(table.matrix.data)], minlength=len(gaps))
    for j, tally in tallies.items():
        gaps[j] = len(table) - tally.counts["filled"]
    kinds = table.dtypes.tolist() if is_frame(table) else [table.dtype] * len(gaps)
    floats = [j for j, kind in enumerate(kinds) if j not in tallies and kind.kind == "f"]
    if floats and (found := np.isnan(as_numbers(table if len(floats) == len(gaps) else table.iloc[:, floats]))).any():
        gaps[floats] = found.sum(0)
    return gaps


def names_of(table: Table) -> list[str]:
    return (
        [str(label) for label in table.columns.tolist()]
        if is_frame(table)
        else [f"x{j}" for j in range(table.shape[1])]
    )


def tally_columns(table: Table, rows: RowNumbers) -> Tallies:
    if is_numeric(table):
        return {}
    from daskrr.table.kinds import count_cells

    kinds = enumerate(zip(names_of(table), table.dtypes, strict=True))
    others = [(j, name) for j, (name, kind) in kinds if not (isinstance(kind, np.dtype) and kind.kind in "biuf")]
    return {j: count_cells(cells_of(table, j, name, rows)) for j, name in others}


def learn_schema(sample: Sample, tallies: Tallies, categorical: Any, scaling: Scaling, whole: WholeTable) -> Schema:
    table, names = sample.table, names_of(sample.table)
    marked, kinds = (
        marked_columns(categorical, names),
        table.dtypes.tolist() if is_frame(table) else [table.dtype] * len(names),
    )
    formats = [Format(unit=BOOLEAN * (kind == np.bool_)) for kind in kinds]
    for j in sorted(marked | tallies.keys()):
        from daskrr.table.kinds import decide

        formats[j] = decide(names[j], tallies[j], j in marked) if j in tallies else replace(formats[j], coded=True)

    named = is_frame(table) and all(isinstance(label, str) for label in table.columns.tolist())
    if is_numeric(table) and not any(form.coded for form in formats):
        numbers, columns = as_numbers(table), [Column(*own) for own in zip(names, formats, strict=True)]
        for j in np.flatnonzero(whole.gaps).tolist():
            columns[j] = _with_parts(columns[j], numbers[:, j], whole.gaps[j] / whole.n_rows)
        draft = Schema(tuple(columns), named, np.empty(0))
        numbers = draft.numbers(table, sample.rows, sample.positions)
    else:
        draft, numbers = _learn_columns(sample, names, formats, tallies, marked, whole)
        draft = replace(draft, named=named)
    refuse_inf(numbers, names, sample.rows)
    return replace(draft, constants=learn_scaling(numbers, scaling))


def _learn_columns(
    sample: Sample, names: list[str], formats: list[Format], tallies: Tallies, marked: set[int], whole: WholeTable
) -> tuple[Schema, np.ndarray]:
    """A schema with no scaling yet, and the sample's features under it."""
    from daskrr.table.categories import FLAG_LEVELS, Values, choose_levels, learn_code
    from daskrr.table.effects import Outcomes
    from daskrr.table.reading import read_quantity

    orders = {j: tally.order for j, tally in tallies.items()}
    quantities, values = [], {}
    for j, form in enumerate(formats):
        cells = cells_of(sample.table, j, names[j], sample.rows)
        quantities.append(read_quantity(cells, form))
        if form.coded:
            values[j] = Values.of(cells, orders.get(j))
    original, numbers = None, [own for j, own in enumerate(quantities) if j not in values]
    if any(len(own.spellings) > FLAG_LEVELS for own in values.values()):
        original = _originals(numbers, values, sample.target)
    has_copies, n = original is not None, len(sample.rows)
    original = np.ones(n, bool) if original is None else original

    counted, levels = original & sample.uniform, {}
    for j, own in values.items():
        counts = np.bincount(own.places[counted], minlength=len(own.spellings))
        levels[j] = choose_levels(own, counts, int(counted.sum()), bool(orders.get(j)))
    # Only the sample can count copies once. Oversampled rows would make their values look common.
    further = {j: names[j] for j, own in levels.items() if own and n < whole.n_rows and not has_copies}
    for j, found in whole.counts(further).items() if further else ():
        levels[j] = choose_levels(*values[j].counted(found), whole.n_rows, bool(orders.get(j))) or levels[j]
    for j, chosen in levels.items():
        is_category = j in marked or tallies[j].counts["category"] > 0
        if not _adds_order(formats[j], quantities[j], chosen, is_category, sample.rows) or orders.get(j):
            formats[j], quantities[j] = replace(formats[j], quantity=None), np.full(n, np.nan)
        if not chosen and not formats[j].quantity:
            advice = "since nearly every value in it is unique. Drop it, or group its values."
            warnings.warn(f"Column {names[j]!r} is not used, {advice}", stacklevel=2)
    places = {j: own.places for j, own in levels.items() if own}
    folds = folds_of(sample.positions, [*quantities, *places.values()], has_copies)
    seen = sample.weight > 0
    weight = sample.weight / sample.weight[seen].mean()
    outcomes = Outcomes(sample.target * seen[:, None], weight, folds, original & seen, numbers)
    sums = {}
    if any(own and len(own.chosen) > FLAG_LEVELS for j, own in levels.items() if j in further):
        bare = {j: TextCode(own.spellings, np.empty((0, 1))) for j, own in levels.items() if own}
        columns = [Column(name, formats[j], code=bare.get(j)) for j, name in enumerate(names)]
        sums = whole.sums(Schema(tuple(columns), False, np.empty(0), has_copies))
    codes = {
        j: learn_code(own, orders.get(j), quantities[j], outcomes, sums.get(j)) for j, own in levels.items() if own
    }
    columns = [Column(name, formats[j], code=codes.get(j)) for j, name in enumerate(names)]
    draft = Schema(
        tuple(map(_with_parts, columns, quantities, whole.gaps / whole.n_rows)), False, np.empty(0), has_copies
    )
    features = np.empty((len(draft.sources), n))
    np.stack(quantities, out=features[: len(columns)])
    return draft, draft.spread_out(features, places, folds)


def _with_parts(column: Column, quantity: np.ndarray, gaps: float) -> Column:
    """`quantity` is the sample's, and `gaps` their share of all rows."""
    known = quantity[~np.isnan(quantity)]
    if not len(known) and column.format.quantity and not column.format.coded and gaps < 1:
        return replace(column, parts=("missing",))
    if not len(known):  # It was empty, so it may hold anything later.
        return replace(column, format=replace(column.format, coded=True))
    parts = ["value"] * bool(column.code) + ["missing"] * bool(len(known) < len(quantity) or gaps)
    if column.format.quantity == "date":
        parts += [
            part for part, period in _PERIODS.items() if np.ptp(known) > period and np.ptp(PARTS[part](known)) > 0
        ]
    return replace(column, parts=tuple(parts))


def _originals(quantities: list[np.ndarray], values: dict[int, Any], target: np.ndarray) -> np.ndarray | None:
    """Which rows are not copies of an earlier one, or None if the table has no copies.

    A copy would hand a row its own target, through the mean of its id. But rows of a few categories are often equal
    by chance, so equal rows count as copies only if they share their target, and the table can tell rows apart.
    """
    n = len(target)
    numbers = hash_rows(quantities, n)
    if np.diff(np.sort(numbers)).all():
        return None
    hashes = numbers ^ hash_rows([own.places for own in values.values()], n)
    _, firsts, places, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if len(firsts) == n or (target != target[firsts[places]]).any(1).sum() > 0.1 * (n - len(firsts)):
        return None
    many_alone = (counts == 1).sum() >= n / 4 and len(quantities) + len(values) > 1
    if not many_alone and 2 * len(np.unique(numbers)) < len(firsts):
        return None
    return np.bincount(firsts, minlength=n) > 0


def _adds_order(form: Format, quantity: np.ndarray, levels: Any, is_category: bool, rows: np.ndarray) -> bool:
    """Whether a coded column's numbers or dates are worth a feature.

    Those of an id are not, if it is known to be one or counts the rows: the table may be sorted by its target.
    """
    if levels:
        return len(levels.chosen) > 2 or levels.unseen_share > 0
    return not (is_category and form.quantity == "number") and not (quantity - rows == quantity[0] - rows[0]).all()


def marked_columns(categorical: Any, names: list[str]) -> set[int]:
    """The positions that `categorical_features` gives as names, positions or a mask."""
    chosen = [] if categorical is None else list(categorical)
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != len(names):
            raise InputError(f"categorical_features is a mask of {len(chosen)}, but X has {len(names)} columns.")
        return set(np.flatnonzero(chosen).tolist())
    found = find_names([item for item in chosen if isinstance(item, str)], names)
    for item in chosen:
        if not (
            item in found if isinstance(item, str) else isinstance(item, int | np.integer) and 0 <= item < len(names)
        ):
            raise InputError(f"categorical_features has {item!r}, which is not the name or position of a column of X.")
    return {names.index(found[item]) if isinstance(item, str) else int(item) for item in chosen}

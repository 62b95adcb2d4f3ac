"""The columns that `daskrr predict` writes for a block of rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from daskrr.files.blocks import Block
from daskrr.model.folds import Predictions
from daskrr.pipeline.apply import apply


@dataclass(frozen=True, eq=False)
class Reasons:
    """The `count` columns that move each prediction most. Past two classes, they are for the predicted one."""

    count: int
    background: pd.DataFrame
    _folds: dict[int, Any] = field(default_factory=dict)

    def fold(self, model: Any, output: int) -> Any:
        from daskrr.model.contributions import Contributions

        if output not in self._folds:
            self._folds[output] = Contributions.of(model, model.schema.select(self.background), output)
        return self._folds[output]

    def columns(self, model: Any, frame: pd.DataFrame, values: np.ndarray) -> dict[str, Any]:
        model, width = model.unlinked, model.target.width
        outputs = values.argmax(1) if width > 2 else np.full(len(frame), width - 1)
        found = np.empty((len(frame), len(model.schema.columns)))
        for output in np.unique(outputs).tolist():
            fold = self.fold(model, output)
            found[outputs == output] = apply(model, fold, frame[outputs == output], cost=fold.cost)[:, :-1]
        leading, names = (
            np.argsort(-np.abs(found), axis=1, kind="stable")[:, : self.count],
            np.array(model.schema.names),
        )
        columns: dict[str, Any] = {}
        for rank, own in enumerate(leading.T, 1):
            columns |= {f"reason_{rank}": names[own], f"contribution_{rank}": found[np.arange(len(own)), own]}
        return columns


@dataclass(frozen=True, eq=False)
class Scoring:
    #: A quantile model has been asked for the median, and then the `levels`.
    model: Any
    keep: tuple[str, ...]
    proba: bool
    levels: list[str]
    reasons: Reasons | None

    def __call__(self, block: Block, frame: pd.DataFrame) -> pd.DataFrame:
        columns = self._named(values := apply(self.model, Predictions(), frame))
        columns |= self.reasons.columns(self.model, frame, values) if self.reasons else {}
        return pd.concat(
            [*(block.cells(name).column.rename(name) for name in self.keep), pd.DataFrame(columns)], axis=1
        )

    def _named(self, values: np.ndarray) -> dict[str, Any]:
        if (classes := self.model.target.classes) is not None:
            shares = {f"proba_{label}": values[:, k] for k, label in enumerate(classes)} if self.proba else {}
            return {"prediction": classes[values.argmax(1)]} | shares
        if values.shape[1] == 1 + len(self.levels):
            return {"prediction": values[:, 0]} | {
                f"quantile_{own}": values[:, k] for k, own in enumerate(self.levels, 1)
            }
        return {f"prediction_{k}": column for k, column in enumerate(values.T)}

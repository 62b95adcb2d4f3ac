"""The table of cases that `speed.py` times."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from peers import text_columns
from sklearn.datasets import make_classification, make_friedman1

TEST_ROWS = 10_000


@dataclass(frozen=True)
class Case:
    """A generated table, or with `rows=0` the table of this name in the data folder."""

    kind: str
    rows: int = 0
    columns: int = 0
    classes: int = 0
    #: Never looked at while tuning.
    aside: bool = False

    def load(self, folder=None):
        """X, y, test X, test y."""
        if self.rows:
            X, y = MAKERS[self.kind](self.rows + TEST_ROWS, self.columns, self.classes)
            return X[: self.rows], y[: self.rows], X[self.rows :], y[self.rows :]
        table = pd.read_parquet(Path(folder) / f"{self.kind}.parquet").sample(frac=1, random_state=0)
        X, y, cut = table.iloc[:, :-1], table.iloc[:, -1], len(table) * 4 // 5
        X.columns = [f"x{i}" for i in range(X.shape[1])]
        X = X.assign(**{name: X[name].astype(object).fillna("").astype(str) for name in text_columns(X)})
        y = pd.factorize(y, sort=True)[0] if self.classes else y.to_numpy(float)
        return X[:cut], y[:cut], X[cut:], y[cut:]

    def __str__(self):
        shape = f" {short(self.rows)}×{self.columns}" if self.rows else ""
        return self.kind + shape + (f", {self.classes} classes" if self.classes else "") + " †" * self.aside


def short(count):
    return f"{count // 10**6}M" if count >= 10**6 else f"{count // 1000}k"


def friedman(n, p, _):
    return make_friedman1(n, p, noise=1, random_state=0)


def clusters(n, p, classes):
    return make_classification(n, p, n_informative=min(10, p - 2), n_classes=classes, random_state=0)


def counts(n, p, _):
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.uniform(0.05, 1, p), size=(n, p)).astype(float)
    score = X @ (rng.normal(size=p) * (rng.random(p) < 0.2))
    return X, (score + rng.logistic(size=n) > np.median(score)).astype(int)


def orders(n, p, _):
    """Skewed numbers with gaps, and three text columns."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(n, p - 3))).add_prefix("x")
    y = np.log(X.x0 * X.x1) + (X.x2 > 2) * np.sqrt(X.x3) + rng.normal(size=n)
    for levels in 3, 12, 200:
        codes = rng.integers(levels, size=n)
        X[f"t{levels}"], y = np.char.add("v", codes.astype(str)), y + rng.normal(size=levels)[codes]
    X["x1"] = X.x1.mask(rng.random(n) < 0.1)
    return X, y.to_numpy()


MAKERS = {maker.__name__: maker for maker in (friedman, clusters, counts, orders)}

CASES = (
    Case("friedman", 1000, 10),
    Case("clusters", 1000, 20, 2),
    Case("friedman", 20_000, 8),
    Case("friedman", 100_000, 5),
    Case("friedman", 100_000, 20),
    Case("friedman", 20_000, 100),
    Case("clusters", 20_000, 100, 2),
    Case("clusters", 100_000, 20, 2),
    Case("clusters", 50_000, 16, 26),
    Case("clusters", 100_000, 20, 100),
    Case("clusters", 5000, 2000, 2),
    Case("friedman", 1_000_000, 20),
    Case("clusters", 2_000_000, 8, 2),
    Case("diamonds"),
    Case("adult", classes=2),
    Case("flights"),
    Case("beijing_pm25"),
    Case("electricity", classes=2),
    Case("bank_marketing", classes=2, aside=True),
    Case("protein", aside=True),
    Case("rain_australia", classes=2, aside=True),
    Case("gss_wages", aside=True),
    Case("orders", 200_000, 15, aside=True),
    Case("counts", 30_000, 250, 2),
    Case("clusters", 25_000, 600, 3, aside=True),
)

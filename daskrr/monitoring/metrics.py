"""The board as Prometheus metrics."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from daskrr.monitoring.board import Board

logger = logging.getLogger(__name__)

_STATES = ("running", "done", "failed", "lost")
#: A metric's name after "daskrr_fit_", the field that it reports, and its help.
_FIGURES = (
    ("members_planned", "total", "Members that the fit is to grow"),
    ("members_done", "done", "Members finished, resumed ones included"),
    ("members_resumed", "resumed", "Members taken from a checkpoint or a warm start"),
    ("members_redone", "redone", "Members started again after a loss"),
    ("members_per_second", "members_per_second", "Mean rate at which members were grown"),
    ("elapsed_seconds", "seconds", "Time since the fit began, until it ended"),
    ("remaining_seconds", "seconds_left", "Estimated time until all members are grown, and then until they are scored"),
    ("rows", "rows", "Training rows"),
)


class FitCollector(Collector):
    def __init__(self, find_board: Callable[[], Board | None]) -> None:
        self._find_board = find_board

    def describe(self) -> list[GaugeMetricFamily]:
        """Without this, the registry would collect at registration."""
        return []

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            board = self._find_board()
            return [] if board is None else list(_families(board.fits()))
        except Exception:
            # Raising would take Dask's own metrics down too.
            logger.warning("daskrr's metrics could not be collected.", exc_info=True)
            return []


def _families(fits: list[dict[str, Any]]) -> Iterator[GaugeMetricFamily]:
    states = [fit["state"] for fit in fits]
    yield _gauge("fits", "Running and recent fits", ["state"], (([state], states.count(state)) for state in _STATES))
    yield _gauge(
        "fit_info",
        "Always 1; the labels describe the fit",
        ["fit", "estimator", "state", "stage"],
        (([fit["id"], fit["estimator"], fit["state"], fit["stage"]], 1) for fit in fits),
    )
    for name, field, meaning in _FIGURES:
        samples = (([fit["id"]], fit[field]) for fit in fits if fit[field] is not None)
        yield _gauge(f"fit_{name}", meaning, ["fit"], samples)
    yield _gauge(
        "fit_worker_members",
        "Members finished by each worker",
        ["fit", "worker"],
        (([fit["id"], worker], count) for fit in fits for worker, count in fit["by_worker"].items()),
    )
    yield _gauge(
        "fit_error",
        "The model's held-out error; or while it runs, the last point of its curve",
        ["fit", "measure"],
        (([fit["id"], fit["curve_name"]], _error(fit)) for fit in fits if fit["curve"]),
    )
    yield _gauge(
        "fit_importance",
        "Share of importance of each leading column",
        ["fit", "column"],
        # Prometheus refuses a series that appears twice, as it would for two columns of one name.
        (([fit["id"], column], share) for fit in fits for column, share in dict(fit["importances"][::-1]).items()),
    )


def _error(fit: dict[str, Any]) -> float:
    return float(fit["curve"][-1][1] if fit["score"] is None else fit["score"])


def _gauge(name: str, meaning: str, labels: list[str], samples: Iterable[tuple[list[str], float]]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"daskrr_{name}", meaning, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family

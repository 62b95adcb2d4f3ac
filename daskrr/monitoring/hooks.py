"""Add the page and the metrics to a scheduler."""

import functools
import weakref

from distributed import Scheduler

from daskrr.execution.internals import dashboard_of, scraped_scheduler
from daskrr.monitoring.board import Board

#: Several local clusters can live in one process, and they share Prometheus's one registry.
_BOARDS: "weakref.WeakValueDictionary[str, Board]" = weakref.WeakValueDictionary()


def is_connected(scheduler: Scheduler, client: str) -> bool:
    return client in scheduler.clients


def add_page(scheduler: Scheduler, board: Board) -> None:
    """Serve the page under the dashboard's prefix and link it from the navigation, if there is a dashboard."""
    if not (dashboard := dashboard_of(scheduler)):
        return
    from daskrr.monitoring.routes import PAGE, page_template, routes

    prefix, variables, env = dashboard  # The stock pages hold the same list of pages, so they gain the link too.
    if PAGE not in variables["pages"]:
        variables["pages"].append(PAGE)
    html = env.from_string(page_template()).render(**variables)
    scheduler.http_application.add_handlers(r".*", routes(prefix, html, board))


def add_metrics(scheduler: Scheduler, board: Board) -> None:
    """Add the board's figures to this scheduler's /metrics."""
    _BOARDS[scheduler.id] = board
    _register_collector()


@functools.cache
def _register_collector() -> None:
    from prometheus_client import REGISTRY

    from daskrr.monitoring.metrics import FitCollector

    REGISTRY.register(FitCollector(lambda: _BOARDS.get(scraped_scheduler() or "")))

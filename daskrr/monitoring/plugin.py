"""The scheduler's side: it keeps the board, and serves it as a page, as JSON and as metrics."""

import logging
from typing import Any

from distributed import Scheduler, SchedulerPlugin

from daskrr.monitoring import hooks
from daskrr.monitoring.board import Board

logger = logging.getLogger(__name__)

TOPIC = "daskrr-progress"


class DashboardPlugin(SchedulerPlugin):
    """Every fit registers one, and the scheduler keeps the first. It outlives clients and `client.restart()`."""

    name = "daskrr-dashboard"
    idempotent = True
    board: Board

    async def start(self, scheduler: Scheduler) -> None:
        # Nothing here awaits, so two fits that begin together can't both pass the scheduler's check of the name.
        self.board = Board(is_connected=lambda client: hooks.is_connected(scheduler, client))
        for add in (hooks.add_page, hooks.add_metrics):
            try:
                add(scheduler, self.board)
            except Exception:
                logger.warning("Part of daskrr's monitoring can't be added to this scheduler.", exc_info=True)

    async def before_close(self) -> None:
        self.board.closed = True

    def log_event(self, topic: str, msg: Any) -> None:
        if topic == TOPIC:
            self.board.record(msg)

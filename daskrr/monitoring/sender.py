"""Carries a fit's snapshots to the scheduler on a thread of its own."""

import logging
import threading
from dataclasses import replace

import dask.config
from distributed import Client

from daskrr.monitoring.board import HEARTBEAT_SECONDS, encode
from daskrr.monitoring.plugin import TOPIC, DashboardPlugin
from daskrr.pipeline.events import Progress

logger = logging.getLogger(__name__)

#: The least time between two messages. The last one doesn't wait for it.
PAUSE_SECONDS = 0.4
#: How long an ended fit waits for its last message. Without it, a job that exits at once would be shown as lost.
FAREWELL_SECONDS = 2.0


def open_page(client: Client) -> str | None:
    """The page's address, which works from now on; or None if it is turned off, or the scheduler won't have it."""
    if not (dask.config.get("daskrr.dashboard", True) and _register(client)):
        return None
    return f"{client.dashboard_link.rpartition('/')[0]}/daskrr"


def _register(client: Client) -> bool:
    try:
        client.register_plugin(DashboardPlugin())
    except Exception:
        logger.info("The scheduler did not take the daskrr page. The fit goes on without it.", exc_info=True)
        return False
    return True


class Sender:
    """Holds only the newest snapshot, so a slow scheduler makes it skip some, and never queue them."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._latest: Progress | None = None
        self._changed = threading.Event()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="daskrr-monitoring", daemon=True)
        self._thread.start()

    def show(self, progress: Progress) -> None:
        # The fit may go on counting in its own dict while this one is encoded.
        self._latest = replace(progress, by_worker=dict(progress.by_worker))
        self._changed.set()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        self._thread.join(FAREWELL_SECONDS)

    def _run(self) -> None:
        if not _register(self._client):
            return
        while not self._closed.is_set():
            self._changed.wait(HEARTBEAT_SECONDS)
            self._changed.clear()
            if self._closed.is_set():
                break
            self._send()
            self._closed.wait(PAUSE_SECONDS)
        self._send()

    def _send(self) -> None:
        if self._latest is None:
            return
        try:
            self._client.log_event(TOPIC, encode(self._latest, self._client.id))
        except Exception:
            logger.debug("A snapshot did not reach the scheduler.", exc_info=True)

"""Hands a fit's snapshots to each place that shows them, and keeps their failures away from the fit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from daskrr.pipeline.events import Progress, Watcher

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)


class Display(Protocol):
    """One place where one fit is shown."""

    def show(self, progress: Progress) -> None: ...

    def close(self) -> None: ...


@contextmanager
def watch(verbose: int, client: "Client | None") -> Iterator[Watcher]:
    """Show one fit: on stderr if `verbose` is positive, and on the dashboard of the `client`'s cluster.

    Yields the function to call with each `Progress`. It never raises, and never waits for the cluster.
    """
    displays = _open_displays(verbose, client)
    latest: Progress | None = None

    def watcher(progress: Progress) -> None:
        nonlocal latest
        latest = progress
        for display in displays:
            with _harmless():
                display.show(progress)

    try:
        yield watcher
    except BaseException as error:
        # Ctrl-C can end a fit before it sends its last snapshot.
        if latest is not None and latest.stage not in ("done", "failed"):
            watcher(replace(latest, stage="failed", error=type(error).__name__))
        raise
    finally:
        for display in displays:
            with _harmless():
                display.close()


def _open_displays(verbose: int, client: "Client | None") -> list[Display]:
    """Rich and distributed are imported here, so that a quiet local fit pays for neither."""
    displays: list[Display] = []
    if verbose > 0:
        with _harmless():
            from daskrr.monitoring.console import open_console

            displays.append(open_console())
    if client is not None:
        with _harmless():
            import dask.config

            if dask.config.get("daskrr.dashboard", True):
                from daskrr.monitoring.sender import Sender

                displays.append(Sender(client))
    return displays


@contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.debug("Progress could not be shown. The fit goes on.", exc_info=True)

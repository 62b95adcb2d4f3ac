"""What a scheduler remembers of running and recent fits, and the message that tells it."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from daskrr.pipeline.events import Progress

#: Ended fits that are kept, and fits of any kind.
MAX_ENDED = 20
MAX_FITS = 100
#: A client repeats its last snapshot this often, so that a long stage can be told from a dead link.
HEARTBEAT_SECONDS = 5.0
LOST_AFTER_SECONDS = 60.0
MAX_TEXT = 500


def encode(progress: Progress, client: str) -> str:
    """The message for a snapshot: strict JSON, so with no NaN and no NumPy scalar."""
    fit = {
        "id": _text(progress.fit_id),
        "estimator": _text(progress.estimator),
        "stage": progress.stage,
        "total": int(progress.total),
        "done": int(progress.done),
        "under_way": float(progress.grown - progress.done),
        "scored": float(progress.scored),
        "resumed": int(progress.resumed),
        "redone": int(progress.redone),
        "rows": int(progress.rows),
        "columns": int(progress.columns),
        "parameters": {_text(name): _text(value) for name, value in progress.parameters.items()},
        "score": float(progress.score) if progress.score is not None and math.isfinite(progress.score) else None,
        "estimated": bool(progress.estimated),
        "kept": None if progress.kept is None else int(progress.kept),
        "planned": int(progress.planned),
        "shards": int(progress.shards),
        "seconds": float(progress.seconds),
        "members_per_second": float(progress.members_per_second),
        "seconds_left": float(progress.seconds_left) if progress.seconds_left is not None else None,
        "by_worker": {_text(worker): int(count) for worker, count in progress.by_worker.items()},
        "curve_name": _text(progress.curve_name),
        "curve": [(int(members), float(error)) for members, error in progress.curve if math.isfinite(error)],
        "importances": [(_text(name), float(share)) for name, share in progress.importances if math.isfinite(share)],
        "error": _text(progress.error),
    }
    return json.dumps({"client": client, "fit": fit}, allow_nan=False, separators=(",", ":"))


def _text(name: object) -> str:
    # A badly decoded file can leave a lone surrogate in a name, which would break the whole of /metrics.
    return str(name)[:MAX_TEXT].encode(errors="replace").decode()


@dataclass(frozen=True)
class _Entry:
    fit: dict[str, Any]
    client: str
    started: float
    heard: float


class Board:
    """The latest snapshot of each fit. It is used from the scheduler's event loop only."""

    def __init__(self, is_connected: Callable[[str], bool], clock: Callable[[], float] = time.time) -> None:
        self._is_connected = is_connected
        self._clock = clock
        self._entries: dict[str, _Entry] = {}
        #: A scheduler that has closed still answers on a browser's open connection.
        self.closed = False

    def record(self, message: str) -> None:
        content = json.loads(message)
        fit, client, now = content["fit"], content["client"], self._clock()
        # Entering it anew keeps the entries in the order in which they were last heard from.
        before = self._entries.pop(fit["id"], None)
        if before is not None and before.client == client and before.fit["stage"] not in ("done", "failed"):
            started = before.started
        else:
            started = now - fit["seconds"]
        self._entries[fit["id"]] = _Entry(fit, client, started, now)
        self._forget_oldest()

    def fits(self) -> list[dict[str, Any]]:
        """Running fits and then ended ones, each with the newest first."""
        fits = [self._describe(entry) for entry in self._entries.values()]
        return sorted(fits, key=lambda fit: (fit["state"] != "running", -fit["started"]))

    def _state(self, entry: _Entry) -> str:
        if entry.fit["stage"] in ("done", "failed"):
            return entry.fit["stage"]
        alive = self._is_connected(entry.client) and self._clock() - entry.heard < LOST_AFTER_SECONDS
        return "running" if alive and not self.closed else "lost"

    def _describe(self, entry: _Entry) -> dict[str, Any]:
        fit = {**entry.fit, "state": self._state(entry), "started": entry.started}
        if fit["state"] == "running":
            fit["seconds"] = max(fit["seconds"], self._clock() - entry.started)
        elif fit["state"] == "lost":
            fit["seconds"] = max(fit["seconds"], entry.heard - entry.started)
            fit["seconds_left"] = None
        return fit

    def _forget_oldest(self) -> None:
        ended = [fit_id for fit_id, entry in self._entries.items() if self._state(entry) != "running"]
        for fit_id in ended[:-MAX_ENDED]:
            del self._entries[fit_id]
        for fit_id in list(self._entries)[:-MAX_FITS]:
            del self._entries[fit_id]

"""Hand freed memory back to the system. Dask counts it as in use, and pauses a worker at 80% until it falls."""

import ctypes
import sys
from typing import Any

from daskrr.execution.checks import ANSWER_SECONDS


def release_memory() -> None:
    """Arrow keeps what reading took, and glibc the gaps that a shuffle's many small pieces leave."""
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


def wake_paused(client: Any) -> None:
    """A paused worker runs no task, so it could not do this itself."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    if paused := [address for address, worker in workers.items() if worker.get("status") == "paused"]:
        try:
            client.run(release_memory, workers=paused, on_error="ignore", callback_timeout=ANSWER_SECONDS)
        except TimeoutError:
            return

"""Every name of Dask's that is not public. If a release moves one, a feature degrades, or the error says why."""

import functools
import sys
from collections.abc import Iterable
from typing import Any

from daskrr.errors import ClusterError


def meta_of(collection: Any) -> Any:
    """An empty partition."""
    return collection._meta


def in_task() -> bool:
    """Whether this thread is running a worker's task. Waiting on futures there could deadlock."""
    if "distributed" not in sys.modules:
        return False
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return False
    state = getattr(sys.modules["distributed"].worker, "thread_state", None)
    return state is None or hasattr(state, "key")


def graph_of(collections: Iterable[Any]) -> tuple[dict[Any, Any], list[Any]]:
    """One graph for all, and the keys of each one's partitions. Optimising may merge partitions, so it comes first."""
    import dask

    try:
        from dask.base import collections_to_expr
    except ImportError as error:
        raise ClusterError(f"daskrr does not work with Dask {dask.__version__}. Upgrade daskrr.") from error
    from dask.core import flatten

    both = collections_to_expr(list(collections)).optimize()
    return dict(both.__dask_graph__()), [list(flatten(keys)) for keys in both.__dask_keys__()]


def classic_arrays() -> Any:
    """The module of Dask's own arrays. Under `array.query-planning`, those of `dask.array` take no `Delayed`."""
    from dask.array import core

    return core


def as_classic(array: Any) -> Any:
    if hasattr(array, "to_delayed"):
        return array
    graph, (keys,) = graph_of([array])
    name = f"classic-{array.name}"
    graph |= {(name, number, 0): key for number, key in enumerate(keys)}
    return classic_arrays().Array(graph, name, array.chunks, meta=meta_of(array))


def like(array: Any, original: Any) -> Any:
    """A classic array in the form of the `original`, which has the same rows."""
    if hasattr(original, "to_delayed"):
        return array
    from dask.core import flatten

    flat = {"drop_axis": 1} if array.ndim == 1 else {}
    template = original.map_blocks(
        _never, name=f"planned-{array.name}", chunks=array.chunks, meta=meta_of(array), **flat
    )
    rebuild, args = template.__dask_postpersist__()
    graph, (keys,) = graph_of([array])
    return rebuild(graph | dict(zip(flatten(template.__dask_keys__()), keys, strict=True)), *args)


def _never(block: Any) -> None:
    raise AssertionError("Only its keys are used.")


def unfused(frame: Any) -> Any:
    """The same DataFrame, still aligned with its source, which Dask will not fuse with the next step."""
    try:
        from dask.dataframe.dask_expr._collection import new_collection

        return new_collection(_expressions()["_Boundary"](frame.expr))
    except ImportError:
        return frame  # The result is the same, but one task then needs what several did.


@functools.cache
def _expressions() -> dict[str, type]:
    """Made on first use, since `dask.dataframe` is slow to import. Pickle finds them through `__getattr__`."""
    from dask.dataframe.dask_expr._expr import Blockwise, Expr

    shared = {"_parameters": ["frame"], "_meta": property(lambda self: self.frame._meta), "__module__": __name__}

    def layer(self: Any) -> dict[Any, Any]:
        return {(self._name, i): (self.frame._name, i) for i in range(self.frame.npartitions)}

    # It is blockwise while Dask checks what is aligned with what, and then lowers to what is not.
    alias = type("_Alias", (Expr,), shared | {"_divisions": lambda self: self.frame.divisions, "_layer": layer})
    boundary = type("_Boundary", (Blockwise,), shared | {"_lower": lambda self: alias(self.frame)})
    return {"_Alias": alias, "_Boundary": boundary}


def __getattr__(name: str) -> type:
    if name in ("_Alias", "_Boundary"):
        return _expressions()[name]
    raise AttributeError(name)


def pythons(client: Any, seconds: float) -> dict[str, str]:
    """The Python of the scheduler and of each worker that answers in time. Asking sends no code to them."""
    found = {}
    try:
        found["The scheduler"] = client.sync(client.scheduler.versions)
        answers = client.sync(
            client.scheduler.broadcast, msg={"op": "versions"}, on_error="ignore", callback_timeout=seconds
        )
        found |= {f"Worker {address}": answer for address, answer in answers.items()}
    except (TimeoutError, AttributeError, TypeError):
        pass
    return {place: answer["host"]["python"] for place, answer in found.items() if "python" in answer.get("host", ())}


def taken_along(client: Any, address: str) -> tuple[Iterable[Any], Iterable[Any]]:
    """The tasks that a worker had ended, and those that it had been given, when it left."""
    for _, event in reversed(client.get_events(address)):
        if isinstance(event, dict) and event.get("action") == "remove-worker":
            return event.get("lost-computed-tasks", ()), event.get("processing-tasks", ())
    return (), ()


def is_full_disk(error: BaseException | None) -> bool:
    """Whether a shuffle ran out of disk. Dask may wrap that in another error."""
    return error is not None and (type(error).__name__ == "P2POutOfDiskError" or is_full_disk(error.__cause__))


def dashboard_of(scheduler: Any) -> tuple[str, dict[str, Any], Any] | None:
    """Its prefix, the variables that its pages share, and their Jinja environment. The caller survives any error."""
    dashboard = next((app for app in scheduler.http_application.applications if hasattr(app, "app_paths")), None)
    if dashboard is None:
        return None
    from distributed.dashboard.components.scheduler import env
    from distributed.dashboard.scheduler import template_variables

    return dashboard.prefix, template_variables(scheduler), env


def scraped_scheduler() -> str | None:
    """The id of the scheduler whose /metrics is being served: Dask points its own collectors at that one."""
    try:
        from distributed.http.scheduler.prometheus.core import PrometheusHandler

        return (PrometheusHandler._collectors or [])[0].server.id
    except (ImportError, AttributeError, LookupError):
        return None

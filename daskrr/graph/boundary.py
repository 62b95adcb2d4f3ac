"""A step on a Dask DataFrame that does nothing, but is not fused. All of Dask's private names are here."""

from typing import Any

from dask.dataframe.dask_expr._collection import new_collection
from dask.dataframe.dask_expr._expr import Blockwise, Expr


class _Alias(Expr):
    """Not blockwise, so fusion stops here."""

    _parameters = ["frame"]  # noqa: RUF012

    @property
    def _meta(self) -> Any:
        return self.frame._meta

    def _divisions(self) -> Any:
        return self.frame.divisions

    def _layer(self) -> dict[Any, Any]:
        return {(self._name, i): (self.frame._name, i) for i in range(self.frame.npartitions)}


class _Boundary(Blockwise):
    """Blockwise while Dask checks what is aligned with what."""

    _parameters = ["frame"]  # noqa: RUF012

    @property
    def _meta(self) -> Any:
        return self.frame._meta

    def _lower(self) -> Expr:
        return _Alias(self.frame)


def unfused(collection: Any) -> Any:
    return new_collection(_Boundary(collection.expr))

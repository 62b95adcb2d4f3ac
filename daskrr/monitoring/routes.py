"""The page's HTTP routes."""

import json
import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from tornado.web import RedirectHandler, RequestHandler

from daskrr.monitoring.board import Board

PAGE = "daskrr"

_ASSETS = {"page.css": "text/css", "page.js": "text/javascript", "charts.js": "text/javascript"}
# Nothing is loaded from another host. Dask's navigation bar needs its inline script.
_POLICY = "default-src 'self'; script-src 'self' 'unsafe-inline'"


def page_template() -> str:
    return _read("page.html")


def routes(prefix: str, html: str, board: Board) -> list[Any]:
    """Tornado's rules for the page. All its links are relative, so it works behind a proxy too."""
    root = re.escape(f"{prefix.rstrip('/')}/{PAGE}")
    rules = [
        (root, _Text, {"kind": "text/html", "text": lambda: html}),
        (f"{root}/", RedirectHandler, {"url": f"../{PAGE}", "permanent": False}),
        (rf"{root}/status\.json", _Text, {"kind": "application/json", "text": lambda: _status(board)}),
    ]
    for name, kind in _ASSETS.items():
        rules.append((f"{root}/{re.escape(name)}", _Text, {"kind": kind, "text": lambda name=name: _read(name)}))
    return rules


def _status(board: Board) -> str:
    return json.dumps({"fits": board.fits(), "closed": board.closed})


def _read(name: str) -> str:
    return (files("daskrr.monitoring") / "page" / name).read_text(encoding="utf-8")


class _Text(RequestHandler):
    def initialize(self, kind: str, text: Callable[[], str]) -> None:
        self._kind = kind
        self._text = text

    def get(self) -> None:
        self.set_header("Content-Type", f"{self._kind}; charset=utf-8")
        self.set_header("Cache-Control", "no-cache")
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.write(self._text())

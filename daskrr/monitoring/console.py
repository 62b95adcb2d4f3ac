"""A fit's progress on stderr: a bar in a terminal or a notebook, and a few plain lines anywhere else."""

import sys
import threading
from collections import Counter
from typing import ClassVar

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from daskrr.pipeline.events import Progress

#: A cluster that keeps losing its workers enters the same stages again and again. A log notes only the first few.
LINES_PER_STAGE = 3

_STAGE_WORDS = {"waiting": "waiting for a worker"}
_STAGE_COLOURS = {"waiting": "yellow", "done": "green", "failed": "red"}


def open_console() -> "TerminalBar | NotebookBar | LogLines":
    console = Console(stderr=True)
    if console.is_jupyter:
        return NotebookBar()
    # Rich alone would take FORCE_COLOR for a terminal, and fill a job's log with redrawn bars.
    if console.file.isatty() and console.is_terminal and not console.is_dumb_terminal:
        return TerminalBar(console)
    return LogLines()


class LogLines:
    """One line for each stage and for each tenth of the members, however long the fit runs."""

    def __init__(self) -> None:
        self._stage = ""
        self._entered: Counter[str] = Counter()
        self._tenths = 0

    def show(self, progress: Progress) -> None:
        entering = progress.stage != self._stage
        self._entered[progress.stage] += entering
        tenths = int(10 * progress.grown / max(progress.total, 1))
        if (entering and self._entered[progress.stage] <= LINES_PER_STAGE) or tenths > self._tenths:
            # A single write keeps lines whole when several fits run at once.
            sys.stderr.write(
                f"{progress.estimator} {progress.fit_id}: {_stage(progress)}, "
                f"{progress.done}/{progress.total} members, {_timing(progress)}\n"
            )
            sys.stderr.flush()
        self._stage, self._tenths = progress.stage, max(tenths, self._tenths)

    def close(self) -> None:
        pass


class TerminalBar:
    """One row of the live display. A terminal has room for only one such display, so running fits share it."""

    _lock = threading.Lock()
    _live: ClassVar[Live | None] = None
    _rows: ClassVar[dict["TerminalBar", Progress]] = {}

    def __init__(self, console: Console) -> None:
        self._console = console

    def show(self, progress: Progress) -> None:
        with self._lock:
            if TerminalBar._live is None:
                TerminalBar._live = Live(
                    console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
                )
                TerminalBar._live.start()
            self._rows[self] = progress
            TerminalBar._live.update(_bars(*self._rows.values()), refresh=True)

    def close(self) -> None:
        """Leave this fit's last row above those that still run."""
        with self._lock:
            live, last = TerminalBar._live, self._rows.pop(self, None)
            if live is None or last is None:
                return
            if self._rows:
                live.update(_bars(*self._rows.values()), refresh=True)
            else:
                TerminalBar._live = None
                live.stop()
            live.console.print(_bars(last))


class NotebookBar:
    """One row, redrawn after a carriage return. Rich's live display would need ipywidgets."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, force_jupyter=False, force_terminal=True, color_system="256", width=110)
        self._drawn = False

    def show(self, progress: Progress) -> None:
        row = _bars(progress)
        row.expand = True  # A full-width row covers all of the one before.
        row.columns[-1].ratio = 1
        with self._console.capture() as drawn:
            self._console.print(row)
        sys.stderr.write("\r" + drawn.get().rstrip("\n"))
        sys.stderr.flush()
        self._drawn = True

    def close(self) -> None:
        if self._drawn:
            sys.stderr.write("\n")


def _bars(*fits: Progress) -> Table:
    """A row for each fit. Where the terminal is narrow, the name and the bar give way to the figures."""
    table = Table.grid(padding=(0, 1))
    for no_wrap in (False, False, True, True, True):
        table.add_column(no_wrap=no_wrap)
    for progress in fits:
        colour = _STAGE_COLOURS.get(progress.stage, "blue")
        table.add_row(
            Text(progress.estimator, style="bold", no_wrap=True),
            ProgressBar(max(progress.total, 1), progress.grown, width=24, complete_style=colour, finished_style=colour),
            Text(f"{progress.done}/{progress.total}"),
            Text(_stage(progress), style=colour),
            Text(_timing(progress)),
        )
    return table


def _stage(progress: Progress) -> str:
    return _STAGE_WORDS.get(progress.stage, progress.stage)


def _timing(progress: Progress) -> str:
    if progress.stage == "growing" and progress.seconds_left is not None:
        timing = f"{progress.members_per_second:.{2 if progress.members_per_second < 1 else 1}f}/s"
        timing += f", {_duration(progress.seconds_left)} left"
    elif progress.seconds_left is not None:
        timing = f"{progress.scored:.0%}, {_duration(progress.seconds_left)} left"
    else:
        timing = f"{_duration(progress.seconds)} elapsed"
    return f"{timing}, {progress.redone} redone" if progress.redone else timing


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    if minutes:
        return f"{minutes}m {rest:02}s"
    return f"{seconds:.1f}s" if seconds < 10 else f"{rest}s"

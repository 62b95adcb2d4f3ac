import builtins
import io
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from daskrr.monitoring import watch

SHOW_CURSOR, HIDE_CURSOR = "\x1b[?25h", "\x1b[?25l"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def use_terminal(monkeypatch):
    """Called from the test, since pytest puts its own stderr back after the fixtures have run."""

    def use():
        for name, value in {"TERM": "xterm", "COLUMNS": "100", "TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return use


def without_escapes(text):
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", text)


def test_quiet_local_fit_prints_nothing_and_imports_no_display_library():
    code = """
import sys
from daskrr.pipeline.events import Progress
from daskrr.monitoring import watch
with watch(0, None) as watcher:
    watcher(Progress("fit-1", "Regressor", "done", 1))
print(sorted({"rich", "dask", "distributed", "bokeh", "tornado"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("[]", "")


def test_log_gets_a_plain_line_for_each_stage_and_each_tenth(snapshot, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with watch(1, None) as watcher:
        watcher(snapshot(stage="waiting", total=1000))
        for done in range(1000):
            watcher(snapshot(total=1000, done=done, growing_seconds=done / 4))
        watcher(snapshot(stage="done", total=1000, done=1000, redone=2, seconds=3725))
    out, err = capsys.readouterr()
    lines = [line.removeprefix("RandomRotationRegressor fit-1: ") for line in err.split("\n")[:-1]]
    assert (out, len(lines)) == ("", 12)
    assert lines[0] == "waiting for a worker, 0/1000 members, 0.0s elapsed"
    assert lines[6] == "growing, 500/1000 members, 4.0/s, 2m 05s left"
    assert lines[-1] == "done, 1000/1000 members, 1h 02m elapsed, 2 redone"


def test_log_stays_short_when_workers_come_and_go(snapshot, capsys):
    with watch(1, None) as watcher:
        for stage in ["waiting", "growing"] * 100:
            watcher(snapshot(stage=stage))
    assert len(capsys.readouterr().err.splitlines()) == 6


def test_terminal_gets_a_bar_with_time_left_and_stdout_is_left_alone(snapshot, use_terminal, capsys):
    terminal = use_terminal()
    with watch(1, None) as watcher:
        watcher(snapshot(done=50, growing_seconds=20.0))
        print("result")
        assert re.search("━.* 50/100 growing 2.5/s, 20s left", without_escapes(terminal.getvalue()))
    assert capsys.readouterr().out == "result\n"


def test_fits_in_threads_share_the_terminal_and_give_it_back(snapshot, use_terminal):
    terminal = use_terminal()
    together = threading.Barrier(4, timeout=10)

    def fit(index):
        with watch(1, None) as watcher:
            watcher(snapshot(estimator=f"Fit{index}"))
            together.wait()
            watcher(snapshot(estimator=f"Fit{index}", stage="done", done=100))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fit, range(4)))
    text = terminal.getvalue()
    assert set(re.findall(r"Fit(\d) ━+ 100/100 done", without_escapes(text))) == set("0123")
    assert (text.count(HIDE_CURSOR), text.count(SHOW_CURSOR)) == (1, 1)
    assert sys.stderr is terminal


def test_notebook_gets_one_line_redrawn_in_place(snapshot, capsys, monkeypatch):
    monkeypatch.setattr(builtins, "get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    with watch(1, None) as watcher:
        watcher(snapshot(done=50, growing_seconds=20.0))
        watcher(snapshot(stage="done", done=100))
    _, growing, done = without_escapes(capsys.readouterr().err).split("\r")
    assert re.fullmatch(".*━.* 20s left *", growing)
    assert re.fullmatch(".* 100/100 done .*\n", done)
    assert len(done) == len(growing) + 1


def test_closed_stderr_neither_fails_a_fit_nor_hides_its_error(snapshot, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with pytest.raises(ZeroDivisionError), watch(1, None) as watcher:
        sys.stderr.close()
        watcher(snapshot())
        raise ZeroDivisionError

"""How a job ends: a message and an exit code, with a traceback only for a fault of ours."""

import contextlib
import re
import signal
import threading
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

import click

from daskrr.errors import ClusterError, InputError


class BadInput(click.ClickException):
    exit_code = 2


class ScoreTooLow(click.ClickException):
    exit_code = 3


class ClusterFailed(click.ClickException):
    exit_code = 4


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a job as Ctrl-C does: tasks are cancelled and partial outputs removed."""


class Verbs(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _unwinding_on_sigterm(), _plain_warnings():
                return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            cause = signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT
            click.echo(f"Stopped by {cause.name}.", err=True)
            ctx.exit(128 + cause)
        except BrokenPipeError:  # Click ends quietly when the reader of stdout has left.
            raise
        except ClusterError as error:
            raise ClusterFailed(message_of(error)) from error
        except (InputError, OSError) as error:
            raise BadInput(message_of(error)) from error
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}") from error


def message_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return public(f"{error.strerror}: {error.filename}")
    return public(str(error) or type(error).__name__)


def public(text: str) -> str:
    """`text` without the users, passwords and queries of its URLs."""
    if "://" not in text:
        return text
    from daskrr.files.sources import public_name

    return re.sub(r"://[^\s'\"]+", lambda url: public_name(url[0]), text)


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """One line each, with no place in our source. A stream of batches warns of a column once."""
    shown = set()

    def show(message: Any, *_: Any) -> None:
        if (start := str(message).partition(", such as")[0]) not in shown:
            shown.add(start)
            click.echo(f"Warning: {message}", err=True)

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def terminate(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A second one ends the job at once.
        raise Terminated

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        yield

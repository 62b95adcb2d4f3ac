"""Keep a fit's seed, pilot and finished members in a folder, so that the same call can go on after a crash."""

import contextlib
import hashlib
import os
from dataclasses import astuple, fields
from typing import Any

from daskrr.learn.plan import PilotResult, Style
from daskrr.model.member import Member
from daskrr.storage.archive import ModelFileError, read_archive, write_archive
from daskrr.storage.atomic import atomic_write, check_writable, filesystem_of
from daskrr.version import __version__


class Checkpoint:
    """One fit's subfolder. Only the client reads and writes it. Another run of the job may remove it at any time."""

    def __init__(self, root: str | os.PathLike[str], identity: Any) -> None:
        """`identity` is whatever decides the members; its `repr` names the subfolder."""
        name = hashlib.sha256(repr((__version__, identity)).encode()).hexdigest()[:24]
        self.url = f"{os.fspath(root).rstrip('/')}/{name}"
        self._files, self._path = filesystem_of(self.url, None)
        self._plan: dict[str, Any] = {}

    def read_plan(self) -> tuple[int, PilotResult] | None:
        if (content := self._read("plan")) is None:
            return None
        styles = tuple(Style(*style) for style in content["pilot"].pop("styles"))
        return content["seed"], PilotResult(**content["pilot"], styles=styles)

    def begin(self, seed: int, pilot: PilotResult, count: int, n_features: int) -> dict[int, Member]:
        """Store the plan, and return the members below `count`. Those of a damaged file are grown again."""
        parts = {field.name: getattr(pilot, field.name) for field in fields(pilot)}
        self._plan = {"seed": seed, "pilot": parts | {"styles": list(map(astuple, pilot.styles))}}
        members: dict[int, Member] = {}
        self._write("plan", self._plan)
        with contextlib.suppress(FileNotFoundError):
            for name in (path.rpartition("/")[2] for path in self._files.ls(self._path, detail=False)):
                listed = (self._read(name) or []) if name.startswith(f"members-{seed}-") else []
                members |= {index: Member(block) for index, block in listed if index < count}
        return {index: own for index, own in members.items() if own.is_sound(n_features)}

    def write_members(self, members: dict[int, Member]) -> None:
        """The name holds the seed, since two fits with no `random_state` may share a subfolder."""
        name = f"members-{self._plan['seed']}-{min(members)}-{max(members)}"
        self._write(name, [(index, member.block) for index, member in members.items()])

    def _read(self, name: str) -> Any:
        try:
            return read_archive(self._files.cat_file(f"{self._path}/{name}"))
        except (FileNotFoundError, ModelFileError):
            return None

    def _write(self, name: str, content: Any) -> None:
        for tries_left in 2, 1, 0:  # The folder may vanish between any two of these steps.
            with contextlib.suppress(*[FileNotFoundError] * tries_left):
                if name != "plan" and not self._files.exists(f"{self._path}/plan"):
                    self._write("plan", self._plan)
                self._files.makedirs(self._path, exist_ok=True)
                with atomic_write(f"{self.url}/{name}") as file:
                    return write_archive(file, content)


def check_checkpoint(root: str | os.PathLike[str]) -> None:
    """Fail before any work if the folder cannot be written."""
    try:
        files, path = filesystem_of(os.fspath(root), None)
        bucket = path.partition("/")[0]  # Making the folder would make it too.
        if bucket and not os.path.isabs(path) and not files.exists(bucket):
            raise FileNotFoundError(f"there is no bucket {bucket!r}. Create it first")
        files.makedirs(path, exist_ok=True)
        check_writable(f"{os.fspath(root).rstrip('/')}/plan")
    except OSError as error:
        raise OSError(f"checkpoint is not a folder that can be written: {error}") from error


def clear_checkpoint(url: str) -> None:
    """Remove one fit's subfolder. Its name is no pattern, whatever it holds."""
    files, path = filesystem_of(url, None)
    with contextlib.suppress(FileNotFoundError):
        for name in files.find(path):
            files.rm_file(name)
        if files.exists(path):
            files.rmdir(path)

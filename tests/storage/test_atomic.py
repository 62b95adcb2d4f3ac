import os
import stat

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from daskrr.storage.atomic import atomic_write, check_writable


@pytest.fixture(params=["", "file://", "memory://"])
def target(request, tmp_path):
    url = f"{request.param}{tmp_path}/model.bin"
    with fsspec.open(url, "wb") as file:
        file.write(b"old")
    return url


def folder_contents(url):
    filesystem, path = fsspec.core.url_to_fs(url)
    return [filesystem.cat_file(name) for name in filesystem.find(os.path.dirname(path))]


def test_file_is_replaced_only_when_the_block_ends(target):
    with atomic_write(target) as file:
        file.write(b"new")
        assert b"old" in folder_contents(target)
    assert folder_contents(target) == [b"new"]


def test_interrupted_write_leaves_the_old_file_and_nothing_else(target):
    with pytest.raises(KeyboardInterrupt), atomic_write(target) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert folder_contents(target) == [b"old"]


def test_caller_may_close_the_file(target):
    with atomic_write(target) as file, file:
        file.write(b"new")
    assert folder_contents(target) == [b"new"]


def test_check_changes_nothing(target):
    check_writable(target)
    assert folder_contents(target) == [b"old"]


@pytest.mark.parametrize(
    ("path", "message"),
    [("{}/absent/m", "doesn't exist"), ("{}", "is a folder"), ("{}/new/", "is a folder"), ("nope://{}/m", "nope://")],
)
def test_check_names_what_is_wrong_with_a_path(tmp_path, path, message):
    with pytest.raises(OSError, match=message):
        check_writable(path.format(tmp_path))


def test_link_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"old")
    real.chmod(0o600)
    link.symlink_to(real)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (True, b"new", 0o600)


def test_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


class Stubborn(MemoryFileSystem):
    """As in WebHDFS, a move onto a file that exists does nothing."""

    protocol = "stubborn"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("stubborn://"))

    def mv(self, source, target):
        if not self.exists(target):
            self.store[target] = self.store.pop(source)


@pytest.mark.parametrize("url", ["stubborn://{}/model", "memory://{}/model[1]"])
def test_remote_file_is_replaced_whatever_its_back_end_moves(tmp_path, url):
    fsspec.register_implementation("stubborn", Stubborn, clobber=True)
    url = url.format(tmp_path)
    for contents in b"old", b"new":
        check_writable(url)
        with atomic_write(url) as file:
            file.write(contents)
    assert folder_contents(url) == [b"new"]

import pytest

from daskrr import read_table
from daskrr.files import dataset, delimited, parquet


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it with the given options."""

    def save_and_read(contents, name="data.csv", **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_table(tmp_path / name, **options)

    return save_and_read


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Make a file of a few kilobytes count as large."""
    monkeypatch.setattr(dataset, "SMALL_BYTES", 1000)
    monkeypatch.setattr(dataset, "PIECE_BYTES", 1500)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 700)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 400)

"""What a fresh process imports, and where it finds its kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import daskrr
from daskrr.kernels.compiler import KERNELS

PACKAGE = Path(daskrr.__file__).parent
COMMAND = "from daskrr.cli import main; main({}.split(), standalone_mode=False)"


def imported_by(code):
    report = "import sys, threading; print('', threading.active_count(), *sys.modules)"
    done = subprocess.run([sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True, check=True)
    threads, *modules = done.stdout.splitlines()[-1].split()
    return int(threads), set(modules)


def test_help_imports_nothing_heavy():
    _, modules = imported_by(COMMAND.format("'fit --help'"))
    assert "click" in modules and not modules & {"numpy", "pandas", "dask", "numba", "sklearn", "pyarrow"}


def test_dask_offers_the_command_as_rr():
    done = subprocess.run([sys.executable, "-m", "dask", "rr", "--help"], capture_output=True, text=True, check=True)
    assert "importances" in done.stdout


def test_predict_verb_needs_no_scikit_learn_or_cluster(fit):
    fit()
    _, modules = imported_by(COMMAND.format("'predict model houses.csv --out out.csv'"))
    assert Path("out.csv").exists() and not modules & {"sklearn", "dask.dataframe", "distributed"}


def test_model_file_is_read_without_scikit_learn_pandas_or_dask(fit):
    fit()
    _, modules = imported_by("from daskrr.storage.model_file import read_model; read_model('model')")
    assert not modules & {"sklearn", "pandas", "dask", "fsspec"}


def test_load_and_predict_import_no_cluster_library_and_start_no_pool(fit):
    fit()
    row = {"area": 80, "age": None, "town": "Oak", "listed": "2024-01-05"}
    threads, modules = imported_by(f"import daskrr; assert daskrr.load('model').predict({row})[0] > 0")
    assert threads == 1 and not modules & {"distributed", "dask_ml", "bokeh"}


@pytest.fixture
def predict_with_no_writable_folder(fit, run):
    """Runs `daskrr predict` from a copy of the package. Root may write in any folder, so dead links stand where
    the cache folders would go."""
    fit()
    shutil.copytree(PACKAGE, "daskrr", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in "daskrr/kernels/__pycache__", "home":
        Path(blocked).symlink_to("absent/folder")
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "TMPDIR"], str(Path("home").absolute()))
    line = "predict model houses.csv --out -"

    def predict(**settings):
        command = [sys.executable, "-m", "daskrr", *line.split()]
        done = subprocess.run(command, env=os.environ | nowhere | settings, capture_output=True, text=True)
        assert done.stdout == run(line).stdout, done.stderr
        return done.stderr

    return predict


def test_predict_compiles_for_itself_where_no_folder_is_writable(predict_with_no_writable_folder):
    assert "compiling" in predict_with_no_writable_folder()


def test_cache_that_compile_filled_is_used_though_read_only(predict_with_no_writable_folder, run):
    assert "kernels are ready" in run("compile").stdout

    # As when an image is built: the cache is beside the package, and neither may change.
    cache = Path("daskrr/kernels/__pycache__")
    cache.unlink()
    for folder in {kernel.folder for kernel in KERNELS}:
        shutil.copytree(folder, cache, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.pyc"))
    cache.chmod(0o555)
    try:
        assert "compiling" not in predict_with_no_writable_folder()
    finally:
        cache.chmod(0o755)

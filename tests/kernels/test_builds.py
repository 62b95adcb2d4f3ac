"""The kernels under other builds, and the rules that every kernel keeps."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.event import install_recorder

import daskrr
from daskrr.kernels.applying.scale import widen_range

ROOT = Path(__file__).parents[2]
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": "1"}

FINGERPRINT = """
import hashlib, numpy as np, daskrr
rng = np.random.default_rng(0)
X = rng.standard_cauchy((1500, 70)); y = np.arctan(X[:, :5]).sum(1); labels = np.digitize(y, [-2, -1, 0, 1])
digest = hashlib.sha256()
for rotation in "guided", "haar":
    model = daskrr.RandomRotationRegressor(10, rotation=rotation, random_state=0).fit(X, y)
    digest.update(model.predict(X + 0.1)); digest.update(model.feature_importances_)
model = daskrr.RandomRotationClassifier(10, criterion="entropy", oob_score=True, random_state=0).fit(X, labels)
digest.update(model.predict_proba(X + 0.1)); digest.update(model.feature_importances_)
print(digest.hexdigest())
"""


def python(*args, cwd=ROOT, **environment):
    command = [sys.executable, *args]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)


def test_properties_hold_on_a_generic_cpu_with_bounds_checks():
    run = python("-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/kernels/test_properties.py", **GENERIC)
    assert run.returncode == 0, run.stdout


def test_bounds_checks_catch_a_short_array():
    code = (
        "import numpy as np; from daskrr.kernels.applying.scale import widen_range; short = np.zeros(4, 'f4');"
        "widen_range(np.zeros((2, 8), 'f4'), 8, short, short)"
    )
    assert "IndexError" in python("-c", code, **GENERIC).stderr


def test_a_generic_cpu_with_one_blas_thread_gives_the_same_bits():
    native = python("-c", FINGERPRINT, OPENBLAS_NUM_THREADS="2")
    generic = python("-c", FINGERPRINT, **GENERIC, OPENBLAS_NUM_THREADS="1")
    assert len(native.stdout.strip()) == 64, native.stderr
    assert generic.stdout == native.stdout, generic.stderr


def test_no_form_of_input_compiles_a_kernel_again():
    X = np.random.default_rng(0).normal(size=(200, 4))
    frozen = X.copy()
    frozen.flags.writeable = False
    daskrr.RandomRotationRegressor(3).fit(X, X[:, 0]).predict(X)
    with install_recorder("numba:compile") as compilations:
        for table in frozen, np.asfortranarray(X), X.astype(np.float32)[:, ::-1], X.astype(int):
            daskrr.RandomRotationRegressor(3).fit(table, frozen[:, 0]).predict(table)
        assert not compilations.buffer
        widen_range.compile_afresh()
        assert compilations.buffer


USE_A_KERNEL = (
    "import numpy as np; from daskrr.kernels.applying.link import exponentiate as kernel;"
    "x = np.zeros(1); kernel(x); print(x[0], kernel.folder)"
)


@pytest.fixture
def package_copy(tmp_path):
    shutil.copytree(ROOT / "daskrr", tmp_path / "daskrr", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-200] + bytes(200)], ids=["empty", "altered"])
def test_a_damaged_file_in_the_cache_is_compiled_again_and_mended(package_copy, spoil):
    def use():
        run = python("-c", USE_A_KERNEL, cwd=package_copy, NUMBA_CACHE_DIR=str(package_copy / "cache"))
        assert run.stdout.startswith("1.0"), run.stderr
        return "compiling" in run.stderr

    assert use()
    (file,) = package_copy.glob("cache/*/*")
    file.write_bytes(spoil(file.read_bytes()))
    assert [use(), use()] == [True, False]


def test_kernels_compile_and_are_kept_when_daskrr_is_in_a_zip(package_copy):
    archive = shutil.make_archive(package_copy / "zipped", "zip", package_copy, "daskrr")
    code = f"import sys; sys.path.insert(0, {archive!r}); {USE_A_KERNEL}"
    runs = [python("-c", code, XDG_CACHE_HOME=str(package_copy / "home"), NUMBA_CACHE_DIR="") for _ in range(2)]
    assert [run.stdout.split() for run in runs] == [["1.0", str(package_copy / "home" / "daskrr")]] * 2, runs[0].stderr
    assert ["compiling" in run.stderr for run in runs] == [True, False]


@pytest.mark.parametrize("gone", ["compiler.CompileResult._reduce", "codegen.CPUCodegen.magic_tuple"])
def test_kernels_work_uncached_if_numba_moves_a_private_name(package_copy, gone):
    run = python("-c", f"import numba.core.codegen; del numba.core.{gone}; {USE_A_KERNEL}", cwd=package_copy)
    assert run.stdout.split() == ["1.0", "None"], run.stderr


def test_a_kernel_refuses_a_wrong_dtype_or_layout():
    ends = np.zeros(8, np.float32)
    with pytest.raises(TypeError, match="float32"):
        widen_range(np.zeros((2, 8)), 8, ends, ends)
    with pytest.raises(ValueError, match="contiguous"):
        widen_range(np.zeros((8, 2), np.float32).T, 8, ends, ends)


def test_importing_compiles_nothing():
    code = (
        "import daskrr; daskrr.RandomRotationRegressor; from daskrr.kernels.compiler import KERNELS;"
        "print(len(KERNELS) > 5, any(kernel._entry for kernel in KERNELS))"
    )
    assert python("-c", code).stdout.split() == ["True", "False"]

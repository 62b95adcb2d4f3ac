import copy
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import daskrr
from daskrr.kernels.growing import grow
from tests.kernels import arm

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, arm.TOOLS)), reason="needs Debian's qemu-user and binutils-aarch64-linux-gnu"
)


@pytest.fixture(scope="module")
def code():
    """What Numba emits for a CPU that, like every ARM one, lacks AVX-512."""
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    return subprocess.run(
        [sys.executable, arm.__file__], env=generic, capture_output=True, text=True, check=True
    ).stdout


@pytest.fixture
def trees(monkeypatch):
    """The grower's arguments for a few default members, with the splits and leaves that it gave here."""
    rng, calls, kernel = np.random.default_rng(0), [], grow._grow
    X = rng.normal(size=(3000, 12))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, 3000)

    def recorded(*arguments):
        before, count = copy.deepcopy(arguments), kernel(*arguments)
        calls.append((before, arguments[-2][:count].copy(), arguments[-1].copy()))
        return count

    monkeypatch.setattr(grow, "_grow", recorded)
    daskrr.RandomRotationRegressor(2, random_state=0, n_jobs=1).fit(X, y)
    members = calls[-2:]
    classifier = daskrr.RandomRotationClassifier(2, criterion="entropy", random_state=0, n_jobs=1)
    classifier.fit(X, np.digitize(y, [-1, 0, 1]), rng.random(3000))
    return members + calls[-2:]


@pytest.mark.parametrize("cpu", ["neoverse-v1", "apple-m1"])
def test_an_arm_cpu_grows_the_same_trees(code, trees, tmp_path, cpu):
    compiled = arm.compile_for(cpu, code, tmp_path / "grower.o")
    for arguments, splits, leaf_of_row in trees:
        *_, found_splits, found_leaves = arm.run_grower(compiled, arguments, tmp_path)
        assert len(splits) > 100
        np.testing.assert_array_equal(found_splits[: splits.size], splits.ravel())
        np.testing.assert_array_equal(found_leaves, leaf_of_row)

"""Time daskrr beside its peers, in one run on the same cores. Prints Markdown.

    python benchmarks/speed.py --data DIR            # every part
    python benchmarks/speed.py fit --only 100k×20    # one part, some cases

A cell is time, the rise in peak memory, and test error (squared error or Brier score). `~` marks a peer that
grew fewer trees to stay within `--budget`; its time and memory are extrapolated to 100.
"""

import argparse
import importlib
import platform
from pathlib import Path

import forests
import numba
import numpy as np
import paths
import published
from measure import apart

import daskrr

PARTS = {
    "fit": forests.fit_and_predict,
    "one-row": forests.one_row,
    "others": forests.others,
    "same-method": forests.same_method,
    "published": published.published,
    "floor": paths.floor,
    "extras": paths.extras,
    "growth": paths.growth,
    "start-up": paths.start_up,
    "interfaces": paths.interfaces,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, help="a folder of real tables, as for accuracy.py")
    parser.add_argument("--only", action="append", help="cases whose name holds this text")
    parser.add_argument(
        "--budget", type=float, default=2, help="seconds for a peer's fit; the fastest gets ten times that"
    )
    parser.add_argument("--members", type=int, default=20, help="for the parts 'published' and 'interfaces'")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    for module in "sklearn.ensemble", "sklearnex.ensemble", "ydf":  # Once, and not in every forked process.
        importlib.import_module(module)
    X = np.random.default_rng(0).normal(size=(100, 4))
    daskrr.RandomRotationClassifier(2, n_jobs=1).fit(X, np.arange(100) % 4).predict(X)
    print(f"{platform.machine()}, kernels for {numba.config.CPU_NAME or 'this CPU'}, {options.threads} threads")
    for name in options.parts or PARTS:
        print(f"\n## {name}: {PARTS[name].__doc__}", flush=True)
        apart(lambda name=name: PARTS[name](options))


if __name__ == "__main__":
    main()

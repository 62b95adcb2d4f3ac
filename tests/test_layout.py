import ast
import graphlib
import re
from pathlib import Path

import daskrr

LAYERS = [
    "cli",
    "explain",
    "estimators",
    "monitoring",
    "pipeline",
    "files",
    "storage",
    "learn",
    "execution",
    "model",
    "table",
    "kernels",
]
PACKAGE = Path(daskrr.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which this test cannot follow"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_subpackage_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_imports_point_down_only():
    upward = [
        (str(path.relative_to(PACKAGE)), name)
        for place, layer in enumerate(LAYERS)
        for path in (PACKAGE / layer).rglob("*.py")
        for name in imported(path)
        if name.startswith("daskrr.") and name.split(".")[1] in LAYERS[:place]
    ]
    assert upward == []


def test_every_public_name_imports():
    assert all(getattr(daskrr, name) for name in daskrr.__all__)


def modules():
    """Each module's name, and all that it imports, inside functions too."""
    for path in PACKAGE.rglob("*.py"):
        if path.name != "__init__.py":
            yield ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts), list(imported(path))


def test_no_import_cycle():
    imports = dict(modules())
    graph = {
        name: {other for own in found for other in (own, own.rpartition(".")[0]) if other in imports}
        for name, found in imports.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(imports)


def test_models_and_algorithms_know_no_dask():
    below = [(name, own) for name, found in modules() for own in found if own.startswith(("dask.", "distributed"))]
    assert [pair for pair in below if pair[0].split(".")[1] in ("learn", "model", "kernels")] == []


def test_private_names_of_dask_and_numba_stay_in_one_module_each():
    private = re.compile(
        r"(dask|distributed|numba)\b.*\._|numba\.core|dask\.base|dask_expr|distributed\.(http|dashboard)"
    )
    users = {name for name, found in modules() if any(map(private.match, found))}
    assert users == {"daskrr.execution.internals", "daskrr.kernels.internals"}

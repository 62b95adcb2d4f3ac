import ast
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

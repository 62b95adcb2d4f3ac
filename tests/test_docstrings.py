"""What an editor shows of the public names."""

import ast
import doctest
import inspect
import re
from pathlib import Path

import pytest

import daskrr

PUBLIC = [own for name in daskrr.__all__ if callable(own := getattr(daskrr, name))]


def methods(cls):
    found = inspect.getmembers(cls, inspect.isfunction)
    return [own for name, own in found if not name.startswith("_") and own.__module__.startswith("daskrr")]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda own: own.__name__)
def test_every_parameter_is_described(public):
    is_error = inspect.isclass(public) and issubclass(public, Exception)
    assert inspect.getdoc(public)
    for own in [] if is_error else [public, *methods(public)]:
        lines = re.findall(r"^\**(\w+(?:, \w+)*)(?: :.*)?$", inspect.getdoc(own) or "", re.MULTILINE)
        described = {name for line in lines for name in line.split(", ")}
        assert inspect.getdoc(own), own
        assert set(inspect.signature(own).parameters) - {"self"} <= described, own


@pytest.mark.parametrize("cls", [own for own in PUBLIC if hasattr(own, "fit")])
def test_an_estimators_example_runs(cls):
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {}, cls.__name__, None, 0)
    assert doctest.DocTestRunner().run(example) == (0, len(example.examples))
    assert example.examples


def test_an_editor_can_follow_every_public_name():
    imports = (node for node in ast.walk(ast.parse(Path(daskrr.__file__).read_text())) if hasattr(node, "module"))
    assert set(daskrr.__all__) <= {alias.name for node in imports for alias in node.names}

"""Build an ONNX graph by arithmetic on its values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from daskrr.version import __version__

DOUBLE, FLOAT, TEXT = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.STRING
_ML = "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 18, _ML: 4}, 9


@dataclass(frozen=True, eq=False)
class Value:
    graph: "Graph"
    name: str

    __array_ufunc__ = None

    def __add__(self, other: Any) -> "Value":
        return self.graph("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph("Sub", self, other)

    def __mul__(self, other: Any) -> "Value":
        return self.graph("Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph("Div", self, other)

    def cast(self, kind: int) -> "Value":
        return self.graph("Cast", self, to=kind)


class Graph:
    """Users' names are only ever those of inputs. All others are made to differ from them."""

    def __init__(self, taken: list[str]) -> None:
        self.proto, self._taken, self._count = ModelProto(ir_version=_IR_VERSION), set(taken), 0
        self.proto.producer_name, self.proto.producer_version, self.proto.graph.name = "daskrr", __version__, "model"
        self.proto.opset_import.extend(helper.make_opsetid(*own) for own in _OPSETS.items())

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """An input that is not a `Value` is a constant: an array as it is, or a number as float64."""
        names = [self._as_value(own).name for own in inputs]
        domain = _ML if operator in ("LabelEncoder", "TreeEnsembleRegressor") else ""
        node = self.proto.graph.node.add(op_type=operator, domain=domain, input=names, output=[self._new_name()])
        for name, value in attributes.items():
            if isinstance(value, np.ndarray) and not name.endswith("tensor"):  # `helper` would check each item.
                field = {"i": "ints", "f": "floats", "S": "strings"}[value.dtype.kind]
                getattr(node.attribute.add(name=name, type=field.upper()), field).extend(value.tolist())
            else:
                own = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(name, own))
        return Value(self, node.output[0])

    def input(self, name: str, kind: int, width: int) -> Value:
        self.proto.graph.input.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: Any, *widths: int) -> None:
        name, kind = self._free(name), helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.proto.graph.node.add(op_type="Identity", input=[value.name], output=[name])
        self.proto.graph.output.append(helper.make_tensor_value_info(name, kind, ["rows", *widths]))

    def _as_value(self, given: Any) -> Value:
        if isinstance(given, Value):
            return given
        array = given if isinstance(given, np.ndarray) else np.array(given, np.float64)
        self.proto.graph.initializer.append(numpy_helper.from_array(array, name := self._new_name()))
        return Value(self, name)

    def _new_name(self) -> str:
        self._count += 1
        return self._free(f"daskrr/{self._count}")

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        return name


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)

"""The axes of a plugin's tensors: lengths, the names of sizes, and expressions such as "2 * width"."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from assay._errors import Refused

Axis = int | str

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


def _parsed(text: str) -> ast.expr:
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        tree = ast.Constant(None)
    for node in ast.walk(tree):
        is_number = isinstance(node, ast.Constant) and type(node.value) is int
        if not (is_number or isinstance(node, ast.Name | ast.Load | ast.BinOp) or type(node) in _OPERATORS):
            raise ValueError(f"an axis is made of sizes, whole numbers, +, -, * and //, unlike {text!r}")
    return tree


def sizes_in(axis: Axis) -> list[str]:
    if isinstance(axis, int) or axis.isidentifier():
        return [] if isinstance(axis, int) else [axis]
    return [node.id for node in ast.walk(_parsed(axis)) if isinstance(node, ast.Name)]


def length_of(axis: Axis, sizes: Mapping[str, Any]) -> int:
    def value(node: Any) -> int:
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        return int(sizes[node.id] if isinstance(node, ast.Name) else node.value)

    if isinstance(axis, int) or axis.isidentifier():
        return axis if isinstance(axis, int) else int(sizes[axis])
    try:
        length = value(_parsed(axis))
    except ZeroDivisionError:
        length = -1
    if length < 0:
        raise Refused("params", f"give no length for {axis}")
    return length


def for_engine(axes: tuple[Axis, ...], sizes: Mapping[str, Any]) -> list[Axis]:
    """It binds an axis only to a size's own name."""
    return [axis if isinstance(axis, str) and axis.isidentifier() else length_of(axis, sizes) for axis in axes]

"""Nested arguments, results and state, taken apart into leaves that are known by their paths."""

import dataclasses
import enum
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

Path = tuple[int | str, ...]
Leaves = dict[Path, Any]


class Field(str):
    """A named tuple's, which is also a position."""


class Attribute(str):
    """That of an object which isn't declared as a container, and so may hold much besides data."""


_ATOMS = (str, bytes, int, float, complex, type(None), type, enum.Enum, ModuleType)
_ARRAY_LIBRARIES = ("torch", "numpy", "cupy", "jax", "jaxlib", "triton")


def _is_plain_object(value: object) -> bool:
    """Python's own objects and those of the array libraries are handles, such as files and streams."""
    package = type(value).__module__.partition(".")[0]
    is_foreign = package in _ARRAY_LIBRARIES or (package in sys.stdlib_module_names and package != "builtins")
    if isinstance(value, SimpleNamespace):
        return True
    return hasattr(value, "__dict__") and not callable(value) and not is_foreign and not hasattr(value, "__dlpack__")


def _children(value: Any) -> Iterable[tuple[int | str, Any]] | None:
    if isinstance(value, _ATOMS):
        return None
    if isinstance(value, tuple) and len(names := getattr(value, "__match_args__", ())) == len(value):
        return zip(map(Field, names), value, strict=True)
    if isinstance(value, list | tuple | deque):
        return enumerate(value)
    if isinstance(value, Mapping):
        # An optimiser's state is keyed by tensors, which have no names.
        return [(i if hasattr(key, "shape") else str(key), each) for i, (key, each) in enumerate(value.items())]
    if (torch := sys.modules.get("torch")) is not None:
        if isinstance(value, torch.Tensor):
            return None
        from assay._torch_private import children_of

        if (known := children_of(value)) is not None:
            return known
    if dataclasses.is_dataclass(value):
        return [(each.name, getattr(value, each.name, None)) for each in dataclasses.fields(value)]
    return [(Attribute(name), each) for name, each in vars(value).items()] if _is_plain_object(value) else None


def walk(value: object, root: Path = (), nodes: list[Any] | None = None) -> Iterator[tuple[Path, Any]]:
    """Every leaf but None. `nodes` collects what holds them."""
    return _visit(value, root, [] if nodes is None else nodes, set())


def _visit(value: object, path: Path, nodes: list[Any], entered: set[int]) -> Iterator[tuple[Path, Any]]:
    if (children := _children(value)) is None:
        if value is not None:
            yield path, value
    elif id(value) not in entered:
        entered.add(id(value))
        nodes.append(value)
        for step, child in children:
            yield from _visit(child, (*path, step), nodes, entered)
        if isinstance(value, tuple | list | dict):  # One that stands twice counts twice
            entered.discard(id(value))


def path_text(path: Path) -> str:
    return ".".join(map(str, path))


def _by_names(paths: Iterable[Path], with_fields: bool) -> dict[Path, list[Path]]:
    groups: dict[Path, list[Path]] = {}
    for path in paths:
        names = tuple(step for step in path if isinstance(step, str) and (with_fields or type(step) is not Field))
        groups.setdefault(names, []).append(path)
    return groups


def arranged(paths: Sequence[Path], like: Sequence[Path]) -> list[Path] | None:
    """In the order of their counterparts: by key where both sides have keys, and otherwise by position."""
    for with_fields in (True, False):
        own, wanted = _by_names(paths, with_fields), _by_names(like, with_fields)
        if {names: len(each) for names, each in own.items()} == {names: len(each) for names, each in wanted.items()}:
            pairs = dict(pair for names in own for pair in zip(wanted[names], own[names], strict=True))
            return [pairs[path] for path in like]
    has_no_keys = not any(own) or not any(wanted)
    return list(paths) if has_no_keys and len(paths) == len(like) else None

"""The variables that a callable refers to: in its closure, its defaults, its globals and its attributes."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MethodType
from typing import Any


def is_module(function: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(function, torch.nn.Module)


class Variable:
    """One that a function refers to. A constant has no way to be set."""

    def __init__(
        self, name: str, get: Callable[[], Any], set_: Callable[[Any], object] | None = None, scope: object = None
    ) -> None:
        self.name, self.get, self._set, self.scope, self.original = name, get, set_, scope, get()

    @classmethod
    def in_dict(cls, name: str, scope: dict[str, Any]) -> "Variable":
        return cls(name, functools.partial(scope.get, name), functools.partial(scope.__setitem__, name), scope)

    @classmethod
    def in_attribute(cls, name: str, scope: object, attribute: str) -> "Variable":
        return cls(
            name, functools.partial(getattr, scope, attribute), functools.partial(setattr, scope, attribute), scope
        )

    def set(self, value: object) -> None:
        if self._set and value is not self.get():
            self._set(value)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _variables_in_partial(partial: Any) -> Iterator[Variable]:
    def set_arguments(arguments: tuple[Any, ...]) -> None:
        partial.__setstate__((partial.func, arguments, partial.keywords, vars(partial)))

    yield Variable("function", lambda: partial.func, scope=partial)
    yield Variable("arguments", lambda: partial.args, set_arguments, partial)
    yield from (Variable.in_dict(name, partial.keywords) for name in partial.keywords)


def _is_users(name_of_module: str) -> bool:
    return name_of_module.partition(".")[0] not in ("torch", "triton", "assay", "builtins")


def _variables_in(function: Any) -> Iterator[Variable]:
    if isinstance(function, functools.partial):
        yield from _variables_in_partial(function)
    elif inspect.ismethod(function):
        yield Variable("self", lambda: function.__self__, scope=function.__self__)
    elif isinstance(function, FunctionType):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It is not yet assigned
                yield Variable.in_attribute(name, cell, "cell_contents")
        yield from (Variable.in_attribute("defaults", function, each) for each in ("__defaults__", "__kwdefaults__"))
        known = function.__globals__
        if _is_users(known.get("__name__", "")):
            names = dict.fromkeys(_global_names(function.__code__))
            yield from (Variable.in_dict(name, known) for name in names if name in known)
    elif _is_callable_object(function):
        yield from (Variable.in_dict(name, vars(function)) for name in list(vars(function)))


def _is_callable_object(value: object) -> bool:
    is_instance = (
        callable(value) and hasattr(value, "__dict__") and not isinstance(value, type) and not is_module(value)
    )
    return is_instance and _is_users(type(value).__module__)


def variables_of(function: object, seen: set[int]) -> Iterator[Variable]:
    """Also those of the functions that it wraps, and of the others in its file that it calls."""
    seen.add(id(function))
    for variable in _variables_in(function):
        value = variable.original
        is_global = variable.scope is getattr(function, "__globals__", None)
        if not (isinstance(value, FunctionType | MethodType) or _is_callable_object(value)):
            yield variable
        elif id(value) not in seen and not (
            is_global and getattr(value, "__globals__", variable.scope) is not variable.scope
        ):
            yield from variables_of(value, seen)

"""All that one call of a user's function does: what it returns, and what it leaves in its arguments and modules."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from assay._errors import users_code
from assay._slots import Array
from assay._trees import Attribute, Leaves, Path, walk
from assay.frameworks import framework_of

RESULT, ARGUMENT, HELD, MARKED = range(4)
"""The first step of a path. What a function holds is in its module or its closure. A marked argument goes by the name
of its slot."""


class Invocation(NamedTuple):
    """A user's function with its arguments."""

    run: Callable[[], object]
    state: Callable[[], Leaves]
    """The leaves of its arguments and of what it holds, as they are now."""
    scope: Callable[[], AbstractContextManager[object]] = nullcontext
    """It must surround the other two, and a backward pass, which may call a module again."""


Invoke = Callable[[Mapping[str, Array]], Invocation]
"""From the tensors, which are given by name."""


def by_name(function: Callable[[Mapping[str, Array]], object], whose: str) -> Invoke:
    def invoke(arrays: Mapping[str, Array]) -> Invocation:
        def run() -> object:
            with users_code(whose):
                return function(arrays)

        return Invocation(run, lambda: {(ARGUMENT, name): each for name, each in arrays.items()})

    return invoke


def is_number(value: object) -> bool:
    return type(value) in (bool, int, float)


def as_real_array(value: object) -> Any:
    """A complex array is compared as pairs of reals. NumPy gives a scalar where others give an array without axes."""
    numpy = sys.modules.get("numpy")
    array = numpy.asarray(value) if numpy and isinstance(value, numpy.generic) else value
    framework = framework_of(array)
    return framework.as_pairs(array) if framework and framework.is_complex(array) else array


class Returned(NamedTuple):
    values: Leaves
    """Arrays and numbers."""
    texts: Leaves


def returned_in(result: object) -> Returned:
    if framework_of(result):
        return Returned({(RESULT,): result}, {})
    numpy = sys.modules.get("numpy")
    returned = Returned({}, {})
    for path, leaf in walk(result, (RESULT,)):
        is_data = not any(type(step) is Attribute for step in path)
        if framework_of(leaf) or (is_data and (is_number(leaf) or isinstance(leaf, getattr(numpy, "number", ())))):
            returned.values[path] = leaf
        elif is_data and isinstance(leaf, str):
            returned.texts[path] = leaf
    return returned


class Watch:
    """Notices which leaves a call changes, in place or by putting others in their places."""

    def __init__(self, leaves: Leaves) -> None:
        self.before = leaves
        self._copies = {
            path: (framework.count_writes(leaf), framework.snapshot(leaf))
            for path, leaf in leaves.items()
            if (framework := framework_of(leaf))
        }

    def is_overwritten(self, path: Path) -> bool:
        if (framework := framework_of(leaf := self.before.get(path))) is None:
            return False
        writes, values = self._copies[path]
        return framework.count_writes(leaf) != writes or framework.differs(leaf, values)

    def is_replaced(self, path: Path, leaf: object) -> bool:
        if leaf is self.before.get(path):
            return False
        if (framework := framework_of(leaf)) is None:
            return is_number(leaf) and not (is_number(self.before.get(path)) and leaf == self.before[path])
        return framework_of(self.before.get(path)) is not framework or not framework.equals(leaf, self._copies[path][1])

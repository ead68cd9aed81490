"""The tensors that a function holds itself: those of its module, and of the modules and tensors that it refers to."""

import inspect
import operator
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from assay._effects import HELD
from assay._errors import Unmatched
from assay._slots import Array
from assay._trees import Leaves, Path, path_text, walk
from assay.check.variables import Variable, is_module, variables_of
from assay.frameworks import framework_named

Container = dict[Any, Any] | list[Any]


def _is_tensor(value: object) -> bool:
    return isinstance(value, sys.modules["torch"].Tensor)


def _is_stateful(value: object) -> bool:
    return is_module(value) or isinstance(value, sys.modules["torch"].optim.Optimizer)


def _containers_in(node: Any) -> Iterator[Container]:
    if isinstance(node, dict | list):
        yield node
    elif hasattr(node, "__dict__"):
        yield vars(node)
        if is_module(node):
            from assay._torch_private import registries_of

            yield from registries_of(node)


def _fill(container: Container, contents: Any) -> None:
    if isinstance(container, list):
        container[:] = contents
    else:
        for key in [key for key, _ in container.items() if key not in contents]:
            del container[key]
        for key, value in contents.items():
            if key not in container or container[key] is not value:
                container[key] = value


class _Holder:
    """One variable with all that it leads to, as that was before the check."""

    def __init__(self, variable: Variable, name: str) -> None:
        self.variable, self.root = variable, (HELD, name)
        nodes: list[Any] = []
        self.original = dict(walk(variable.original, self.root, nodes))
        self.tensors = {path: each for path, each in self.original.items() if _is_tensor(each)}
        self.is_stateful = any(map(_is_stateful, nodes))
        self.registered = {id(each) for node in nodes if is_module(node) for each in node.buffers(False)}
        self.registered |= {id(each) for node in nodes if is_module(node) for each in node.parameters(False)}
        self.contents = [
            (each, list(each) if isinstance(each, list) else dict(each.items()))
            for node in nodes
            for each in _containers_in(node)
        ]

    def leaves(self) -> Leaves:
        return dict(walk(self.variable.get(), self.root))

    def may_have_changed(self) -> bool:
        """Other changes to a plain variable are the user's, such as a count of calls."""
        return self.is_stateful or any(
            _is_tensor(leaf) and leaf is not self.tensors.get(path) for path, leaf in self.leaves().items()
        )

    def put_back(self) -> None:
        self.variable.set(self.variable.original)
        for container, contents in self.contents:
            _fill(container, contents)

    def substitute(self, stand_ins: dict[int, Any], originals: dict[int, Any]) -> None:
        """`originals` gets what it takes to undo that."""

        def new(value: object) -> object:
            return _with_stand_ins(value, stand_ins, originals)

        self.variable.set(new(self.variable.get()))
        for container, _ in self.contents:
            if isinstance(container, list):
                _fill(container, list(map(new, container)))
            else:
                _fill(container, {new(key): new(each) for key, each in container.items()})


def _with_stand_ins(value: Any, stand_ins: dict[int, Any], originals: dict[int, Any]) -> Any:
    new = stand_ins.get(id(value), value)
    if new is value and isinstance(value, tuple):
        items = [_with_stand_ins(each, stand_ins, originals) for each in value]
        if any(map(operator.is_not, items, value)):
            new = type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if new is not value:
        originals[id(new)] = value
        stand_ins[id(value)] = new  # Which also keeps it alive, and so its id its own
    return new


def _may_hold_tensors(value: object) -> bool:
    """It looks no further into a variable that has none near its top, since a global can lead anywhere."""
    near = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    near = [inner for each in near[:64] for inner in (each[:64] if isinstance(each, list | tuple) else [each])]
    near = [*near, *(vars(value).values() if hasattr(value, "__dict__") and not callable(value) else ())]
    return not inspect.ismodule(value) and any(_is_tensor(each) or _is_stateful(each) for each in near)


class Held:
    def __init__(self, function: object) -> None:
        self._holders: list[_Holder] = []
        self._variables: list[Variable] = []
        if sys.modules.get("torch"):
            self._variables = (
                [Variable("self", lambda: function)] if is_module(function) else [*variables_of(function, set())]
            )
        for variable in self._variables:
            known = [holder.variable for holder in self._holders]
            is_new = not any(each.name == variable.name and each.scope is variable.scope for each in known)
            if is_new and _may_hold_tensors(variable.original):
                repeats = sum(each.name == variable.name for each in known)
                self._holders.append(_Holder(variable, variable.name + "_" * repeats))
        first_paths = {
            id(each): path for holder in self._holders[::-1] for path, each in reversed(holder.tensors.items())
        }
        self.tensors: Leaves = {
            path: each
            for holder in self._holders
            for path, each in holder.tensors.items()
            if first_paths[id(each)] == path
        }
        """Each once."""
        self._values: Leaves = {}
        self._gradients: Leaves = {}

    def is_registered(self, tensor: Array) -> bool:
        """As a module's parameter or buffer."""
        return any(id(tensor) in holder.registered for holder in self._holders)

    def leaves(self) -> Leaves:
        """As they are now."""
        return {path: leaf for holder in self._holders for path, leaf in holder.leaves().items()}

    def values_before(self) -> dict[int, Array]:
        """By the tensors' ids, while they are kept."""
        return {id(self.tensors[path]): values for path, values in self._values.items()}

    def overwritten(self) -> list[Path]:
        return [
            path
            for path, values in self._values.items()
            if framework_named("torch").differs(self.tensors[path], values)
        ]

    def restore(self, overwritten: Collection[Path], compared: Collection[Path] = ()) -> None:
        """Modules whole. Another variable only if it is compared, since a cache's key may lie out of sight."""
        roots = {path[:2] for path in compared}
        for holder in self._holders:
            if not holder.is_stateful and holder.root not in roots:
                continue
            holder.put_back()
            with sys.modules["torch"].inference_mode():
                for path in holder.tensors.keys() & overwritten:
                    self.tensors[path].data.copy_(self._values[path])
            for path in holder.tensors.keys() & self._gradients.keys():
                gradient = self._gradients[path]
                self.tensors[path].grad = None if gradient is None else gradient.clone()

    @contextmanager
    def kept(self, compared: Collection[Path]) -> Iterator[None]:
        """For a kernel, which runs on the user's own tensors. `compared` may grow meanwhile."""
        self._values = {path: each.detach().clone() for path, each in self.tensors.items() if not each.is_meta}
        own = {path: each.grad for path, each in self.tensors.items() if each.is_leaf and each.requires_grad}
        self._gradients = dict(own)
        try:
            self.restore((), compared)  # So that it works on copies of the gradients
            yield
        finally:
            self.restore(self.overwritten(), compared)
            for path, gradient in own.items():
                self.tensors[path].grad = gradient
            self._values = {}

    @contextmanager
    def replaced(self, copies: Leaves) -> Iterator[None]:
        """For a reference, which runs on copies. Whatever tensors it leaves behind would be Assay's, and so must go."""
        stand_ins = {id(each): copies[path] for path, each in self.tensors.items()}
        originals: dict[int, Any] = {}
        caches = [(each, dict(each)) for variable in self._variables if type(each := variable.get()) is dict]
        values = [variable.get() for variable in self._variables]
        try:
            for holder in self._holders:
                if holder.may_have_changed():  # The kernel may share it
                    holder.put_back()
            for holder in self._holders:
                holder.substitute(stand_ins, originals)
            now = self.leaves()
            if stuck := [
                path for path, each in copies.items() if now.get(path) is not each and self.tensors[path].requires_grad
            ]:
                raise Unmatched(
                    f"the reference holds {path_text(stuck[0][1:])} where no copy can take its place. "
                    "Pass it as an argument"
                )
            yield
        finally:
            for holder in self._holders:
                holder.substitute(originals, {})
                if holder.may_have_changed():
                    holder.put_back()
            for cache, contents in caches:
                if any(_may_hold_tensors(each) for key, each in cache.items() if each is not contents.get(key)):
                    _fill(cache, contents)
            pairs = list(zip(self._variables, values, strict=True))
            if any(each.get() is not value and _may_hold_tensors(each.get()) for each, value in pairs):
                for each, value in pairs:
                    each.set(value)

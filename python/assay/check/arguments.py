"""The arguments of one call, taken apart into tensors and the rest."""

import copy
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from assay._effects import ARGUMENT, as_real_array, is_number
from assay._errors import last_line
from assay._slots import Array, Role, Shape, Slot
from assay._trees import Leaves, Path, path_text, walk
from assay.check.outputs import device_name
from assay.check.variables import is_module
from assay.frameworks import Framework, framework_of

Function = Callable[..., object]

_RESERVED = {"data", "misalign", "misaligned", "strides", "strided", "after_larger", "all"}


class Marked:
    __slots__ = ("array", "has_rule", "is_fixed", "is_scratch", "role")  # Without a `__dict__`, it is a leaf

    def __init__(
        self, array: Array, role: Role, is_fixed: bool = False, is_scratch: bool = False, has_rule: bool = False
    ) -> None:
        inner = array if isinstance(array, Marked) else None
        self.array: Array = inner.array if inner else array
        self.role: Role = inner.role if inner and role == "input" else role
        self.is_fixed: bool = is_fixed or bool(inner and inner.is_fixed)
        self.is_scratch: bool = is_scratch or bool(inner and inner.is_scratch)
        self.has_rule = has_rule
        """One that Assay has found, and that an edge case keeps at other sizes."""


def out(array: Array) -> Any:
    """Marks an argument that the kernel writes into. Only its shape, type and strides count."""
    return Marked(array, "output")


def in_out(array: Array) -> Any:
    """Marks an argument that the kernel updates in place, where the reference returns the new values."""
    return Marked(array, "in_out")


def fixed(array: Array) -> Any:
    """Marks an input whose values obey a rule, such as symmetry, so that no check changes them."""
    return Marked(array, "input", is_fixed=True)


def scratch(array: Array) -> Any:
    """Marks an input that the kernel or the reference may overwrite with anything. Its gradient is still checked."""
    return Marked(array, "input", is_scratch=True)


def signature_of(function: Any) -> inspect.Signature | None:
    if is_module(function):
        from assay._torch_private import uncompiled

        function = uncompiled(function).forward
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


def plain_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")


def _overlaps(shape: Shape, strides: Shape) -> bool:
    span = 1
    for stride, length in sorted(
        (abs(stride), length) for stride, length in zip(strides, shape, strict=False) if length > 1
    ):
        if stride < span:
            return True
        span += stride * (length - 1)
    return False


def _array_in(leaf: object) -> Array:
    return leaf.array if isinstance(leaf, Marked) else leaf


@dataclass(frozen=True)
class Filled:
    """The arguments, each time anew, since a call may change their structure too."""

    args: list[Any]
    kwargs: dict[str, Any]
    by_name: dict[str, Any]
    gradients: Leaves
    """Those that parameters carry."""

    def leaves(self) -> Leaves:
        return {**dict(walk(self.by_name, (ARGUMENT,))), **self.gradients}


class Arguments:
    def __init__(
        self,
        kernel: Function,
        reference: Function | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        with_gradients: bool = True,
        names: Sequence[str] = (),
    ) -> None:
        self.kernel, self.reference, self.with_gradients = kernel, reference, with_gradients
        if not callable(kernel) or not (reference is None or callable(reference)):
            raise TypeError("the kernel and the reference must be functions or modules, not their results")
        names = names[: len(args)] or self._positional_names(len(args))
        self.positional_names, self.keywords = list(names), list(kwargs)
        self._given = {
            **{name + "_" * (name in kwargs): each for name, each in zip(names, args, strict=True)},
            **kwargs,
        }
        self.leaves: Leaves = {
            path: leaf for name, each in self._given.items() for path, leaf in walk(each, (ARGUMENT, name))
        }
        self._nested = [name for name, each in self._given.items() if self.leaves.get((ARGUMENT, name)) is not each]
        self.framework, self.gpu = self._find_device()
        self.slots: list[Slot] = []
        self.arrays: dict[str, Array] = {}
        self.fixed: set[str] = set()
        self.ruled: set[str] = set()
        self.unchecked: dict[str, str] = {}
        """Why some of their gradients are not checked."""
        self.slot_names: dict[Path, str] = {}
        self._complex: set[str] = set()
        self._carried_gradients: dict[str, str] = {}
        self._take_leaves()

    def _find_device(self) -> tuple[Framework, int | None]:
        arrays = map(_array_in, self.leaves.values())
        places = {(framework, framework.gpu_of(each)) for each in arrays if (framework := framework_of(each))}
        if not places:
            raise TypeError("none of the arguments is a PyTorch, CuPy, JAX or NumPy array")
        # Arrays on the host beside those on a GPU, such as lengths, are passed as they are.
        places = {place for place in places if place[1] is not None} or places
        if len(places) > 1:
            found = sorted(f"{framework.name} on {device_name(gpu)}" for framework, gpu in places)
            raise TypeError(f"the arrays must be of one framework and device, but they are of {' and '.join(found)}")
        return places.pop()

    def _positional_names(self, count: int) -> list[str]:
        def names_in(function: Function | None) -> list[str]:
            signature = signature_of(function)
            parameters = signature.parameters.values() if signature else ()
            return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]

        # The reference's come first, since they stay the same while the kernel is rewritten.
        candidates = [names_in(self.reference), names_in(self.kernel)]
        names = next((each for each in candidates if len(each) >= count), [])
        return [names[i] if names else f"arg{i}" for i in range(count)]

    def new_name(self, wish: str, others: Sequence[Slot] = ()) -> str:
        name = plain_name(wish) or "arg"
        name = f"_{name}" if name[0].isdigit() else name
        taken = _RESERVED | {each for slot in (*self.slots, *others) for each in (slot.name, slot.gradient)}
        while name in taken or f"d_{name}" in taken:
            name += "_"
        return name

    def _take_leaves(self) -> None:
        """Within a structure, a tensor that stands twice stays one, as in a module and its optimiser."""
        known: dict[int, str] = {}
        for path, leaf in self.leaves.items():
            array = _array_in(leaf)
            if framework_of(array) is not self.framework or self.framework.gpu_of(array) != self.gpu:
                if array is not leaf:
                    place = f"{self.framework.name} array on {device_name(self.gpu)}"
                    raise TypeError(f"{path_text(path[1:])} is marked, but is not a {place}")
            elif len(path) > 2 and id(leaf) in known:
                self.slot_names[path] = known[id(leaf)]
            else:
                name = self.slot_names[path] = self.take(leaf, path_text(path[1:]))
                known.setdefault(id(leaf), name)
                if (gradient := self.framework.gradient_of_parameter(array)) is not None:
                    self._carried_gradients[name] = self.slot_names[*path, "grad"] = self.take(gradient, f"{name}_grad")

    def take(self, value: Any, wish: str) -> str:
        marked = value if isinstance(value, Marked) else Marked(value, "input")
        framework, name = self.framework, self.new_name(wish)
        array = as_real_array(marked.array)
        try:
            type_ = framework.type_of(array)
        except TypeError as error:
            raise TypeError(f"{wish}: {error}") from None
        wants_gradient = self.with_gradients and framework.requires_gradient(marked.array)
        if wants_gradient and marked.role == "in_out":
            self.unchecked[f"d_{name}"] = "assay.in_out has no gradient; without it, the reference's update counts"
        is_input = marked.role == "input"
        slot = Slot(
            name,
            marked.role,
            type_,
            framework.shape_of(array),
            wants_gradient and is_input,
            is_scratch=marked.is_scratch and is_input,
            is_leaf=not marked.is_scratch and getattr(marked.array, "is_leaf", True),
        )
        self.slots.append(slot)
        self.arrays[name] = array
        if framework.is_complex(marked.array):
            self._complex.add(name)
        if marked.is_fixed or _overlaps(slot.shape, framework.strides_of(array)):
            self.fixed.add(name)
        if marked.has_rule:
            self.ruled.add(name)
            self.unchecked[f"nudged values of {name}"] = "its elements are equal in pairs, which the kernel relies on"
        return name

    def given_as(self, name: str, arrays: Mapping[str, Array]) -> Array:
        array: Array = arrays.get(name)
        if (framework := framework_of(array)) is None:
            return array
        if name in self._complex:
            array = framework.from_pairs(array)
        if name in self._carried_gradients and framework.name == "torch":
            array.grad = self.given_as(self._carried_gradients[name], arrays)
        return array

    def filled(self, arrays: Mapping[str, Array], without_outputs: bool = False) -> Filled:
        given = {name: self.given_as(name, arrays) for name in set(self.slot_names.values())}

        def stand_in(path: Path, leaf: object) -> Any:
            if path in self.slot_names:
                return given[self.slot_names[path]]
            return framework.copy(leaf) if (framework := framework_of(leaf)) else leaf

        values = {name: stand_in((ARGUMENT, name), each) for name, each in self._given.items()}
        if self._nested:
            # Told what each leaf becomes, a deep copy rebuilds any structure around them.
            memo = {id(leaf): stand_in(path, leaf) for path, leaf in reversed(self.leaves.items())}
            for name in self._nested:
                try:
                    values[name] = copy.deepcopy(self._given[name], memo)
                except Exception as error:
                    raise TypeError(f"{name} can't be copied, as each call needs: {last_line(error)}") from None
        if without_outputs:
            values = {name: each for name, each in values.items() if not self._is_output(self._given[name])}
        gradients = {path: given[name] for path, name in self.slot_names.items() if path not in self.leaves}
        return Filled(*self._for_call(values), values, gradients)

    def _for_call(self, values: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        args = [each for name, each in values.items() if name not in self.keywords]
        return args, {name: values[name] for name in self.keywords if name in values}

    def can_replace(self, path: Path) -> bool:
        """Whether that number is an argument, or stands directly in a tuple or a list that is one."""
        return len(path) == 2 or (len(path) == 3 and type(self._given[str(path[1])]) in (tuple, list))

    def replaced(self, others: Leaves) -> "Arguments":
        """With other tensors or numbers at those paths."""
        given = dict(self._given)
        memo = {id(leaf): leaf for leaf in self.leaves.values()}
        memo |= {id(self.leaves[path]): each for path, each in others.items() if not is_number(each)}
        given |= {name: copy.deepcopy(given[name], memo) for name in self._nested}
        for path, each in others.items():
            name = str(path[1])
            if len(path) == 2:
                given[name] = each
            elif is_number(each):
                given[name] = type(given[name])(each if i == path[2] else old for i, old in enumerate(given[name]))
        args, kwargs = self._for_call(given)
        return Arguments(self.kernel, self.reference, tuple(args), kwargs, self.with_gradients, self.positional_names)

    def as_given(self) -> tuple[list[Any], dict[str, Any]]:
        """Without their marks."""
        unmarked = {path: each.array for path, each in self.leaves.items() if isinstance(each, Marked)}
        return self._for_call(self.replaced(unmarked)._given)

    @staticmethod
    def _is_output(value: object) -> bool:
        return isinstance(value, Marked) and value.role == "output"

    @property
    def reference_takes_outputs(self) -> bool:
        """Whether it is written like the kernel, and doesn't only return the results."""
        signature = signature_of(self.reference)
        if signature is None:
            return False
        kept = [name for name, each in self._given.items() if not self._is_output(each)]
        keywords = {name: None for name in kept if name in self.keywords}
        try:
            signature.bind(*[None] * (len(kept) - len(keywords)), **keywords)
        except TypeError:
            return True
        return False

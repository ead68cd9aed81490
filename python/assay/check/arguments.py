"""The arguments of one call, taken apart into tensors and the rest."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from assay._slots import Array, Invoke, Role, Shape, Slot, leaves_of
from assay.check.kernel import device_name
from assay.frameworks import Framework, framework_of

Function = Callable[..., object]

_RESERVED = {"data", "misalign", "misaligned", "strides", "strided", "after_larger", "all"}


@dataclass(frozen=True)
class Marked:
    array: Array
    role: Role
    is_fixed: bool = False


def out(array: Array) -> Any:
    """Marks an argument that the kernel writes into. Only its shape, type and strides count."""
    return Marked(array, "output")


def in_out(array: Array) -> Any:
    """Marks an argument that the kernel updates in place."""
    return Marked(array, "in_out")


def fixed(array: Array) -> Any:
    """Marks an input whose values obey a rule, such as symmetry, so that no check changes them."""
    return Marked(array, "input", is_fixed=True)


@dataclass(frozen=True)
class Name:
    """Stands in the arguments for a tensor."""

    text: str


def is_module(function: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(function, torch.nn.Module)


def _uncompiled(module: Any) -> Any:
    from assay._torch_private import uncompiled

    return uncompiled(module)


def signature_of(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(_uncompiled(function).forward if is_module(function) else function)
    except (TypeError, ValueError):
        return None


def plain_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")


def _map_leaves(change: Callable[[Any, str], Any], value: Any, name: str) -> Any:
    if isinstance(value, list | tuple) and any(
        isinstance(each, Marked | Name) or framework_of(each) for each in leaves_of(value)
    ):
        items = [_map_leaves(change, item, f"{name}_{i}") for i, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if type(value) is dict:
        return {key: _map_leaves(change, item, f"{name}_{key}") for key, item in value.items()}
    return change(value, name)


def _overlaps(shape: Shape, strides: Shape) -> bool:
    span = 1
    for stride, length in sorted(
        (abs(stride), length) for stride, length in zip(strides, shape, strict=False) if length > 1
    ):
        if stride < span:
            return True
        span += stride * (length - 1)
    return False


def _parameters_of(module: Any) -> dict[str, Array]:
    return dict(_uncompiled(module).named_parameters()) if is_module(module) else {}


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
        self.slots: list[Slot] = []
        self.arrays: dict[str, Array] = {}
        self.fixed: set[str] = set()
        self.parameters: dict[str, Array] = {}
        self._parameter_paths: dict[str, str] = {}
        self.framework, self.gpu = self._find_device((args, kwargs))
        names = names[: len(args)] or self._positional_names(len(args))
        self.args = tuple(_map_leaves(self._take, value, name) for value, name in zip(args, names, strict=True))
        self.kwargs = {key: _map_leaves(self._take, value, key) for key, value in kwargs.items()}
        if self.wants_gradients:
            self._take_parameters()

    @property
    def wants_gradients(self) -> bool:
        return any(slot.has_gradient for slot in self.slots)

    @staticmethod
    def _find_device(values: object) -> tuple[Framework, int | None]:
        arrays = [each.array if isinstance(each, Marked) else each for each in leaves_of(values)]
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

    def new_name(self, wish: str) -> str:
        name = plain_name(wish) or "arg"
        taken = _RESERVED | {each for slot in self.slots for each in (slot.name, slot.gradient)}
        while name in taken or f"d_{name}" in taken:
            name += "_"
        return name

    def _take(self, value: Any, wish: str) -> Any:
        marked = value if isinstance(value, Marked) else Marked(value, "input")
        array, framework = marked.array, self.framework
        if framework_of(array) is not framework or framework.gpu_of(array) != self.gpu:
            if marked is value:
                raise TypeError(f"{wish} is marked, but is not a {framework.name} array on {device_name(self.gpu)}")
            return value
        try:
            type_ = framework.type_of(array)
        except TypeError as error:
            raise TypeError(f"{wish}: {error}") from None
        has_gradient = self.with_gradients and marked.role == "input" and framework.requires_gradient(array)
        slot = Slot(self.new_name(wish), marked.role, type_, framework.shape_of(array), has_gradient)
        self.slots.append(slot)
        self.arrays[slot.name] = array
        if marked.is_fixed or _overlaps(slot.shape, framework.strides_of(array)):
            self.fixed.add(slot.name)
        return Name(slot.name)

    def _take_parameters(self) -> None:
        """Those that both modules have under one name get their gradients checked too."""
        others = _parameters_of(self.kernel if self.reference is None else self.reference)
        for path, parameter in _parameters_of(self.kernel).items():
            other = others.get(path)
            if parameter.requires_grad and other is not None and other.shape == parameter.shape:
                name = self._take(fixed(parameter), path).text
                self.parameters[name], self._parameter_paths[name] = parameter, path

    def _filled(self, arrays: Mapping[str, Array], without_outputs: bool) -> tuple[list[Any], dict[str, Any]]:
        outputs = {Name(slot.name) for slot in self.slots if slot.role == "output" and without_outputs}

        def fill(value: Any) -> Any:
            return _map_leaves(lambda each, _: arrays[each.text] if isinstance(each, Name) else each, value, "")

        def is_kept(value: Any) -> bool:
            return not (isinstance(value, Name) and value in outputs)

        args = [fill(each) for each in self.args if is_kept(each)]
        return args, {key: fill(each) for key, each in self.kwargs.items() if is_kept(each)}

    def invoke_kernel(self, arrays: Mapping[str, Array]) -> object:
        args, kwargs = self._filled(arrays, without_outputs=False)
        return self.kernel(*args, **kwargs)

    @property
    def reference_takes_outputs(self) -> bool:
        """Whether it is written like the kernel, and doesn't only return the results."""
        signature = signature_of(self.reference)
        if signature is None:
            return False
        args, kwargs = self._filled({slot.name: None for slot in self.slots}, without_outputs=True)
        try:
            signature.bind(*args, **kwargs)
        except TypeError:
            return True
        return False

    def reference_invoker(self) -> Invoke:
        reference: Any = self.reference
        without_outputs = not self.reference_takes_outputs

        def invoke(arrays: Mapping[str, Array]) -> object:
            args, kwargs = self._filled(arrays, without_outputs)
            if not is_module(reference):
                return reference(*args, **kwargs)
            return self._call_module(_uncompiled(reference), arrays, args, kwargs)

        return invoke

    def _call_module(self, module: Any, arrays: Mapping[str, Array], args: list[Any], kwargs: dict[str, Any]) -> object:
        """On copies of its state, which become float64 as they are made."""
        import torch

        device = next(iter(arrays.values())).device
        state = {
            path: each.detach().to(device, copy=True)
            for path, each in [*module.named_parameters(), *module.named_buffers()]
        }
        for name, path in self._parameter_paths.items():
            # The values are the module's own, and the gradient goes to the tensor that stands for them.
            state[path] = _with_gradient_to(state[path], arrays[name])
        return torch.func.functional_call(module, state, tuple(args), kwargs)

    @contextmanager
    def buffers_kept(self) -> Iterator[None]:
        """A module may update its buffers, as a batch norm does, in each of the many calls."""
        module: Any = self.kernel
        kept = [(each, each.clone()) for each in module.buffers()] if is_module(module) else []
        try:
            yield
        finally:
            for buffer, values in kept:
                buffer.detach().copy_(values)


def _with_gradient_to(values: Array, leaf: Array) -> Array:
    carrier = leaf.clone()
    carrier.detach().copy_(values)
    return carrier

"""A plugin's tensors where `assay.inputs` makes them."""

import functools
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy

from assay import _harness
from assay._errors import Refused, last_line
from assay._slots import Array, Slot
from assay._types import FLOAT_BITS, TYPES
from assay.check.arguments import Marked
from assay.frameworks import framework_named, framework_of
from assay.sweep.inputs import Inputs

_SMALL_ELEMENTS, _MAX_ELEMENTS = 1 << 22, 1 << 28
Sizes = tuple[tuple[str, int], ...]


@contextmanager
def _without_values() -> Iterator[None]:
    torch = sys.modules["torch"]

    class OnMeta(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return func(*args, **{key: "meta" if key == "device" else each for key, each in (kwargs or {}).items()})

    with torch.device("meta"), OnMeta():
        yield


@dataclass(frozen=True)
class Made:
    tensors: dict[str, Marked]
    constants: dict[str, Any]


class MadeInputs:
    def __init__(self, inputs: Inputs, names: Sequence[str]) -> None:
        self.inputs, self.names = inputs, names
        self._made = functools.lru_cache(2)(self._make)
        self.example = self._made(tuple(inputs.example.items()))
        types = [self._slot(name, each).type for name, each in self.example.tensors.items()]
        self.dtype = next((each for each in types if FLOAT_BITS.get(each, 0) >= 16), "f32")
        """Tensors of this type take the case's."""

    def _make(self, sizes: Sizes) -> Made:
        positional, keywords = self.inputs.made(dict(sizes), 0)
        if len(positional) > len(self.names):
            raise TypeError(
                f"assay.inputs makes {len(positional)} arguments, but the reference names {len(self.names)}"
            )
        given = {**dict(zip(self.names, positional, strict=False)), **keywords}
        marked = {name: each if isinstance(each, Marked) else Marked(each, "input") for name, each in given.items()}
        tensors = {name: each for name, each in marked.items() if framework_of(each.array)}
        if not tensors or any(each.role == "output" for each in tensors.values()):
            raise TypeError("an op's assay.inputs makes the tensors that it reads, and none that is marked assay.out")
        return Made(tensors, {name: each for name, each in given.items() if name not in tensors})

    @staticmethod
    def _slot(name: str, marked: Marked, types: dict[str, str] | None = None) -> Slot:
        framework = framework_of(marked.array)
        assert framework is not None
        type_, is_scratch = framework.type_of(marked.array), marked.is_scratch
        has_gradient = framework.requires_gradient(marked.array) and marked.role == "input"
        shape = framework.shape_of(marked.array)
        return Slot(
            name, marked.role, (types or {}).get(type_, type_), shape, has_gradient, False, is_scratch, not is_scratch
        )

    def _outlined(self, sizes: Sizes) -> Made:
        """A sweep asks about sizes that no memory holds, so large tensors come without values if they can."""
        example = self.inputs.example
        growth = math.prod(length / max(example[name], 1) for name, length in sizes)
        elements = growth * max(math.prod(each.array.shape) for each in self.example.tensors.values())
        is_torch = any(hasattr(each.array, "is_meta") for each in self.example.tensors.values())
        if growth > 1 and elements > _SMALL_ELEMENTS and is_torch:
            with suppress(Exception), _without_values():
                return self._make(sizes)
        if growth > 1 and elements > _MAX_ELEMENTS:
            raise Refused("params", "might make inputs of too many elements for the host")
        try:
            return self._made(sizes)
        except Exception as error:
            raise Refused("params", f"are refused by the function that makes the inputs: {last_line(error)}") from None

    def _values(self, sizes: Sizes, slot: Slot) -> Array:
        array = self._made(sizes).tensors[slot.name].array
        framework = framework_of(array)
        assert framework is not None
        if framework.name != "torch":
            return framework_named("numpy").export(
                numpy.asarray(framework.to_numpy(array), TYPES[slot.type].python_name, "C")
            )
        from assay.frameworks.pytorch import torch_type

        return framework.export(array.detach().to("cpu", torch_type(slot.type)).contiguous())

    def declare(self, builder: _harness.Builder) -> tuple[tuple[Slot, ...], Made]:
        params = builder.params()
        sizes = tuple((name, int(params[name])) for name in self.inputs.sizes)
        made = self._outlined(sizes)
        slots = tuple(self._slot(name, each, {self.dtype: builder.dtype}) for name, each in made.tensors.items())
        for slot in slots:
            builder.add_tensor(slot.name, slot.role, list(slot.shape), slot.type, slot.has_gradient)
            builder.fill(slot.name, functools.partial(self._values, sizes, slot))
            if made.tensors[slot.name].is_fixed:
                builder.fix(slot.name)
        return slots, made

"""A reference in NumPy, or in a library that follows it. Its steps can't be watched."""

import importlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy

from assay import _harness
from assay._effects import is_number
from assay._errors import RandomTruth
from assay._slots import Array, Slot
from assay._types import ORDINARY_FLOATS, TYPES, type_named
from assay.frameworks import framework_of
from assay.frameworks.numpy_arrays import writable_view
from assay.reference.base import (
    Outline,
    Output,
    Reference,
    Samples,
    require_affordable_trial,
    require_as_declared,
)
from assay.reference.formula import Formula


def _is_ordinary_float(dtype: Any) -> bool:
    return _harness.type_name(numpy.dtype(dtype).name) in ORDINARY_FLOATS


class StaysFloat64(numpy.ndarray[Any, Any]):
    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = numpy.complex128 if numpy.dtype(dtype).kind == "c" else dtype
        return super().astype(numpy.float64 if _is_ordinary_float(dtype) else dtype, *args, **kwargs)


def _on_host(value: Array) -> Array:
    framework = framework_of(value)
    return numpy.asarray(framework.to_numpy(value) if framework else value)


def _trial_values(slot: Slot, samples: Samples) -> Array:
    if samples and slot.is_read and slot.type != "e2m1":
        return _on_host(samples[slot.name])
    if slot.is_float and slot.is_read:
        return numpy.random.default_rng(0).uniform(0.5, 1, slot.shape)
    return numpy.zeros(slot.shape, "f8" if slot.is_float else TYPES[slot.type].python_name)


class ArrayReference(Reference):
    def __init__(self, formula: Formula, samples: Samples, library: str) -> None:
        super().__init__(formula)
        self.library = library
        self.samples = samples
        self.may_be_random = True
        if not samples:
            require_affordable_trial(formula.inputs)
        with self.quietly_in_float64():
            effects = formula.effects(
                self._arguments({slot.name: _trial_values(slot, samples) for slot in formula.inputs})
            )
            results = self._on_host(list(effects.outputs.values()))
        outputs = [
            Output(
                each.shape,
                "f64" if _is_ordinary_float(each.dtype) else type_named(each.dtype),
                False,
                path,
                is_number(given),
            )
            for each, (path, given) in zip(results, effects.outputs.items(), strict=True)
        ]
        self.outline = Outline.of(effects, outputs)

    @contextmanager
    def quietly_in_float64(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings(action="ignore", category=RuntimeWarning))
            if self.library == "jax":
                stack.enter_context(importlib.import_module("jax").enable_x64(True))
            yield

    def _arguments(self, values: Mapping[str, Array]) -> dict[str, Array]:
        arguments = {}
        for slot in self.formula.inputs:
            copy = numpy.array(values[slot.name], dtype=numpy.float64 if slot.is_float else None)
            if self.library == "numpy":
                arguments[slot.name] = copy.view(StaysFloat64)
            else:
                module = importlib.import_module("jax.numpy" if self.library == "jax" else self.library)
                arguments[slot.name] = module.asarray(copy)
        return arguments

    def _on_host(self, results: list[Array]) -> list[Array]:
        if self.library == "numpy" and any(getattr(framework_of(each), "name", "") == "jax" for each in results):
            raise TypeError("it is written in JAX, which needs its own arrays to compute in float64")
        return [_on_host(each) for each in results]

    def results(self, values: Mapping[str, Array]) -> list[Array]:
        with self.quietly_in_float64():
            return self._on_host(self.formula.results(self._arguments(values), self.outline.sources))

    def for_other(self, formula: Formula, samples: Samples) -> Reference:
        return ArrayReference(formula, samples, self.library)

    def on_values(self, values: Mapping[str, Array], slots: Sequence[Slot]) -> dict[str, Array]:
        return dict(zip((slot.name for slot in slots if slot.is_written), self.results(values), strict=True))

    def evaluate(self, call: _harness.Call, slots: Sequence[Slot]) -> None:
        values = {slot.name: writable_view(call.view(slot.name, True)) for slot in slots}
        results = self.results(values)
        if self.may_be_random:
            pairs = zip(results, self.results(values), strict=True)
            if not all(numpy.allclose(one, other, rtol=1e-9, atol=1e-12, equal_nan=True) for one, other in pairs):
                raise RandomTruth
            self.may_be_random = False
        written = [slot for slot in slots if slot.is_written]
        require_as_declared([each.shape for each in results], written)
        for slot, result in zip(written, results, strict=True):
            values[slot.name][...] = result

    def native_types(self) -> list[str]:
        if not all(TYPES[slot.type].is_in_numpy for slot in self.formula.inputs):
            return []
        try:
            arguments = {}
            for slot in self.formula.inputs:
                values = _trial_values(slot, self.samples)
                arguments[slot.name] = values.astype(TYPES[slot.type].python_name if slot.is_float else values.dtype)
            with self.quietly_in_float64():
                return [
                    type_named(_on_host(each).dtype) for each in self.formula.results(arguments, self.outline.sources)
                ]
        except Exception:
            return []

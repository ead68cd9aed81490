"""What the reference says about a case's values: which are dead, and whether its answer is finite and the only one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy

from assay import _harness
from assay._effects import RESULT
from assay._slots import Array, Slot
from assay._types import FLOAT_BITS, TYPES
from assay.check.call import DeclaredCall

Values = Mapping[str, Array]

_TIE_DRAWS = 4
_TIE_BREAK = 1e-11


class Truths:
    def __init__(self, call: DeclaredCall, seed: int) -> None:
        assert call.reference is not None
        self.call, self.reference = call, call.reference
        self.generator = numpy.random.default_rng(seed % 2**63)
        framework = call.arguments.framework
        self.values = {
            slot.name: numpy.asarray(framework.to_numpy(call.arguments.arrays[slot.name])).astype(
                "f8" if slot.is_float else TYPES[slot.type].python_name
            )
            for slot in self.reference.formula.inputs
        }
        self.values |= self._upstream(slot for slot in call.slots if slot.is_written and slot.has_gradient)

    def _upstream(self, slots: Iterable[Slot]) -> dict[str, Array]:
        return {slot.gradient: self.generator.standard_normal(slot.shape) for slot in slots}

    def _on(self, others: Values, slots: Sequence[Slot] = ()) -> Values:
        return self.reference.on_values({**self.values, **others}, slots or self.call.slots)

    def not_finite(self, allows_infinity: bool) -> list[str]:
        """The outputs and gradients that aren't, once they have their own types."""
        types = {name: slot.type for slot in self.call.slots for name in (slot.name, slot.gradient)}

        def is_finite(name: str, values: Array) -> bool:
            most = 65_504 if types[name] == "f16" else 3e38 if FLOAT_BITS.get(types[name], 64) < 64 else 1e308
            return bool(((abs(values) <= most) | (allows_infinity & (values == -numpy.inf))).all())

        return [name for name, each in self._on({}).items() if each.dtype.kind == "f" and not is_finite(name, each)]

    def sizes(self) -> dict[str, float]:
        """The largest finite magnitude in each output and gradient."""
        floats = {name: each for name, each in self._on({}).items() if each.dtype.kind == "f"}
        return {name: float(numpy.nan_to_num(abs(each), posinf=0).max(initial=0)) for name, each in floats.items()}

    def ties(self, compute: str) -> dict[str, Array]:
        """By output, the elements that depend on how a tie is broken. For an index, rounding may make one."""
        floats = {
            slot.name: numpy.maximum(self.values[slot.name], -1e30)  # Masked elements tie too
            for slot in self.reference.formula.inputs
            if slot.is_float
        }
        truth = self._on(floats)
        tied = {name: numpy.zeros(each.shape, bool) for name, each in truth.items()}
        has_indices = any(each.dtype.kind != "f" for each in truth.values())
        for size in [_TIE_BREAK, *[_harness.rounding_of(compute)[0]] * has_indices] * _TIE_DRAWS:
            moves = {
                name: numpy.nan_to_num(abs(each) + 1e-30, posinf=0) * self.generator.uniform(-size, size, each.shape)
                for name, each in floats.items()
            }
            for sign in (1, -1):
                for name, other in self._on({name: floats[name] + sign * moves[name] for name in floats}).items():
                    if other.dtype.kind != "f":
                        tied[name] |= other != truth[name]
                    elif size == _TIE_BREAK:
                        scale = numpy.nan_to_num(abs(truth[name]), posinf=0).max(initial=0)
                        tied[name] |= ~numpy.isclose(other, truth[name], 0, 1e-4 * scale, True)
        # Of three equal elements, one may keep its place in every draw.
        return {name: each | (each.any(-1, keepdims=True) if each.ndim > 1 else False) for name, each in tied.items()}

    def dead(self, names: Sequence[str]) -> dict[str, Array]:
        """Of those inputs, the elements whose values can't reach a result, even as NaN."""
        sources = dict(
            zip((slot.name for slot in self.call.slots if slot.is_written), self.reference.outline.sources, strict=True)
        )
        results = [slot for slot in self.call.slots if slot.is_float and sources.get(slot.name, (None,))[0] == RESULT]
        results = results or [
            slot for slot in self.call.slots if slot.role == "output" and slot.name in self.call.passed
        ]
        slots = [
            replace(slot, has_gradient=slot in results or (slot.name in names and slot.role == "input"), is_leaf=False)
            for slot in self.call.slots
        ]
        upstream = self._upstream(results)
        truth = self._on(upstream, slots)
        dead = {name: truth[f"d_{name}"] == 0 for name in names if f"d_{name}" in truth}
        forward = [replace(slot, has_gradient=False) for slot in slots]

        def is_harmless(name: str, filling: float) -> bool:
            other = self._on({name: numpy.where(dead[name], filling, self.values[name])}, forward)
            return all(numpy.allclose(other[slot.name], truth[slot.name], 1e-9, 1e-12) for slot in results)

        return {
            name: elements
            for name, elements in dead.items()
            if elements.any() and not elements.all() and all(is_harmless(name, each) for each in (numpy.nan, 1e9, -1e9))
        }

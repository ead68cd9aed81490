"""One call's edge cases: other sizes and other data, for which its tensors are the example."""

import dataclasses
from collections.abc import Mapping

from assay import _harness
from assay._effects import Invocation
from assay._errors import Refused, Unsupported, last_line
from assay._slots import Array, Slot
from assay.check.call import VARIANT, DeclaredCall
from assay.reference import Reference, declare_reference, reference_for

_STATISTICS_ELEMENTS = 1 << 16


class Edges:
    def __init__(self, call: DeclaredCall) -> None:
        self.call = call
        arguments = call.arguments
        self.sources = call.reference.outline.sources if call.reference else []
        # A length may be tied to something that can't follow it.
        pinned = {1, *(length for slot in arguments.slots if slot.name in arguments.fixed for length in slot.shape)}
        pinned |= {each for each in arguments.leaves.values() if type(each) is int}
        self.sizes: dict[int, str] = {}
        """Axes of one length are taken to be one size."""
        for slot in arguments.slots:
            for axis, length in enumerate(slot.shape):
                if length not in pinned:
                    self.sizes.setdefault(length, f"{slot.name}_{axis}")
        self.ranges = {slot.name: self._range_of(slot) for slot in arguments.slots if slot.is_read and slot.size}
        self.references: dict[tuple[Slot, ...], Reference | str] = {}

    def _range_of(self, slot: Slot) -> tuple[float, float, float]:
        """The least and the greatest finite value, and the root mean square."""
        if slot.type == "e2m1":
            return -6, 6, 2
        flat = self.call.arguments.arrays[slot.name].reshape(-1)
        stride = 1 + slot.size // _STATISTICS_ELEMENTS if slot.is_float else 1
        values = self.call.arguments.framework.to_numpy(flat[::stride]).astype("float64")
        values = values[abs(values) < float("inf")]
        return (values.min(), values.max(), (values**2).mean() ** 0.5) if values.size else (0, 0, 0)

    def _declare_values(self, builder: _harness.Builder, slot: Slot, lengths: Mapping[int, int]) -> None:
        if slot.name not in self.ranges or slot.type == "bool":
            return
        least, most, size = self.ranges[slot.name]
        if not slot.is_float:
            # They may index any axis that was long enough for them.
            end = min([int(most) + 1, *(now for before, now in lengths.items() if before > most)])
            builder.indices(slot.name, min(int(least), end - 1), end)
        elif least >= 0 or most <= 0:
            builder.uniform(slot.name, least, most)
        else:
            builder.normal(slot.name, 0, size)

    def _reference(self, slots: tuple[Slot, ...]) -> Reference:
        if slots not in self.references:
            try:
                self.references[slots] = reference_for(
                    self.call.formula(slots, self.sources), self.call.arguments.framework
                )
            except Exception as error:
                self.references[slots] = last_line(error)
        reference = self.references[slots]
        if isinstance(reference, str):
            raise Refused("params", f"are refused by the reference: {reference}")
        return reference

    def _invoke(self, arrays: Mapping[str, Array]) -> Invocation:
        invocation = self.call.state.invoke_kernel(arrays)

        def run() -> object:
            try:
                return invocation.run()
            except (AssertionError, NotImplementedError, ValueError) as error:
                raise Unsupported(f"the kernel refuses it: {last_line(error)}") from None

        return invocation._replace(run=run)

    def declare(self, builder: _harness.Builder) -> None:
        call = self.call
        builder.dtypes([call.dtype])
        lengths = {length: builder.size(name, length, 1) for length, name in self.sizes.items()}
        count = len(call.arguments.slots)
        slots = [
            dataclasses.replace(slot, shape=tuple(lengths.get(n, n) for n in slot.shape)) for slot in call.slots[:count]
        ]
        reference = self._reference(tuple(slots))
        shapes = [output.shape for output in reference.outline.outputs]
        passed = [slot.shape for slot in slots if slot.is_written]
        if shapes[: len(passed)] != passed or len(shapes) - len(passed) != len(call.slots) - count:
            raise Refused("params", "don't fit the outputs that the kernel is given")
        slots += [
            dataclasses.replace(slot, shape=shape)
            for slot, shape in zip(call.slots[count:], shapes[len(passed) :], strict=True)
        ]
        for slot in slots:
            builder.add_tensor(slot.name, slot.role, list(slot.shape), slot.type, slot.has_gradient)
            if slot.name in call.arguments.fixed:
                builder.fix(slot.name)
            else:
                self._declare_values(builder, slot, lengths)
        declare_reference(builder, reference, slots)
        builder.add_variant(VARIANT, dataclasses.replace(call.kernel(slots), invoke=self._invoke))

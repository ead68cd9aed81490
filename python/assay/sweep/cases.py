"""Makes an edge case's call from its changes, and refuses one that the reference gives no meaning to."""

import functools
import tracemalloc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy

from assay import _harness
from assay._slots import Array, Shape
from assay.check.arguments import Arguments
from assay.check.call import DeclaredCall
from assay.sweep.changes import GIANT, Case, lengths_in
from assay.sweep.giant import repeated_rows
from assay.sweep.hazards import with_hazard
from assay.sweep.sizes import Lengths, Source
from assay.sweep.tensors import Given, Illegal, dense_strides, require_affordable, span_of, tensors_of, with_tensors
from assay.sweep.truths import Truths

_REHEARSAL_LENGTHS = (131, 2053)
_MAX_STUDIED_ELEMENTS = 1 << 22
"""The dead elements of a larger example would take too long to find."""
_SPARE_ROWS = 259
"""More than a tile of positions."""


def _strides(shape: Shape, layout: str, position: int = 0) -> Shape:
    """Tensors are padded differently, so that one's stride can't stand for another's."""
    if layout == "expanded":
        return (0,) * len(shape)
    if layout == "misaligned" or not shape:
        return dense_strides(shape, range(len(shape)))
    wider = (*shape[:-1], shape[-1] + 16 * position * (layout == "padded"))
    return tuple(_harness.strides_of(list(wider), layout if len(shape) > 1 else "spaced"))


class Cases:
    def __init__(self, own: DeclaredCall, source: Source, seed: int) -> None:
        self.own, self.source, self.seed = own, source, seed
        self._max_result_bytes = 1 << (28 if own.arguments.gpu is None else 30)
        self._last: tuple[Lengths, Arguments] | None = None

    def _sized(self, lengths: Lengths) -> Arguments:
        if self._last is None or self._last[0] != lengths:
            self._require_linear(lengths)
            self._last = lengths, self.source.arguments_at(lengths)
        return self._last[1]

    def _require_linear(self, lengths: Lengths) -> None:
        """A reference such as attention takes the square of a length. A shorter problem shows that."""
        sizes = [size for size in self.source.sizes if not size.listed]
        long = [size for size in sizes if lengths.get(size.name, 0) >= max(_harness.LONG_ROW, size.example)]
        for rehearsal in _REHEARSAL_LENGTHS if long else ():
            factor = min(lengths[size.name] for size in long) / rehearsal
            shorter = {**lengths, **{size.name: size.near(round(lengths[size.name] / factor)) for size in long}}
            if self._bytes_for(self.source.arguments_at(shorter)) * factor > self._max_result_bytes:
                raise Illegal("its reference would need too much memory")

    def _bytes_for(self, arguments: Arguments) -> int:
        if getattr(self.own.reference, "library", "") != "numpy" or tracemalloc.is_tracing():
            if trace := self.own.outline_of(arguments).trace:
                return 8 * trace.elements
            raise Illegal("nothing shows how much memory its reference would need")
        tracemalloc.start()
        try:
            self.own.outline_of(arguments)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def _unbroadcast(self, tensor: Given, values: Array, axis: int, first: Given) -> Array:
        """Each new slice has the example's rows in another order, which keeps any rule within a row."""
        if values.shape[axis : axis + 1] != (1,):
            raise Illegal(f"{tensor.name} has no such axis of length 1")
        require_affordable((*values.shape, first.shape[axis]))
        others = [i for i, length in enumerate(values.shape) if length > 1]
        return numpy.concatenate([numpy.roll(values, i, others[:1] or 0) for i in range(first.shape[axis])], axis)

    def _changed(self, arguments: Arguments, case: Case, dead: Mapping[str, Array]) -> Arguments:
        tensors, others = tensors_of(arguments), {}
        for position, tensor in enumerate(tensors):
            changes = [each for each in case if each.subject == tensor.name and each.aspect != "length"]
            if not changes:
                continue
            require_affordable(tensor.shape)
            chosen = {each.aspect: each.value for each in changes}
            hazard, layout = chosen.get("data", "dead"), chosen.get("strides")
            with numpy.errstate(all="ignore"):
                values = tensor.values() if hazard == "dead" else with_hazard(tensor, hazard, tensors, self.seed + 1)
            for axis in (int(each.value) for each in changes if each.aspect == "repeated"):
                values = self._unbroadcast(tensor, values, axis, next(each for each in tensors if each.shape))
            if "spare_rows" in chosen:
                values = numpy.concatenate([values, numpy.resize(values[::-1], (_SPARE_ROWS, *values.shape[1:]))])
            if tensor.name in dead:
                values[dead[tensor.name]] = numpy.nan
            strides = _strides(values.shape, layout, position) if layout else ()
            others[tensor] = tensor.like(values, strides, offset=int(layout == "misaligned"))
        return with_tensors(arguments, others) if others else arguments

    @contextmanager
    def truths_for(self, arguments: Arguments) -> Iterator[Truths]:
        call = self.own.sibling(arguments)
        with call.state_kept():
            call.follow(self.own)
            yield Truths(call, self.seed)

    def dead_elements(self, arguments: Arguments, names: list[str]) -> dict[str, Array]:
        """None without a reference that autograd can go through."""
        if names and self.own.reference and self.own.reference.outline.trace:
            with suppress(Exception), self.truths_for(arguments) as truths:
                return truths.dead(names)
        return {}

    def dead_in_example(self, names: list[str], case: Case = ()) -> dict[str, Array]:
        if names and self.source.largest_at({}) <= _MAX_STUDIED_ELEMENTS:
            with suppress(Illegal):
                return self.dead_elements(self._changed(self.own.arguments, case, {}), names)
        return {}

    def with_unused_additions(self, case: Case) -> set[str]:
        """Of the tensors that it makes larger, those whose new elements the reference takes and never uses."""
        grown = {each.subject for each in case}
        shapes = {each.name: each.shape for each in tensors_of(self.own.arguments) if not each.is_integer}
        dead = self.dead_in_example([name for name in shapes if name in grown], case)
        for name, elements in dead.items():
            elements[tuple(map(slice, shapes[name]))] = True
        return {name for name, elements in dead.items() if elements.all()}

    def arguments_for(self, case: Case) -> Arguments:
        lengths = lengths_in(case)
        if GIANT in case:
            return repeated_rows(self.source, lengths, self.own)
        arguments = self._changed(self._sized(lengths), case, {})
        if names := [each.subject for each in case if each.value == "dead"]:
            if not (dead := self.dead_elements(arguments, names)):
                raise Illegal("no element is dead there")
            arguments = self._changed(self._sized(lengths), case, dead)
        return arguments

    def prepare(self, call: DeclaredCall, case: Case) -> None:
        """Has the reference show the call's outputs, before the kernel sees inputs that may be illegal."""
        is_huge = GIANT in case
        call.follow(self.own, with_parameters=not is_huge)
        assert call.reference is not None and self.own.reference is not None
        trace, usual = call.reference.outline.trace, self.own.reference.outline.trace
        is_large = trace and usual and trace.elements > max(self._max_result_bytes // 8, 8 * usual.elements)
        if is_large and not is_huge:
            raise Illegal("its reference would need too much memory")
        if call.arguments.framework.name == "torch" and any(each.is_extreme for each in case):
            from assay.sweep.host_loops import OperatorLimit

            call.state.around_kernel = functools.partial(OperatorLimit, call.arguments.gpu is not None)
        planted = {each.value for each in case if each.aspect == "data"} & {"masked", "dead"}
        spoilt = set(Truths(call, self.seed).not_finite(True)) if planted else set()
        has_nans = any(each.value == "nans" for each in case)
        if "masked" in planted and any(slot.name in spoilt for slot in call.slots):
            raise Illegal("the reference has no meaning for -inf there")
        if any(slot.gradient in spoilt for slot in call.slots) or (has_nans and call.wants_gradients):
            call.drop_gradients("the reference has none that means anything there")
        for layout in (each.value for each in case if each.aspect == "upstream" and call.wants_gradients):
            call.upstream = self._upstream(call, layout)

    def _upstream(self, call: DeclaredCall, layout: str) -> dict[str, Any]:
        import torch

        from assay.frameworks.pytorch import torch_type

        generator, made = torch.Generator().manual_seed(self.seed % 2**63), {}
        device = "cpu" if call.arguments.gpu is None else f"cuda:{call.arguments.gpu}"
        for slot in call.slots:
            if slot.is_written and slot.has_gradient and slot.size > 1:
                strides = _strides(slot.shape, layout)
                span = span_of(slot.shape, strides)
                flat = torch.randn(span, generator=generator, device="cpu") if span > 1 else torch.ones(1)
                made[slot.gradient] = flat.to(device, torch_type(slot.type)).as_strided(slot.shape, strides)
        return made

"""A call's arguments as an example, from which legal ones of other sizes are made."""

from collections.abc import Mapping

import numpy

from assay._slots import Array, Shape
from assay._trees import Path
from assay._types import FLOAT_BITS
from assay.check.arguments import Arguments, Marked
from assay.reference import Outline
from assay.sweep.floats import Floats, drawn, has_duplicates_by_rule
from assay.sweep.integers import Indices, Room, Segments, is_payload
from assay.sweep.masks import is_mask, resized_mask, stretched
from assay.sweep.tensors import Given, Illegal, require_affordable, tensors_of, with_tensors

_SCATTERS = ("index_put", "scatter", "index_copy")


def with_rules_kept(arguments: Arguments, may_keep_all: bool) -> Arguments | None:
    """With the tensors that obey a rule, such as symmetry, marked so that no check nudges them. None if none does,
    or if one must be left to show a result that is kept from an earlier call, and none is."""
    tensors = [each for each in tensors_of(arguments) if each.is_read and not each.stays and each.type in FLOAT_BITS]
    ruled: dict[Given, object] = {
        each: Marked(each.marked, "input", has_rule=True) for each in tensors if has_duplicates_by_rule(each.sample)
    }
    return with_tensors(arguments, ruled) if ruled and (may_keep_all or len(ruled) < len(tensors)) else None


class Example:
    def __init__(self, arguments: Arguments, outline: Outline, seed: int) -> None:
        self.arguments, self.outline, self.seed = arguments, outline, seed
        self.tensors = tensors_of(arguments)
        self.integers: dict[Path, int] = {path: each for path, each in arguments.leaves.items() if type(each) is int}
        self.lengths = [length for tensor in self.tensors for length in tensor.shape]
        self.meanings: dict[Given, Segments | Indices] = {}
        """Of the integer tensors that steer the call."""
        for tensor in self.tensors:
            if tensor.is_integer and tensor.is_read and tensor.size and not is_payload(values := tensor.sample):
                meaning = Segments.found_in(values, self.lengths)
                if meaning or not is_mask(values) or values.size < 4:
                    self.meanings[tensor] = meaning or Indices(values)
        self.related = self._related()
        """Those among them whose values may depend on each other, and so stay."""
        self._floats: dict[Given, Floats] = {}
        has_updates = any(each.source[0] for each in outline.outputs)
        self._allows_repeats = outline.trace is not None and not has_updates and not outline.trace.has(*_SCATTERS)

    def _related(self) -> list[Given]:
        """Such as the lengths of queries and of keys, or a table of blocks whose padding starts at a length."""
        meanings = list({tensor.sample.tobytes(): each for tensor, each in self.meanings.items()}.values())
        counts = [each for each in meanings if isinstance(each, Segments) or each.may_be_lengths]
        has_padded_table = any(isinstance(each, Indices) and each.is_padded_table for each in meanings)
        has_fixed = any(tensor.stays for tensor in self.meanings)
        are_related = len(counts) > 1 or (len(meanings) > 1 and (has_padded_table or has_fixed))
        return list(self.meanings) if are_related else []

    def keeps(self, tensor: Given) -> bool:
        return tensor.stays or tensor in self.related

    def is_ignored(self, tensor: Given) -> bool:
        """By the reference."""
        return tensor.is_read and tensor.name in self.outline.unread

    def _values(self, tensor: Given, shape: Shape, room: Room) -> Array:
        require_affordable(shape)
        if not tensor.is_read:
            return numpy.zeros(shape, "f4")
        sample, generator = tensor.sample, tensor.generator(self.seed)
        if tensor in self.meanings:
            return self.meanings[tensor].resized(shape, room, generator)
        if tensor.type == "complex":
            return stretched(sample, shape)
        if is_mask(sample):
            return resized_mask(sample, shape)
        if tensor.is_integer:
            return drawn(sample.ravel(), shape, generator)
        if tensor not in self._floats:
            self._floats[tensor] = Floats(tensor)
        return self._floats[tensor].resized(shape, generator)

    def resized(self, shapes: Mapping[Given, Shape], integers: dict[Path, int]) -> Arguments:
        axes = [pair for each in self.tensors for pair in zip(each.shape, shapes.get(each, each.shape), strict=True)]
        room = Room(axes, list((self.integers | integers).values()), self._allows_repeats)
        others: dict[Given, object] = {}
        for tensor in self.tensors:
            shape = shapes.get(tensor, tensor.shape)
            meaning = self.meanings.get(tensor)
            most = int(tensor.sample.max()) if meaning else 0
            if isinstance(meaning, Segments):
                still_fits = room.length_for(meaning.lengths.sum()) == meaning.lengths.sum()
            else:
                still_fits = not meaning or room.most_for(most) >= most
            if shape == tensor.shape and still_fits:
                continue
            if self.keeps(tensor):
                raise Illegal(f"the values of {tensor.name} may not fit those sizes")
            others[tensor] = tensor.like(self._values(tensor, shape, room))
        return with_tensors(self.arguments, others, integers)

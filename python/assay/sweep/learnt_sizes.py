"""Finds which of an example's lengths can vary, and how they are tied, by asking the reference about small problems."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from assay._slots import Shape
from assay._trees import Path
from assay.check.arguments import Arguments
from assay.reference import Outline
from assay.sweep.example import Example
from assay.sweep.integers import Segments
from assay.sweep.sizes import Lengths, Role, Size, link_parts, role_of
from assay.sweep.tensors import Given

Place = tuple[Given, int]
"""A tensor's axis."""

_PROBE_LENGTHS = (11, 13, 17, 19, 23, 29, 31, 37)
_STEPS = (2, 4, 8, 16, 32, 64, 128)
_MAX_PROBES, _MAX_SPLITS = 96, 16


@dataclass(frozen=True)
class Tie:
    """Places whose lengths are each a multiple of one unit, plus an offset."""

    places: Sequence[Place]
    unit: int
    integers: Sequence[Path] = ()
    step: int = 1

    @property
    def name(self) -> str:
        tensor, axis = min(self.places, key=lambda place: place[0].shape[place[1]])
        return f"{tensor.name}_{axis}"

    def scaled(self, length: int, unit: int) -> int:
        factor, offset = divmod(length, self.unit)
        return factor * unit + offset


class LearntSizes:
    def __init__(self, example: Example, held_lengths: Collection[int], outline_of: Callable[[Arguments], Outline]):
        self.example, self._outline_of = example, outline_of
        self.sizes: list[Size] = []
        self.left_out: dict[str, str] = {}
        self._ties: dict[str, Tie] = {}
        self._small: dict[str, int] = {}
        """The lengths of the last probe that the reference took. Each makes the next one cheaper."""
        self._outline, self._probes = example.outline, 0
        if reason := self._obstacle():
            self.left_out["other sizes"] = reason
            return
        self._learn(self._candidates(held_lengths))
        self._add_batch_of_one()
        self._drop_constants()
        link_parts(self.sizes, {name: tie.places for name, tie in self._ties.items()})
        order = {place: i for i, place in enumerate(self._places())}
        self.sizes.sort(key=lambda size: min(map(order.__getitem__, self._ties[size.name].places)))

    def _places(self) -> list[Place]:
        return [(tensor, axis) for tensor in self.example.tensors for axis in range(len(tensor.shape))]

    def _shapes_at(self, lengths: Lengths) -> dict[Given, Shape]:
        shapes = {tensor: list(tensor.shape) for tensor in self.example.tensors}
        for name, length in lengths.items():
            for tensor, axis in self._ties[name].places:
                shapes[tensor][axis] = self._ties[name].scaled(tensor.shape[axis], length)
        return {tensor: tuple(shape) for tensor, shape in shapes.items()}

    def largest_at(self, lengths: Lengths) -> int:
        return max(map(math.prod, self._shapes_at(lengths).values()))

    def arguments_at(self, lengths: Lengths) -> Arguments:
        integers = {
            path: self._ties[name].scaled(self.example.integers[path], length)
            for name, length in lengths.items()
            for path in self._ties[name].integers
        }
        return self.example.resized(self._shapes_at(lengths), integers)

    def _obstacle(self) -> str:
        example = self.example
        known = {length for each in example.tensors if not example.is_ignored(each) for length in each.shape}
        for tensor in filter(example.is_ignored, example.tensors):
            if tensor in example.meanings or not {1, *known}.issuperset(tensor.shape):
                return f"the reference doesn't read {tensor.name}, so nothing shows how that depends on them"
        return ""

    def _pinned(self, held_lengths: Collection[int]) -> dict[int, str]:
        example = self.example
        reasons = dict.fromkeys(held_lengths, "the kernel holds a tensor of that length")
        for tensor in example.tensors:
            runs = (tensor.shape[i:j] for i, j in itertools.combinations(range(len(tensor.shape) + 1), 2))
            for run in runs:
                if math.prod(run) > max(run) and math.prod(run) in example.integers.values():
                    reasons |= dict.fromkeys(run, "an integer argument may count those elements")
            if example.keeps(tensor):
                meaning = example.meanings.get(tensor)
                total = [int(meaning.lengths.sum())] if isinstance(meaning, Segments) else []
                why = "stays as it is" if tensor.stays else "may depend on other integers"
                reasons |= dict.fromkeys([*tensor.shape, *total], f"{tensor.name} {why}")
        return reasons

    def _candidates(self, held_lengths: Collection[int]) -> list[Tie]:
        """Axes of one length are taken to be one size, the longest first."""
        pinned, ties = self._pinned(held_lengths), []
        for length, is_offsets in itertools.product(sorted(set(self.example.lengths) - {0, 1})[::-1], (True, False)):
            places = [(tensor, axis) for tensor, axis in self._places() if tensor.shape[axis] == length]
            tie = Tie([place for place in places if self._has_offsets(place[0]) == is_offsets], length)
            if tie.places and length in pinned:
                self.left_out[f"other {tie.name}"] = pinned[length]
            elif tie.places:
                ties.append(tie)
        return ties

    def _has_offsets(self, tensor: Given) -> bool:
        """Then it is longer by one than what it counts, and equal to anything else by chance."""
        return isinstance(meaning := self.example.meanings.get(tensor), Segments) and meaning.form == "offsets"

    def _probe(self, tie: Tie) -> Outline | None:
        """The tie stays if the reference takes another length."""
        taken = {*self.example.lengths, *self._small.values()}
        units = tie.unit // tie.step
        small = [each for each in (_PROBE_LENGTHS if tie.step == 1 else (3, 5, 7)) if each < units - 1]
        nearest = units - 1 if units > 16 else next(each for each in itertools.count(units + 1) if each not in taken)
        self._ties[tie.name] = tie
        for count in [*[each for each in small if each not in taken][:1], max(nearest, 3)]:
            lengths = {**self._small, tie.name: count * tie.step}
            self._probes += 1
            try:
                outline = self._outline_of(self.arguments_at(lengths)) if self._probes <= _MAX_PROBES else None
            except Exception:
                continue
            if outline:
                self._small = lengths
                return outline
        del self._ties[tie.name]
        return None

    def _forget(self, name: str, reason: str = "") -> None:
        del self._ties[name], self._small[name]
        self.sizes = [size for size in self.sizes if size.name != name]
        if reason:
            self.left_out[f"other {name}"] = reason

    def _accept(self, tie: Tie, outline: Outline) -> None:
        earlier, self._outline = self._outline, outline
        before = earlier.trace
        is_looped = bool(before and outline.trace and before.is_longer_or_shorter(outline.trace))
        role = role_of(tie.places, self.example.tensors, self.example.outline.trace)
        shapes = [each.shape for each in outline.outputs]
        is_summed = any(shapes) and shapes == [each.shape for each in earlier.outputs]
        if is_summed and 1 < tie.unit <= 8 and not any(self._has_offsets(tensor) for tensor, _ in tie.places):
            role = Role.MODEL  # A few that are summed over, such as experts, may be unrolled
        self.sizes.append(Size(tie.name, tie.unit, role, tie.step, is_looped))

    def _settles(self, tie: Tie) -> bool:
        lengths = {tensor.shape[axis] for tensor, axis in tie.places}
        equal = [
            path
            for path, each in self.example.integers.items()
            if each in lengths and path[1] not in ("dim", "dims", "axis")
        ]
        outline = self._probe(tie)
        if outline and equal:
            self._forget(tie.name, "an integer argument equals it, and the reference doesn't show whether it must")
        elif outline:
            self._accept(tie, outline)
        elif equal and all(map(self.example.arguments.can_replace, equal)):
            tie = replace(tie, integers=equal)
            if outline := self._probe(tie):
                self._accept(tie, outline)
        return outline is not None

    def _splits(self, tie: Tie) -> Iterator[Sequence[Place]]:
        """A tensor that has a length twice may have it by chance. Each choice has at most one axis of each."""
        by_tensor = [list(places) for _, places in itertools.groupby(tie.places, key=lambda place: place[0])]
        if all(len(places) == 1 for places in by_tensor):
            return
        for rank in (0, -1):
            yield [places[rank] for places in by_tensor]
            yield [places[rank] for places in by_tensor if len(places) > 1]
        choices = itertools.product(*([*places, None] for places in by_tensor))
        yield from (chosen for each in itertools.islice(choices, _MAX_SPLITS) if (chosen := list(filter(None, each))))

    def _without_part(self, tie: Tie) -> Tie | None:
        """What remains once a part of it has become a size."""
        for places in map(list, dict.fromkeys(map(tuple, self._splits(tie)))):
            if self._settles(replace(tie, places=places)):
                return replace(tie, places=[each for each in tie.places if each not in places])
        return None

    def _join(self, waiting: list[Tie], parts: Sequence[Tie]) -> None:
        if len(parts) > 1 and all(each in waiting for each in parts):
            places = [place for each in parts for place in each.places]
            if self._settles(Tie(places, min(each.unit for each in parts))):
                waiting[:] = [each for each in waiting if each not in parts]

    def _learn(self, waiting: list[Tie]) -> None:
        # First, since a reference that slices off the last position may silently take other lengths too.
        for longer, shorter in itertools.combinations(list(waiting), 2):
            if longer.unit == shorter.unit + 1 and (self._has_offsets(longer.places[0][0]) or shorter.unit >= 8):
                self._join(waiting, [longer, shorter])
        for position, tie in enumerate(waiting):
            while rest := self._without_part(tie):
                tie = waiting[position] = rest
        waiting[:] = [tie for tie in waiting if not self._settles(tie)]
        for longer, shorter in itertools.combinations(list(waiting), 2):
            if longer.unit % shorter.unit == 0 or longer.unit == shorter.unit + 1:
                self._join(waiting, [longer, shorter])
        for shortest in waiting[::-1]:
            if len(multiples := [each for each in waiting if each.unit % shortest.unit == 0]) > 2:
                self._join(waiting, multiples)
        for tie in waiting:
            steps = [each for each in _STEPS if tie.unit % each == 0 and tie.unit > each]
            if not any(self._settles(replace(tie, step=step)) for step in steps):
                self.left_out[f"other {tie.name}"] = "the reference takes no other length that was tried"

    def _add_batch_of_one(self) -> None:
        example = self.example
        ones = [each for each in example.tensors if len(each.shape) > 1 and each.shape[0] == 1]
        is_packed = any(isinstance(each, Segments) for each in example.meanings.values())
        if is_packed or example.tensors[0] not in ones or any(map(example.keeps, ones)):
            return
        tie = Tie([(each, 0) for each in ones if each.size > 1], 1)
        if tie.places and (outline := self._probe(tie)):
            if outline.outputs[0].shape[:1] == (self._small[tie.name],):
                self._accept(tie, outline)
            else:
                self._forget(tie.name)

    def _drop_constants(self) -> None:
        """A reference that divides by 8 at every size was written for heads of 64, though it runs on others. One that
        pads by 3 was written for filters of 4."""
        trace, own = self._outline.trace, self.example.outline.trace
        if not (trace and own):
            return
        constants, paddings = trace.constants, (trace.paddings & own.paddings) - {0}
        for size in list(self.sizes):
            powers = (1, -1) if size.role is Role.COUNT else (1, -1, 0.5, -0.5)
            lengths = {tensor.shape[axis] for tensor, axis in self._ties[size.name].places}
            numbers = [length**power for length in lengths for power in powers if length > 8]
            reaches = {size.example - 1, (size.example - 1) / 2} if size.role is not Role.COUNT else set()
            if reaches & paddings or any(math.isclose(a, b, rel_tol=1e-4) for a in numbers for b in constants):
                self._forget(size.name, "the reference has a constant that may follow from it")

"""Turns the engine's recipes into the changes that one call's example can take."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence

from assay import _harness
from assay.sweep.changes import LAYOUTS, UPSTREAMS, Case, Change
from assay.sweep.sizes import WIDE_HEAD, Lengths, Role, Size, Source
from assay.sweep.tensors import Given

Recipe = Mapping[str, str]
Levels = Mapping[str, Sequence[Change]]

_ORDINARY_ELEMENTS, _THIN_ELEMENTS = 1 << 18, 1 << 22
_LONG_ROWS = {"long": _harness.LONG_ROW, "longer": _harness.LONGER_ROW}
_EXTENTS = ("ragged", "short", "round", "long")


def layout_levels(tensors: Sequence[Given], is_thorough: bool) -> dict[str, list[Change]]:
    """Callers slice and transpose what a kernel reads. What it writes into is usually made for it."""
    read = [each for each in tensors if each.marked.role == "input" and each.framework.takes_strides and each.size > 1]
    matrices = [each for each in read if sum(length > 1 for length in each.shape) > 1]
    return {
        layout: [Change(each.name, "strides", layout) for each in (matrices if position < 2 else read)]
        for position, layout in enumerate(LAYOUTS if is_thorough else LAYOUTS[:2])
    }


def broadcasting_axes(tensors: Sequence[Given], is_thorough: bool) -> list[Change]:
    """Those of length 1 where the first tensor's is longer. In a matrix, one is often just a vector's place."""
    shaped = [each for each in tensors if each.shape]
    others = [each for each in shaped[1:] if each.is_read and not each.stays and each.size > 1]
    return [
        Change(each.name, "repeated", str(axis))
        for each in others
        if len(each.shape) > (1 if is_thorough else 2)
        for axis, length in enumerate(each.shape[:-1] if len(each.shape) == len(shaped[0].shape) else each.shape[:1])
        if length == 1 < shaped[0].shape[axis]
    ]


def position_tables(tensors: Sequence[Given]) -> list[Change]:
    """Those with a row for each position of the first tensor. A model makes them for its longest sequence."""
    shaped = [each for each in tensors if each.shape]
    return [
        Change(each.name, "spare_rows", "true")
        for each in shaped[1:]
        if each.is_read and not (each.stays or each.is_integer) and 1 < len(each.shape) < len(shaped[0].shape)
        if each.shape[0] in shaped[0].shape[1:-1] and each.shape[0] > 1
    ]


class Plan:
    def __init__(self, source: Source, levels: Mapping[str, Levels], seed: int) -> None:
        self.source, self.sizes, self.seed = source, source.sizes, seed
        self.levels = {factor: {name: each for name, each in known.items() if each} for factor, known in levels.items()}
        self.free = [size for size in self.sizes if not size.listed]
        self.counts = [size for size in self.free if size.role is Role.COUNT]
        self.ragged = self._fitted({size.name: size.ragged(i) for i, size in enumerate(self.sizes)}, _ORDINARY_ELEMENTS)

    def _fitted(self, lengths: Lengths, elements: int, kept: Collection[str] = ()) -> Lengths:
        """Counts give way first, and among them those that are short in the example."""
        lengths = dict(lengths)
        others = sorted(
            (each for each in self.free if each.name not in kept), key=lambda each: (each.role.value, each.example)
        )
        for least in (3, 1):
            for size in others:
                floor = size.near(least if size.role is Role.COUNT else 16 if size.role is Role.MODEL else 7)
                while lengths[size.name] > floor and self.source.largest_at(lengths) > elements:
                    half = lengths[size.name] // size.step // 2
                    lengths[size.name] = max(floor, (half if size.role is Role.MODEL else half - 1 | 1) * size.step)
        return lengths

    def _with_counts(self, length: int) -> dict[str, int]:
        """The longest becomes the shortest, since a sequence may have to be shorter than a filter."""
        longest = max(self.counts, key=lambda size: size.example, default=None)
        return {
            **self.ragged,
            **{each.name: each.near(min(length, 2) if each is longest else length) for each in self.counts},
        }

    def _thin_along(self, size: Size, length: int) -> Lengths:
        others = {each.name: each.narrow() for each in self.free if each.role is Role.ROW}
        if size.role is Role.ROW and self.counts:  # Kernels for a few long rows are often others than for many
            others[self.counts[0].name] = self.counts[0].near(19)
        long = {size.name: size.near(length)}
        if size.whole in self.free and not size.whole.is_looped:
            long[size.whole.name] = size.whole.near(2 * length)
        return self._fitted({**self._with_counts(3), **others, **long}, _THIN_ELEMENTS, long)

    def _extent(self, name: str) -> Lengths:
        unlooped = [size for size in self.free if not size.is_looped]
        row = next((size for size in unlooped if size.role is Role.ROW), None)
        count = next((size for size in unlooped if size.role is Role.COUNT), None)
        if name in _LONG_ROWS and row:
            return self._thin_along(row, _LONG_ROWS[name])
        if name in (*_LONG_ROWS, "many") and count:
            return self._thin_along(count, _harness.MANY_ROWS)
        if name == "many parts" and (parts := next((size for size in unlooped if size.whole), None)):
            return self._thin_along(parts, _harness.MANY_ROWS)
        if name in ("short", "single"):
            return self._with_counts(3 if name == "short" else 1)
        if name == "narrow":
            return {**self.ragged, **{size.name: size.narrow() for size in self.free if size.role is not Role.COUNT}}
        if name == "round":
            return self._fitted({**self.ragged, **{size.name: size.round() for size in self.free}}, _ORDINARY_ELEMENTS)
        return self.ragged

    def _changes(self, lengths: Lengths) -> Case:
        return tuple(
            Change.length(size.name, lengths[size.name])
            for size in self.sizes
            if lengths.get(size.name, size.example) != size.example
        )

    def _case(self, recipe: Recipe, lengths: Lengths) -> Case:
        hazards = (self.levels[factor].get(recipe[factor], ()) for factor in self.levels if factor in recipe)
        return (*self._changes(lengths), *(change for each in hazards for change in each))

    def _listed(self) -> Iterator[Case]:
        for size in self.sizes:
            yield from (self._changes({**self.ragged, size.name: length}) for length in size.listed[1:])

    def short(self) -> Iterator[Case]:
        for recipe in _harness.short_sweep():
            if "data" not in recipe or recipe["data"] in self.levels["data"]:
                yield self._case(recipe, self._extent(recipe["extent"]))
        yield from self._listed()

    def thorough(self, random_cases: int) -> Iterator[Case]:
        yield from self.short()
        menu = {factor: ["", *known] for factor, known in self.levels.items() if known}
        listed = {f"size {size.name}": list(map(str, size.listed)) for size in self.sizes if size.listed}
        for recipe in _harness.covering_pairs(
            [("extent", list(_EXTENTS)), *menu.items(), *listed.items()], self.seed % 2**63
        ):
            chosen = {name.removeprefix("size "): int(recipe[name]) for name in listed if name in recipe}
            yield self._case(recipe, {**self._extent(recipe.get("extent", "ragged")), **chosen})
        for size in self.free:
            if size.role is not Role.MODEL:
                yield self._changes({**self.ragged, size.name: size.near(1)})
            if size.role is not Role.MODEL and not size.is_looped:
                yield self._changes(self._thin_along(size, _harness.SEAM_LENGTH))
            if size.role is Role.MODEL and 16 < size.example < WIDE_HEAD:
                yield self._changes(
                    {**self._fitted(self.ragged, _ORDINARY_ELEMENTS // 8), size.name: size.near(WIDE_HEAD)}
                )
        if self.free:
            yield (*self._changes(self._extent("short")), Change("", "after_larger", "true"))
        generator = random.Random(self.seed)
        for _ in range(random_cases if self.sizes else 0):
            lengths = {size.name: generator.choice(size.awkward()) for size in self.sizes}
            yield self._changes(self._fitted(lengths, _ORDINARY_ELEMENTS))


def upstream_levels() -> dict[str, list[Change]]:
    return {layout: [Change("", "upstream", layout)] for layout in UPSTREAMS}

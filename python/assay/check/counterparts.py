"""Which of a reference's own tensors stands for which of a kernel's."""

from collections.abc import Callable, Hashable, Iterator

from assay._slots import Array
from assay._trees import Leaves, Path, path_text

Key = Callable[[Path, Array], Hashable]


def within_holder(path: Path) -> Path:
    """Without the variable that holds it, unless that is the tensor itself."""
    return path[2:] or path[1:]


def held_name(path: Path) -> str:
    return path_text(within_holder(path))


def _keys(longest: int) -> Iterator[Key]:
    """The surest first. Values tell where names differ, and the ends of paths where the values are all ones."""
    yield lambda _, tensor: id(tensor)
    yield lambda path, tensor: (path, tensor.shape)
    yield lambda path, tensor: (within_holder(path), tensor.shape)
    digests: dict[int, Hashable] = {}

    def digest(tensor: Array) -> Hashable:
        if id(tensor) not in digests:
            values = tensor.detach().flatten().abs().double()
            sums = float(values.sum()), float(values[::3].sum())
            digests[id(tensor)] = tensor.shape, id(type(tensor)), "{:.10g} {:.10g}".format(*sums)
        return digests[id(tensor)]

    for length in range(longest, -1, -1):
        yield lambda path, tensor, length=length: (path[max(len(path) - length, 0) :], digest(tensor))  # type: ignore[misc]


def counterparts(references: Leaves, kernels: Leaves) -> dict[Path, Path]:
    """By the reference's path. It pairs none that could as well be another."""
    found: dict[Path, Path] = {}
    left, right = dict(references), dict(kernels)
    for key in _keys(max(map(len, references), default=0)):
        if not (left and right):
            break
        groups: dict[Hashable, tuple[list[Path], list[Path]]] = {}
        for side, tensors in enumerate((left, right)):
            for path, tensor in tensors.items():
                groups.setdefault(key(path, tensor), ([], []))[side].append(path)
        for ours, theirs in groups.values():
            if len(ours) == len(theirs) == 1:
                found[ours[0]] = theirs[0]
                del left[ours[0]], right[theirs[0]]
    return found

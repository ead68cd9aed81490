"""The case whose offsets pass 2^31. Its tensors are made on the GPU, from a few rows."""

from assay._harness import LONG_ROW
from assay.check.arguments import Arguments
from assay.check.call import DeclaredCall
from assay.sweep.changes import GIANT, Case, Change
from assay.sweep.sizes import Lengths, Role, Size, Source
from assay.sweep.tensors import Given, Illegal, tensors_of, with_tensors

_ELEMENTS = 2**31 + 2**25
_COPIES = 3.3
"""Of each tensor: the caller's or the kernel's own, the engine's, and one to compare every row with."""


def giant_case(source: Source) -> Case:
    """Empty if the example has no rows to add. Other counts grow too, so that no limit of a grid comes first."""

    def is_linear(size: Size) -> bool:
        return source.largest_at({size.name: 2 << 20}) >> 21 == source.largest_at({size.name: 1 << 20}) >> 20 > 0

    counts = [size for size in source.sizes if size.role is Role.COUNT and not (size.is_looped or size.listed)]
    if not (linear := list(filter(is_linear, counts))):
        return ()
    rows, *others = linear
    lengths: dict[str, int] = {}

    def needed() -> int:
        return _ELEMENTS // (source.largest_at({**lengths, rows.name: 1 << 20}) >> 20)

    for size in others:
        while needed() >= LONG_ROW and (length := lengths.get(size.name, size.example)) <= 2048:
            lengths[size.name] = 2 * length
    return (*(Change.length(*each) for each in {rows.name: rows.near(needed()), **lengths}.items()), GIANT)


def repeated_rows(source: Source, lengths: Lengths, own: DeclaredCall) -> Arguments:
    """Along the first size. Only tensors that have it keep their gradients, as no reference can sum over it all."""
    if own.arguments.framework.name != "torch" or own.arguments.gpu is None:
        raise Illegal("offsets past 2^31 are tried only with PyTorch on a GPU")
    import torch

    size = next(each for each in source.sizes if each.name == next(iter(lengths)))
    period, total = size.near(31), lengths[size.name]
    few, more = (source.arguments_at({**lengths, size.name: count}) for count in (period, 2 * period))
    shapes = {tensor: other.shape for tensor, other in zip(tensors_of(few), tensors_of(more), strict=True)}
    rows = {
        tensor: [axis for axis, length in enumerate(tensor.shape) if length != shape[axis]]
        for tensor, shape in shapes.items()
    }
    if any(shapes[each][axis] != 2 * each.shape[axis] for each in rows for axis in rows[each]):
        raise Illegal("its rows can't simply be repeated")
    row_bytes = sum(each.array.nbytes for each in rows if rows[each]) / period
    output_bytes = max(each.array.nbytes for each in rows if rows[each]) / period * len(own.outputs)
    torch.cuda.empty_cache()
    share = _COPIES * (row_bytes + output_bytes) * total / torch.cuda.mem_get_info(own.arguments.gpu)[0]
    if share > 1:
        raise Illegal("the GPU has too little free memory")

    def repeated(tensor: Given) -> object:
        array = tensor.array.detach()
        for axis in rows[tensor]:
            places = torch.arange(tensor.shape[axis] * total // period, device=array.device) % tensor.shape[axis]
            array = array.index_select(axis, places)
        return tensor.with_marks(array, keeps_gradient=bool(rows[tensor]) and share < 0.5)

    return with_tensors(few, {tensor: repeated(tensor) for tensor in rows})

"""Refuses on the host what a GPU would refuse by an assertion, which ends a process's use of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from assay._torch_private import argument_names, outside_modes
from assay.reference.operators import Operator

_ALONG_A_DIMENSION = ("gather", "scatter", "index_select", "index_add", "index_copy", "index_fill", "index_reduce")
_CHECKED = (*_ALONG_A_DIMENSION, "index", "embedding", "nll_loss", "take", "put", "binary_cross_entropy")


def _ranges(name: str, given: dict[str, Any]) -> Iterator[tuple[torch.Tensor, int, int]]:
    """Tensors with their least and greatest legal values."""
    if name.startswith(_ALONG_A_DIMENSION):
        length = given["self"].shape[given["dim"]] if given["self"].dim() else 1
        yield given["index"], -length * (name == "index_fill"), length - 1
    elif name in ("index", "index_put", "index_put_impl"):
        axis = 0
        for indices in given["indices"]:
            is_mask = indices is not None and indices.dtype in (torch.bool, torch.uint8)
            if indices is not None and not is_mask and axis < given["self"].dim():
                yield indices, -given["self"].shape[axis], given["self"].shape[axis] - 1
            axis += indices.dim() if is_mask else 1
    elif name in ("embedding", "embedding_bag", "embedding_bag_forward_only"):
        yield given["indices"], 0, len(given["weight"]) - 1
    elif name in ("nll_loss_forward", "nll_loss2d_forward"):
        classes = given["self"].shape[min(1, given["self"].dim() - 1)]
        yield given["target"].masked_fill(given["target"] == given["ignore_index"], 0), 0, classes - 1
    elif name in ("take", "put"):
        yield given["index"], -given["self"].numel(), given["self"].numel() - 1
    elif name == "binary_cross_entropy":
        yield from ((given[each], 0, 1) for each in ("self", "target"))


def require_in_range(operator: Operator, args: Sequence[Any]) -> None:
    if not operator.name.startswith(_CHECKED) or "backward" in operator.name or operator.overload.namespace != "aten":
        return
    with outside_modes():
        for values, least, most in _ranges(
            operator.name, dict(zip(argument_names(operator.overload), args, strict=False))
        ):
            if values.numel() and not bool(((values >= least) & (values <= most)).all()):
                raise IndexError(f"{operator.name} is given values outside {least} to {most}")

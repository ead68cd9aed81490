"""Stands in for 1ytic/warp-rna: `from assay.compat import warp_rna`."""

from torch import Tensor

import assay.torch
from assay import __version__
from assay.compat.warp_rna import _C
from assay.compat.warp_rna import _C as core

__all__ = ["RNALoss", "_C", "__version__", "core", "rna_loss"]


def rna_loss(
    log_probs: Tensor,
    labels: Tensor,
    frames_lengths: Tensor,
    labels_lengths: Tensor,
    average_frames: bool | None = False,
    reduction: str | None = None,
    blank: int = 0,
) -> Tensor:
    """As `assay.torch.rna_loss`, but it refuses what warp-rna does: scores that are not contiguous or not float32."""
    assert isinstance(average_frames, bool | None), "average_frames must be a bool"
    assert reduction in (None, "none", "mean", "sum"), 'reduction must be "none", "mean" or "sum"'
    assert isinstance(blank, int), "blank must be an int"
    for name, tensor in ("labels", labels), ("frames_lengths", frames_lengths), ("labels_lengths", labels_lengths):
        assert not tensor.requires_grad, f"{name} does not require gradients"
    tensors = _C.checked(log_probs, labels, frames_lengths, labels_lengths)
    return assay.torch.rna_loss(*tensors, bool(average_frames), reduction, blank)


class RNALoss:
    """For callers of warp-rna's autograd function."""

    @staticmethod
    def apply(
        log_probs: Tensor, labels: Tensor, frames_lengths: Tensor, labels_lengths: Tensor, blank: int = 0
    ) -> Tensor:
        return assay.torch.rna_loss(*_C.checked(log_probs, labels, frames_lengths, labels_lengths), blank=blank)

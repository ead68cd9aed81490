"""The RNN-T loss and the Recurrent Neural Aligner loss."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from assay.torch._arguments import float_type, require_one_device
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, Function, operator


def _with_bytes(saved: Tensor | None) -> tuple[Tensor | None, int]:
    return saved, 0 if saved is None else 4 * saved.numel()


@dataclass(frozen=True)
class _Loss:
    name: str
    code: int
    """Its `assay_transducer`."""
    saved_words: int
    """For each cell of log-probabilities."""
    tensor_names: tuple[str, str, str, str]
    """As the function that it replaces has them."""

    def _refuse(self, scores: Tensor, *integers: Tensor) -> NoReturn:
        name, *others = self.tensor_names
        if scores.dim() != 4:
            raise RuntimeError(f"{name} must be 4-D (batch, time, target, class)")
        for tensor, other, rank in zip(integers, others, (2, 1, 1), strict=True):
            if tensor.dtype != torch.int32:
                raise RuntimeError(f"{other} must be int32 type")
            if tensor.dim() != rank:
                raise RuntimeError(f"{other} must be {rank}-D")
            if tensor.shape[0] != scores.shape[0]:
                raise RuntimeError(f"batch dimension mismatch between {name} and {other}")
            require_one_device(scores, tensor, name, other)
        raise RuntimeError(f"output length mismatch: {name}.shape[2] must be {others[0]}.shape[1] + 1")

    def described(self, tensors: tuple[Tensor, ...], blank: int, from_logits: bool) -> tuple[Any, ...]:
        """The C call's arguments, up to its outputs."""
        scores, labels, frame_lengths, label_lengths = tensors
        type_, shape = float_type(scores.dtype, self.tensor_names[0]), scores.shape
        if not (
            len(shape) == 4
            and labels.shape == (shape[0], shape[2] - 1)
            and frame_lengths.shape == label_lengths.shape == (shape[0],)
            and labels.dtype == frame_lengths.dtype == label_lengths.dtype == torch.int32
            and scores.get_device() == labels.get_device() == frame_lengths.get_device() == label_lengths.get_device()
        ):
            self._refuse(*tensors)
        batch, frames, positions, vocab = shape
        if not 0 <= blank < vocab:
            raise RuntimeError(f"blank must be within [0, {self.tensor_names[0]}.shape[-1])")
        sizes = batch, frames, positions - 1, vocab
        return self.code, int(from_logits), type_, *sizes, blank, *map(Tensor.contiguous, tensors)

    def forward(self, *arguments: Any, is_repeatable: bool = False) -> tuple[Tensor, Tensor | None]:
        """The costs, and what the backward pass needs. PyTorch wants the same bits in all of an operator's outputs."""
        scores, (blank, from_logits, _, saves) = arguments[0], arguments[4:]
        given = self.described(arguments[:4], blank, from_logits)
        batch, frames, labels = given[3:6]
        costs, saved = empty(scores, (batch,), torch.float32), None
        if saves:  # The C interface's formula, rather than the exact size, keeps a compiled graph's shapes dynamic
            saved = empty(scores, (batch, frames + 66, labels + 33, self.saved_words + 2 * from_logits), torch.int32)
        if is_repeatable:
            saved = empty(scores, (0,), torch.int32) if saved is None else saved.zero_()
        launch("transducer_loss", scores, *given, costs, None, None, *_with_bytes(saved))
        return costs, saved

    def both(
        self, tensors: tuple[Tensor, ...], blank: int, from_logits: bool, d_costs: Tensor | None, saved: Tensor | None
    ) -> tuple[Tensor | None, Tensor]:
        """The gradient, and the costs unless a forward call has saved its work."""
        given, scores = self.described(tensors, blank, from_logits), tensors[0]
        costs = empty(scores, scores.shape[:1], torch.float32) if saved is None else None
        d_scores = empty(scores, scores.shape, scores.dtype)
        launch("transducer_loss", scores, *given, costs, d_costs, d_scores, *_with_bytes(saved))
        return costs, d_scores

    def backward(self, *arguments: Any) -> Tensor:
        tensors, (d_costs, saved, blank, from_logits, clamp) = arguments[:4], arguments[4:]
        d_costs = d_costs.to(tensors[0].device, torch.float32).expand(tensors[0].shape[0]).contiguous()
        _, d_scores = self.both(
            tensors, blank, from_logits, None if clamp > 0 else d_costs, saved if saved.dim() > 1 else None
        )
        return d_scores.clamp_(-clamp, clamp).mul_(d_costs.view(-1, 1, 1, 1)) if clamp > 0 else d_scores

    def registered(self) -> Function:
        tensors = ", ".join(f"Tensor {name}" for name in self.tensor_names)
        options = "SymInt blank, bool fused_log_softmax, float clamp"
        backward = operator(
            f"{self.name}_backward({tensors}, Tensor gradient, Tensor saved, {options}) -> Tensor", self.backward
        )

        def keep(context: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
            context.save_for_backward(*inputs[:4], output[1])
            context.options = inputs[4:7]

        def gradients(context: Any, d_costs: Tensor) -> tuple[Tensor]:
            *given, saved = context.saved_tensors
            return (backward(*given, d_costs, saved, *context.options),)

        return operator(
            f"{self.name}({tensors}, {options}, bool saves) -> (Tensor, Tensor)",
            partial(self.forward, is_repeatable=True),
            Derivative(keep, gradients),
            self.forward,
        )


_RNA = _Loss("rna_loss", 0, 1, ("log_probs", "labels", "frames_lengths", "labels_lengths"))
_RNNT = _Loss("rnnt_loss", 1, 2, ("logits", "targets", "logit_lengths", "target_lengths"))
_rna_loss, _rnnt_loss = _RNA.registered(), _RNNT.registered()

rna_costs_and_gradient = operator(
    "rna_costs_and_gradient(Tensor log_probs, Tensor labels, Tensor frames_lengths, Tensor labels_lengths, "
    "SymInt blank) -> (Tensor, Tensor)",
    lambda *arguments: _RNA.both(arguments[:4], arguments[4], False, None, None),
)


def _costs(loss: Function, tensors: tuple[Tensor, ...], blank: int, from_logits: bool, clamp: float) -> Tensor:
    scores = tensors[0]
    blank = blank + scores.shape[-1] if blank < 0 else blank
    return loss(*tensors, blank, bool(from_logits), float(clamp), scores.requires_grad and torch.is_grad_enabled())[0]


def _reduced(costs: Tensor, reduction: str | None) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError('reduction should be one of "none", "mean", or "sum"')
    return costs if reduction == "none" else costs.mean() if reduction == "mean" else costs.sum()


def rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Tensor,
    target_lengths: Tensor,
    blank: int = -1,
    clamp: float = -1,
    reduction: str = "mean",
    fused_log_softmax: bool = True,
) -> Tensor:
    """As `torchaudio.functional.rnnt_loss`. It also takes bfloat16, and logits that are longer than every sequence.

    The loss has the logits' type, or float32 under autocast. A sequence with an invalid length or target costs NaN.
    """
    costs = _costs(_rnnt_loss, (logits, targets, logit_lengths, target_lengths), blank, fused_log_softmax, clamp)
    loss = _reduced(costs, reduction)
    return loss if logits.dtype == torch.float32 or torch.is_autocast_enabled() else loss.to(logits.dtype)


def rna_loss(
    log_probs: Tensor,
    labels: Tensor,
    frames_lengths: Tensor,
    labels_lengths: Tensor,
    average_frames: bool = False,
    reduction: str | None = None,
    blank: int = 0,
    fused_log_softmax: bool = False,
) -> Tensor:
    """The Recurrent Neural Aligner loss, in float32, with the arguments of `warp_rna.rna_loss`.

    `log_probs` is [batch, frames, labels + 1, vocab], and holds logits if `fused_log_softmax` is set. The other tensors
    are int32. A sequence with an invalid length or label costs NaN, and one with fewer frames than labels infinity.
    """
    costs = _costs(_rna_loss, (log_probs, labels, frames_lengths, labels_lengths), blank, fused_log_softmax, -1)
    return _reduced(costs / frames_lengths if average_frames else costs, "none" if reduction is None else reduction)

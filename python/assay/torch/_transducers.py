"""The RNN-T loss and the Recurrent Neural Aligner loss."""

from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NoReturn

import torch
from torch import Tensor

from assay.torch._arguments import float_type, require_one_device
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, Function, operator
from assay.torch._reduction import REDUCTIONS, reduced_costs, spread_over_costs


def with_bytes(saved: Tensor | None) -> tuple[Tensor | None, int]:
    return saved, 0 if saved is None else 4 * saved.numel()


@dataclass(frozen=True)
class Transducer:
    name: str
    code: int
    """Its `assay_transducer`."""
    saved_words: int
    """For each cell of log-probabilities."""
    tensor_names: tuple[str, str, str, str]
    """As the function that it replaces has them."""

    def _refuse(self, name: str, first: Tensor, positions_name: str, *integers: Tensor) -> NoReturn:
        others = self.tensor_names[1:]
        for tensor, other, rank in zip(integers, others, (2, 1, 1), strict=True):
            if tensor.dtype != torch.int32:
                raise RuntimeError(f"{other} must be int32 type")
            if tensor.dim() != rank:
                raise RuntimeError(f"{other} must be {rank}-D")
            if tensor.shape[0] != first.shape[0]:
                raise RuntimeError(f"batch dimension mismatch between {name} and {other}")
            require_one_device(first, tensor, name, other)
        raise RuntimeError(f"output length mismatch: {positions_name} must be {others[0]}.shape[1] + 1")

    def require_sequences(self, name: str, like: Tensor, axis: int, integers: tuple[Tensor, ...]) -> None:
        """That tensor has the batch first, and the positions along `axis`."""
        (labels, frame_lengths, label_lengths), shape = integers, like.shape
        if not (
            labels.shape == (shape[0], shape[axis] - 1)
            and frame_lengths.shape == label_lengths.shape == (shape[0],)
            and labels.dtype == frame_lengths.dtype == label_lengths.dtype == torch.int32
            and like.get_device() == labels.get_device() == frame_lengths.get_device() == label_lengths.get_device()
        ):
            self._refuse(name, like, f"{name}.shape[{axis}]", *integers)

    def room_to_save(
        self, like: Tensor, sizes: tuple[int, ...] | None, from_logits: bool, is_repeatable: bool
    ) -> Tensor | None:
        """For a batch, frames and labels, if any. PyTorch wants the same bits in all of an operator's outputs."""
        if sizes is None:
            return empty(like, (0,), torch.int32) if is_repeatable else None
        # The C interface's formula, rather than the exact size, keeps a compiled graph's shapes dynamic.
        shape = sizes[0], sizes[1] + 66, sizes[2] + 33, self.saved_words + 2 * from_logits
        return like.new_zeros(shape, dtype=torch.int32) if is_repeatable else empty(like, shape, torch.int32)

    def described(self, tensors: tuple[Tensor, ...], blank: int, from_logits: bool) -> tuple[Any, ...]:
        """The C call's arguments, up to its outputs."""
        scores, name = tensors[0], self.tensor_names[0]
        type_ = float_type(scores.dtype, name)
        if scores.dim() != 4:
            raise RuntimeError(f"{name} must be 4-D (batch, time, target, class)")
        self.require_sequences(name, scores, 2, tensors[1:])
        batch, frames, positions, vocab = scores.shape
        if not 0 <= blank < vocab:
            raise RuntimeError(f"blank must be within [0, {name}.shape[-1])")
        sizes = batch, frames, positions - 1, vocab
        return self.code, int(from_logits), type_, *sizes, blank, *map(Tensor.contiguous, tensors)

    def forward(self, *arguments: Any, is_repeatable: bool = False) -> tuple[Tensor, Tensor | None]:
        """The loss, and what the backward pass needs."""
        scores, (blank, from_logits, _, reduction, per_frame, dtype, saves) = arguments[0], arguments[4:]
        given = self.described(arguments[:4], blank, from_logits)
        costs = empty(scores, given[3:4], torch.float32)
        saved = self.room_to_save(scores, given[3:6] if saves else None, from_logits, is_repeatable)
        launch("transducer_loss", scores, *given, costs, None, None, *with_bytes(saved))
        return reduced_costs(costs, reduction, given[-2] if per_frame else None, dtype), saved

    def costs_and_gradient(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        given, scores = self.described(arguments[:4], arguments[4], False), arguments[0]
        costs, d_scores = empty(scores, given[3:4], torch.float32), empty(scores, scores.shape, scores.dtype)
        launch("transducer_loss", scores, *given, costs, None, d_scores, None, 0)
        return costs, d_scores

    def backward(self, *arguments: Any) -> Tensor:
        scores, (d_loss, saved, blank, from_logits, clamp, reduction, per_frame) = arguments[0], arguments[4:]
        given = self.described(arguments[:4], blank, from_logits)
        type_, batch = given[2:4]
        d_costs = spread_over_costs(d_loss, reduction, given[-2], per_frame)
        d_scores = empty(scores, scores.shape, scores.dtype)
        # Without what a forward call has saved, it does that call's work again.
        costs, saved = (None, saved) if saved.dim() > 1 else (empty(scores, (batch,), torch.float32), None)
        launch("transducer_loss", scores, *given, costs, None if clamp > 0 else d_costs, d_scores, *with_bytes(saved))
        if clamp > 0:
            launch("clamp_gradient", scores, type_, batch, prod(scores.shape[1:]), clamp, d_costs, d_scores)
        return d_scores

    def registered(self) -> Function:
        name, tensors = f"{self.name}_loss", ", ".join(f"Tensor {each}" for each in self.tensor_names)
        options = "SymInt blank, bool fused_log_softmax, float clamp, str reduction, bool average_frames"
        backward = operator(
            f"{name}_backward({tensors}, Tensor gradient, Tensor saved, {options}) -> Tensor", self.backward
        )

        def keep(context: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
            context.save_for_backward(*inputs[:4], output[1])
            context.options = inputs[4:9]

        def gradients(context: Any, d_loss: Tensor) -> tuple[Tensor]:
            *given, saved = context.saved_tensors
            return (backward(*given, d_loss, saved, *context.options),)

        return operator(
            f"{name}({tensors}, {options}, ScalarType dtype, bool saves) -> (Tensor, Tensor)",
            partial(self.forward, is_repeatable=True),
            Derivative(keep, gradients),
            self.forward,
        )


RNA = Transducer("rna", 0, 1, ("log_probs", "labels", "frames_lengths", "labels_lengths"))
RNNT = Transducer("rnnt", 1, 2, ("logits", "targets", "logit_lengths", "target_lengths"))
_rna_loss, _rnnt_loss = RNA.registered(), RNNT.registered()

rna_costs_and_gradient = operator(
    "rna_costs_and_gradient(Tensor log_probs, Tensor labels, Tensor frames_lengths, Tensor labels_lengths, "
    "SymInt blank) -> (Tensor, Tensor)",
    RNA.costs_and_gradient,
)


def known_reduction(reduction: str) -> str:
    if reduction not in REDUCTIONS:
        raise ValueError('reduction should be one of "none", "mean", or "sum"')
    return reduction


def _loss(loss: Function, tensors: tuple[Tensor, ...], blank: int, *options: Any) -> Tensor:
    scores = tensors[0]
    blank = blank + scores.shape[-1] if blank < 0 else blank
    return loss(*tensors, blank, *options, scores.requires_grad and torch.is_grad_enabled())[0]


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
    One whose cost is not finite has a gradient of zero.
    """
    dtype = torch.float32 if torch.is_autocast_enabled() else logits.dtype
    options = bool(fused_log_softmax), float(clamp), known_reduction(reduction), False, dtype
    return _loss(_rnnt_loss, (logits, targets, logit_lengths, target_lengths), blank, *options)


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
    reduction = known_reduction("none" if reduction is None else reduction)
    options = bool(fused_log_softmax), -1.0, reduction, bool(average_frames), torch.float32
    return _loss(_rna_loss, (log_probs, labels, frames_lengths, labels_lengths), blank, *options)

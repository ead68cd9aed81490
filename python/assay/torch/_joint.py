"""The transducer losses with their joint network, which never hold the logits."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import float_type, require_one_device
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, Function, operator
from assay.torch._reduction import reduced_costs, spread_over_costs
from assay.torch._transducers import RNA, RNNT, Transducer, known_reduction, with_bytes

_ACTIVATIONS = {"tanh": 0, "relu": 1}
"""The values of `assay_activation`."""


def _require_network(encoder: Tensor, predictor: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    if encoder.dim() != 3:
        raise RuntimeError(f"encoder must be [batch, frames, hidden], not {list(encoder.shape)}")
    batch, _, hidden = encoder.shape
    if predictor.dim() != 3 or predictor.shape[0] != batch or predictor.shape[2] != hidden:
        raise RuntimeError(f"predictor must be [{batch}, labels + 1, {hidden}], not {list(predictor.shape)}")
    if weight.dim() != 2 or weight.shape[1] != hidden:
        raise RuntimeError(f"weight must be [vocab, {hidden}], not {list(weight.shape)}")
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"bias must be [{weight.shape[0]}], not {list(bias.shape)}")
    for name, tensor in ("predictor", predictor), ("weight", weight), ("bias", bias):
        if tensor is None:
            continue
        require_one_device(encoder, tensor, "encoder", name)
        if tensor.dtype != encoder.dtype:
            raise RuntimeError(f"encoder and {name} must have one type, not {encoder.dtype} and {tensor.dtype}")


@dataclass(frozen=True)
class _Joint:
    loss: Transducer

    def described(self, tensors: tuple[Any, ...], blank: int, activation: str) -> tuple[Any, ...]:
        """The C call's arguments, up to what is saved."""
        encoder, predictor, weight = tensors[:3]
        type_ = float_type(encoder.dtype, "encoder")
        _require_network(*tensors[:4])
        self.loss.require_sequences("predictor", predictor, 1, tensors[4:])
        (batch, frames, hidden), vocab = encoder.shape, weight.shape[0]
        if not 0 <= blank < vocab:
            raise RuntimeError("blank must be within [0, weight.shape[0])")
        sizes = batch, frames, predictor.shape[1] - 1, hidden, vocab
        dense = (None if each is None else each.contiguous() for each in tensors)
        return self.loss.code, _ACTIVATIONS[activation], type_, *sizes, blank, *dense

    def forward(self, *arguments: Any, is_repeatable: bool = False) -> tuple[Tensor, Tensor | None]:
        encoder, (blank, activation, reduction, per_frame, saves) = arguments[0], arguments[7:]
        given = self.described(arguments[:7], blank, activation)
        costs = empty(encoder, given[3:4], torch.float32)
        saved = self.loss.room_to_save(encoder, given[3:6] if saves else None, True, is_repeatable)
        launch("joint_loss", encoder, *given, *with_bytes(saved), costs, None, None, None, None, None)
        return reduced_costs(costs, reduction, given[-2] if per_frame else None, torch.float32), saved

    def backward(self, *arguments: Any) -> tuple[Tensor, ...]:
        """A gradient that isn't wanted is empty."""
        encoder, (d_loss, saved, blank, activation, reduction, per_frame, wanted) = arguments[0], arguments[7:]
        if saved.dim() == 1:  # The forward call wasn't told that this one would follow
            saved = self.forward(*arguments[:7], blank, activation, "none", False, True)[1]
        given = self.described(arguments[:7], blank, activation)
        d_costs = spread_over_costs(d_loss, reduction, given[-2], per_frame)
        gradients = [empty(encoder, arguments[i].shape if wanted[i] else (0,), encoder.dtype) for i in range(4)]
        outputs = (each if is_wanted else None for each, is_wanted in zip(gradients, wanted, strict=True))
        launch("joint_loss", encoder, *given, *with_bytes(saved), None, d_costs, *outputs)
        return tuple(gradients)

    def registered(self) -> Function:
        name = f"{self.loss.name}_joint_loss"
        sequences = ", ".join(f"Tensor {each}" for each in self.loss.tensor_names[1:])
        tensors = f"Tensor encoder, Tensor predictor, Tensor weight, Tensor? bias, {sequences}"
        options = "SymInt blank, str activation, str reduction, bool average_frames"
        backward = operator(
            f"{name}_backward({tensors}, Tensor gradient, Tensor saved, {options}, bool[4] wanted) "
            "-> (Tensor, Tensor, Tensor, Tensor)",
            self.backward,
        )

        def keep(context: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
            context.save_for_backward(*inputs[:7], output[1])
            context.options = inputs[7:11]

        def gradients(context: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
            (*given, saved), wanted = context.saved_tensors, context.needs_input_grad[:4]
            found = backward(*given, d_loss, saved, *context.options, wanted)
            return tuple(each if is_wanted else None for each, is_wanted in zip(found, wanted, strict=True))

        return operator(
            f"{name}({tensors}, {options}, bool saves) -> (Tensor, Tensor)",
            partial(self.forward, is_repeatable=True),
            Derivative(keep, gradients),
            self.forward,
        )


_rna_joint_loss, _rnnt_joint_loss = _Joint(RNA).registered(), _Joint(RNNT).registered()


def _loss(loss: Function, network: tuple[Any, ...], sequences: tuple[Tensor, ...], *options: Any) -> Tensor:
    blank, activation, reduction, per_frame = options
    if activation not in _ACTIVATIONS:
        raise ValueError(f'activation must be "tanh" or "relu", not {activation!r}')
    if torch.is_autocast_enabled():
        network = tuple(None if each is None else each.to(torch.get_autocast_dtype("cuda")) for each in network)
    blank = blank + network[2].shape[0] if blank < 0 else blank
    saves = torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in network)
    return loss(*network, *sequences, blank, activation, known_reduction(reduction), per_frame, saves)[0]


def rnnt_joint_loss(
    encoder: Tensor,
    predictor: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    logit_lengths: Tensor,
    target_lengths: Tensor,
    blank: int = -1,
    reduction: str = "mean",
    activation: str = "tanh",
) -> Tensor:
    """`rnnt_loss` of `F.linear(activation(encoder[:, :, None] + predictor[:, None]), weight, bias)`, in float32.

    `encoder` is [batch, frames, hidden], `predictor` [batch, labels + 1, hidden] and `weight` [vocab, hidden]. The
    activation is "tanh" or "relu". The logits are never held, and padding costs no work. Under autocast the four
    tensors of the network take its type.
    """
    network, sequences = (encoder, predictor, weight, bias), (targets, logit_lengths, target_lengths)
    return _loss(_rnnt_joint_loss, network, sequences, blank, activation, reduction, False)


def rna_joint_loss(
    encoder: Tensor,
    predictor: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    labels: Tensor,
    frames_lengths: Tensor,
    labels_lengths: Tensor,
    average_frames: bool = False,
    reduction: str | None = None,
    blank: int = 0,
    activation: str = "tanh",
) -> Tensor:
    """`rna_loss` of the logits of the network that `rnnt_joint_loss` describes."""
    network, sequences = (encoder, predictor, weight, bias), (labels, frames_lengths, labels_lengths)
    reduction = "none" if reduction is None else reduction
    return _loss(_rna_joint_loss, network, sequences, blank, activation, reduction, bool(average_frames))

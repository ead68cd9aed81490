"""Cross-entropy, of class indices or of probabilities."""

from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import around_axis, float_type, refuse, require_gradient_like, require_one_device
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, operator
from assay.torch._reduction import REDUCTIONS, with_step


def _shape_of_losses(logits: Tensor) -> tuple[int, ...]:
    shape = tuple(logits.shape)
    return shape[:1] + shape[2:] if len(shape) > 1 else ()


def _class_axis_in_memory(logits: Tensor, target: Tensor) -> int | None:
    """Where the classes lie among the other axes, which must keep their order. None if the logits need a copy."""
    rank: int = logits.dim()
    if logits.is_contiguous():
        return min(rank - 1, 1)
    if rank < 2 or target.is_floating_point():
        return None
    if logits.movedim(1, -1).is_contiguous():
        return rank - 1
    return 0 if logits.transpose(0, 1).is_contiguous() else None


def _require_target(logits: Tensor, target: Tensor, losses: tuple[int, ...]) -> None:
    require_one_device(logits, target, "input", "target")
    if target.shape == logits.shape:
        if target.dtype != logits.dtype:
            raise RuntimeError(f"Expected floating point type for target with class probabilities, got {target.dtype}")
    elif losses and target.dim() > 0 and target.shape[0] != losses[0]:
        raise ValueError(f"Expected input batch_size ({losses[0]}) to match target batch_size ({target.shape[0]}).")
    elif target.shape != losses:
        raise RuntimeError(f"Expected target size {list(losses)}, got {list(target.shape)}")
    elif target.dtype != torch.int64:
        raise NotImplementedError(f"expected scalar type Long for the target, but found {target.dtype}")


def _described(logits: Tensor, target: Tensor, weight: Tensor | None) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """The shape of the losses, and the first arguments of both C calls."""
    type_, losses = float_type(logits.dtype, "input"), _shape_of_losses(logits)
    if logits.dim() == 0:
        raise IndexError("input must have an axis of classes")
    _require_target(logits, target, losses)
    classes = logits.shape[1 if losses else 0]
    if weight is not None:
        if weight.shape != (classes,):
            raise RuntimeError(f"weight tensor should be defined either for all {classes} classes or no classes")
        require_one_device(logits, weight, "input", "weight")
        weight = weight.float().contiguous()
    if (axis := _class_axis_in_memory(logits, target)) is None:
        logits, axis = logits.contiguous(), min(len(losses), 1)
    targets = (None, target.contiguous()) if target.is_floating_point() else (target.contiguous(), None)
    return losses, (type_, *around_axis((*losses[:axis], classes, *losses[axis:]), axis), logits, *targets, weight)


def _run(logits: Tensor, target: Tensor, weight: Tensor | None, *options: Any) -> tuple[Tensor, Tensor]:
    (smoothing, ignore_index, reduction, dtype), (losses, given) = options, _described(logits, target, weight)
    loss, divisor = empty(logits, losses if reduction == "none" else (), dtype), empty(logits, (), torch.float32)
    how = smoothing, ignore_index, REDUCTIONS[reduction], float_type(dtype, "dtype")
    launch("cross_entropy", logits, *given, *how, loss, divisor)
    return loss, divisor


def _run_backward(logits: Tensor, target: Tensor, weight: Tensor | None, *others: Any) -> tuple[Tensor, Tensor]:
    divisor, d_loss, smoothing, ignore_index, reduction, wants_target = others
    losses, given = _described(logits, target, weight)
    require_gradient_like(d_loss, losses if reduction == "none" else (), d_loss.dtype, logits)
    dense = given[4]
    d_logits = empty(dense, dense.shape, dense.dtype, None if dense.is_contiguous() else dense.stride())
    d_target = empty(logits, target.shape if wants_target else (0,), logits.dtype)
    how = smoothing, ignore_index, REDUCTIONS[reduction], float_type(d_loss.dtype, "gradient")
    outputs = d_logits, d_target if wants_target else None
    launch("cross_entropy_backward", logits, *given, *how, *with_step(d_loss), divisor, *outputs)
    return d_logits, d_target


def _keep(context: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    context.save_for_backward(*inputs[:3], output[1])
    context.mark_non_differentiable(output[1])
    context.options = inputs[3:6]


def _gradients(context: Any, d_loss: Tensor) -> tuple[Tensor, Tensor | None]:
    wants_target = context.needs_input_grad[1]
    d_logits, d_target = _backward(*context.saved_tensors, d_loss, *context.options, wants_target)
    return d_logits, d_target if wants_target else None


_TENSORS = "Tensor input, Tensor target, Tensor? weight"
_OPTIONS = "float label_smoothing, int ignore_index, str reduction"
_backward = operator(
    f"cross_entropy_backward({_TENSORS}, Tensor divisor, Tensor gradient, {_OPTIONS}, bool wants_target) "
    "-> (Tensor, Tensor)",
    _run_backward,
)
_cross_entropy = operator(
    f"cross_entropy({_TENSORS}, {_OPTIONS}, ScalarType dtype) -> (Tensor, Tensor)", _run, Derivative(_keep, _gradients)
)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.cross_entropy`, but a logit of -inf whose class has a probability of 0 adds 0."""
    if size_average is not None or reduce is not None:
        refuse("cross_entropy", "size_average and reduce, which reduction has replaced")
    if weight is not None and weight.requires_grad and torch.is_grad_enabled():
        refuse("cross_entropy", "a gradient of the weight")
    if reduction not in REDUCTIONS:
        raise ValueError(f"{reduction} is not a valid value for reduction")
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    if target.is_floating_point() and target.shape == input.shape:
        if ignore_index >= 0:
            raise RuntimeError("ignore_index is not supported for floating point target")
        if target.dtype != input.dtype:
            common = torch.promote_types(input.dtype, target.dtype)
            input, target = input.to(common), target.to(common)
    if not input.is_contiguous() and _class_axis_in_memory(input, target) is None:
        input = input.contiguous()  # Outside the operator, so that one copy serves both passes
    dtype = torch.float32 if torch.is_autocast_enabled() else input.dtype
    return _cross_entropy(input, target, weight, float(label_smoothing), ignore_index, reduction, dtype)[0]

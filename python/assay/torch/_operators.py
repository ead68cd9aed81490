"""Makes a `torch.library` operator of a function that checks its arguments, allocates outputs and calls `launch`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from assay._torch_private import (
    PLAIN_TENSORS,
    count_dispatch_modes,
    is_in_forward_ad,
    is_in_functorch_transform,
    is_in_jit_trace,
)
from assay.torch._replaying import replaying

Function = Callable[..., Any]

_REGISTRY = torch.library.Library("assay", "DEF")


@dataclass(frozen=True)
class Derivative:
    """Of an operator's first output."""

    keep: Callable[[Any, tuple[Any, ...], Any], None]
    """Takes autograd's context, the arguments and the result."""
    gradients: Callable[[Any, Tensor], tuple[Tensor | None, ...]]
    """Takes the context and the output's gradient, and gives those of the leading arguments."""


def _no_second_derivative(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    raise NotImplementedError("assay.torch doesn't support a second derivative of this operator")


_UNSUPPORTED = Derivative(lambda context, inputs, output: None, _no_second_derivative)


def operator(
    schema: str, run: Function, derivative: Derivative = _UNSUPPORTED, run_directly: Function | None = None
) -> Function:
    """Registers it, and returns a function that calls it. The schema lists the tensors first.

    The dispatcher takes longer than a launch does, so that function leaves it out where nothing is watching. It then
    calls `run_directly`, which is `run` by default.
    """
    name = _REGISTRY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    registered = getattr(torch.ops.assay, name).default
    tensor_count = schema.partition("->")[0].count("Tensor")
    replayed = replaying(run, tensor_count)
    run_directly = replaying(run_directly, tensor_count) if run_directly else replayed

    def run_on_gpu(*arguments: Any) -> Any:
        """What compiled code reaches."""
        is_plain = all(each is None or type(each) in PLAIN_TENSORS for each in arguments[:tensor_count])
        return (replayed if is_plain and not count_dispatch_modes() else run)(*arguments)

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.set_materialize_grads(False)
        derivative.keep(ctx, inputs, output)

    def backward(context: Any, gradient: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        leading = () if gradient is None else derivative.gradients(context, gradient)
        return (*leading, *[None] * (len(context.needs_input_grad) - len(leading)))

    def forward(context: Any, *arguments: Any) -> Any:
        result = run_directly(*arguments)
        setup_context(context, arguments, result)
        return result

    _REGISTRY.impl(name, run, "CompositeExplicitAutograd")
    _REGISTRY.impl(name, run_on_gpu, "CUDA")
    torch.library.register_fake(registered, run, lib=_REGISTRY)
    torch.library.register_autograd(registered, backward, setup_context=setup_context, lib=_REGISTRY)
    node: Any = type(
        name, (torch.autograd.Function,), {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    )
    run_with_autograd = super(torch.autograd.Function, node).apply  # What `node.apply` adds is for torch.func

    def call(*arguments: Any) -> Any:
        if is_dynamo_compiling() or count_dispatch_modes() or is_in_functorch_transform() or is_in_jit_trace():
            return registered(*arguments)
        needs_autograd = is_in_forward_ad()  # Which refuses a tangent, rather than drop it
        for tensor in arguments[:tensor_count]:
            if tensor is None:
                continue
            if type(tensor) not in PLAIN_TENSORS:
                return registered(*arguments)
            if tensor.requires_grad and torch.is_grad_enabled():
                needs_autograd = True
        return run_with_autograd(*arguments) if needs_autograd else run_directly(*arguments)

    return call

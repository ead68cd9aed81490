"""Calls that a float64 run must make otherwise, since PyTorch would choose by their types or by a global switch."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from assay._torch_private import RNN_FLATTENER, plain_attention, rnn_in_steps

Keywords = dict[str, Any]

_F32_EPSILON = torch.finfo(torch.float32).eps


class Rewrites(TorchFunctionMode):
    was_needed = False

    def __init__(self, is_natively_f64: bool) -> None:
        super().__init__()
        self.is_natively_f64 = is_natively_f64

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name not in _RULES:
            return func(*args, **kwargs)
        self.was_needed = True
        return _RULES[name](self, func, args, kwargs)

    def _rms_norm(self, func: Any, args: Any, kwargs: Keywords) -> Any:
        """Its default epsilon is that of the type in which it computes, which is f32 for every narrower one."""
        if not self.is_natively_f64 and (args[3] if len(args) > 3 else kwargs.get("eps")) is None:
            args, kwargs = args[:3], {**kwargs, "eps": _F32_EPSILON}
        return func(*args, **kwargs)

    def _attention(self, func: Any, args: Any, kwargs: Keywords) -> Any:
        return plain_attention(*args, **kwargs)

    def _attention_layer(self, func: Any, args: Any, kwargs: Keywords) -> Any:
        """No mode sees the calls inside it. Asked for its weights, it spells its attention out."""
        output, weights = func(*args, **{**kwargs, "need_weights": True})
        return output, weights if kwargs.get("need_weights", True) else None

    def _rnn(self, func: Any, args: Any, kwargs: Keywords) -> Any:
        """As one cuDNN call, its steps would get no rounding."""
        is_packed = isinstance(args[1], torch.Tensor) and not args[1].is_floating_point()
        output, *states = rnn_in_steps(func.__name__, is_packed)(*args, **kwargs)
        return output, *(each.flatten(0, -3) for each in states)  # An LSTM's come with an axis too many

    def _scaled_product(self, func: Any, args: Any, kwargs: Keywords) -> Any:
        """It takes only FP8. This is for a scale for each tensor, or for each row and column."""
        names = ("input", "mat2", "scale_a", "scale_b", "bias", "scale_result", "out_dtype")
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        product = given["input"].double() @ given["mat2"].double() * given["scale_a"] * given["scale_b"]
        biased = product if given.get("bias") is None else product + given["bias"]
        return biased.to(given.get("out_dtype") or given["input"].dtype)

    def _nothing(self, func: Any, args: Any, kwargs: Keywords) -> None:
        return None


_RULES = {
    "rms_norm": Rewrites._rms_norm,
    "scaled_dot_product_attention": Rewrites._attention,
    "multi_head_attention_forward": Rewrites._attention_layer,
    "_scaled_mm": Rewrites._scaled_product,
    RNN_FLATTENER: Rewrites._nothing,
    **dict.fromkeys(("lstm", "gru", "rnn_tanh", "rnn_relu"), Rewrites._rnn),
}

"""What "random" means for a definition's input. In SOL-ExecBench that depends on its name and description."""

import math
import re
from collections.abc import Callable

import torch
from torch import Tensor

from assay._errors import CantJudge
from assay.frameworks.pytorch import ORDINARY_DTYPES
from assay.judge.formats import TensorSpec

_DECAY_RANGES = {"A": (-1, -0.001), "A_log": (-5, -1), "A_cumsum": (-0.1, 0), "g": (-5, 0)}
_BINARY_WORDS = ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")


def dtype_of(spec: TensorSpec) -> torch.dtype:
    dtype = getattr(torch, spec.dtype, None)
    if spec.dtype.startswith("float4"):
        raise CantJudge(f"{spec.name} is packed FP4, which a reference takes apart by its bits and so not in float64")
    if not isinstance(dtype, torch.dtype):
        raise CantJudge(f"{spec.name} has the type {spec.dtype}, which PyTorch lacks")
    return dtype


def plain_random(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    if dtype in ORDINARY_DTYPES:
        return torch.randn(shape, dtype=dtype)
    if dtype.is_floating_point:
        return torch.randn(shape).clamp_(-2, 2).to(dtype)
    low, high = (0, 2) if dtype == torch.bool else (-128, 128) if dtype == torch.int8 else (-1024, 1024)
    return torch.randint(low, high, shape, dtype=dtype)


def norm_constant(spec: TensorSpec) -> float | None:
    """The value that SOL-ExecBench gives every element of a norm's weight or bias."""
    found = re.fullmatch(r".*norm\d*_(weight|bias)", spec.name)
    return None if not found or dtype_of(spec) not in ORDINARY_DTYPES else float(found[1] == "weight")


def _causal_mask(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu_(1)


def _decay(name: str, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    steps = torch.empty(shape, dtype=dtype).uniform_(*_DECAY_RANGES[name])
    return steps.cumsum(-1) if name == "A_cumsum" else steps


def ruled_random(spec: TensorSpec, shape: tuple[int, ...]) -> Tensor | None:
    """For a mask, a rotation, a deviation, a decay or probabilities. None for any other input."""
    name, words, dtype = spec.name, spec.description.lower(), dtype_of(spec)
    is_square = len(shape) >= 2 and shape[-1] == shape[-2]
    kinds: list[tuple[object, Callable[[], Tensor]]] = [
        (
            is_square
            and (name in ("attention_mask", "causal_mask") or ("attention mask" in words and "causal" in words)),
            lambda: _causal_mask(shape, dtype),
        ),
        (
            re.fullmatch("(x|text|aspect_ratio|drop|attention)_mask", name)
            or (name.endswith("_mask") and any(each in words for each in _BINARY_WORDS)),
            lambda: torch.randint(0, 2, shape),
        ),
        (name in ("cos", "cos_cached", "rope_cos"), lambda: torch.randn(shape).clamp_(-math.pi, math.pi).cos_()),
        (name in ("sin", "sin_cached", "rope_sin"), lambda: torch.randn(shape).clamp_(-math.pi, math.pi).sin_()),
        (
            re.fullmatch(r"(.*_)?(rstd|std|var)\d*|.*_variance|variance\d*", name),
            lambda: torch.randn(shape, dtype=dtype).abs() + 0.1,
        ),
        (name in _DECAY_RANGES, lambda: _decay(name, shape, dtype)),
        (
            re.fullmatch("(attn|attention|routing)_weights", name) or ("softmax" in words and "output" in words),
            lambda: torch.randn(shape).softmax(-1),
        ),
    ]
    return next((make().to(dtype) for applies, make in kinds if applies and dtype in ORDINARY_DTYPES), None)


def free_random(spec: TensorSpec, shape: tuple[int, ...]) -> Tensor:
    """A weight matrix is scaled so that its products keep the size of their inputs."""
    values = plain_random(shape, dtype_of(spec))
    is_matrix = len(shape) >= 2 and re.fullmatch(r"(weight|.*_(weights?|projs?|weight_matrix))\d*", spec.name)
    return values / math.sqrt(shape[-1]) if is_matrix and values.dtype in ORDINARY_DTYPES else values

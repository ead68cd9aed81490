"""Each suite's own rule for a right output, which it holds against the reference's in the problem's own types."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from assay._errors import BadInput
from assay.judge.formats import Definition, Json, member

_PIECE_ELEMENTS = 1 << 26


@dataclass(frozen=True)
class Rule:
    text: str
    rounds: int
    objection_to_values: Callable[[Tensor, Tensor], str | None]

    def objection(self, got: Tensor, want: Tensor) -> str | None:
        if got.shape != want.shape:
            return f"the shape is {list(got.shape)}, not {list(want.shape)}"
        if got.dtype != want.dtype:
            return f"the type is {got.dtype}, not {want.dtype}"
        return self.objection_to_values(got, want) if want.numel() else None


def pieces(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """An output may fill much of the GPU, and a comparison makes several tensors of its size."""
    return zip(*(each.reshape(-1).split(_PIECE_ELEMENTS) for each in tensors), strict=True)


def _too_many(off: int, count: int, required_share: float) -> str | None:
    return f"{off} of {count} elements are off" if count and 1 - off / count < required_share else None


def kernelbench_rule(dtype: torch.dtype) -> Rule:
    tolerance = 1e-4 if dtype == torch.float32 else 1e-2

    def objection(got: Tensor, want: Tensor) -> str | None:
        # In this order, which makes the tolerance relative to the solution's value.
        off = sum(int((~torch.isclose(y, x, tolerance, tolerance)).sum()) for x, y in pieces(got, want))
        return _too_many(off, want.numel(), 1)

    return Rule(f"allclose at {tolerance:g}", 5, objection)


def sol_execbench_rule(tolerance: Json, place: str) -> Rule:
    def number(key: str, default: float) -> float:
        return float(member(tolerance, key, (int, float), place, default))

    atol, rtol, cap = number("max_atol", 1e-2), number("max_rtol", 1e-2), number("max_error_cap", math.inf)
    # The published workloads use the second spelling.
    shares = {number(key, 0) for key in ("required_matched_ratio", "required_match_ratio") if key in tolerance}
    if len(shares) > 1:
        raise BadInput(f"{place}: required_matched_ratio and required_match_ratio differ")
    share = shares.pop() if shares else 0.99
    allows_masks = member(tolerance, "allow_negative_inf", bool, place, False)

    def objection(got: Tensor, want: Tensor) -> str | None:
        off, count, largest, got_norm, want_norm = 0, 0, 0.0, 0.0, 0.0
        for x, y in pieces(got, want):
            x, y = x.float(), y.float()
            got_norm, want_norm = got_norm + float(x.norm()), want_norm + float(y.norm())
            if allows_masks:
                kept = ~(x.isneginf() & y.isneginf())
                x, y = x[kept], y[kept]
            if not (x.isfinite() & y.isfinite()).all():
                return "the output or the reference's has an infinity or NaN"
            error = (x - y).abs()
            off, count = off + int((error > atol + rtol * y.abs()).sum()), count + x.numel()
            largest = max(largest, float(error.max()) if x.numel() else 0)
        if got_norm == 0 < want_norm:
            return "the output is all zeros"
        return f"an error of {largest:.3g} is over the cap" if largest > cap else _too_many(off, count, share)

    return Rule(f"within {atol:g} + {rtol:g} of the value, on {100 * share:g}% of the elements", 10, objection)


def flashinfer_rule(definition: Definition) -> Rule | None:
    """None for sampling and for sparse attention, which it judges by other means."""
    if definition.op_type == "sampling" or definition.name.startswith(("dsa_topk_indexer", "dsa_sparse_attention")):
        return None
    tolerance = 1e-2
    share = 0.95 if definition.op_type == "moe" or "moe_fp8_block_scale" in definition.name else 1

    def objection(got: Tensor, want: Tensor) -> str | None:
        off = 0
        for x, y in pieces(got, want):
            x, y = x.float(), y.float()
            if not x.isfinite().all():
                return "the output has an infinity or NaN"
            error = (x - y).abs()
            off += int(((error > tolerance) & (error / (y.abs() + 1e-8) > tolerance)).sum())
        return _too_many(off, want.numel(), share)

    return Rule(f"an absolute or a relative error of {tolerance:g}, on {100 * share:g}% of the elements", 3, objection)

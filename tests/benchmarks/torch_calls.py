"""Calls of `assay.torch` as real models make them, each with the PyTorch code that it replaces."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
import torchaudio.functional
from torch import Tensor

import assay.torch as ops
from assay.compat import warp_rna

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
VOCABULARIES = (30522, 32000, 32128, 50257, 50304, 65024, 100277, 128256, 151936, 201088, 250112, 262144)
WIDTHS = (384, 512, 768, 1024, 1536, 2048, 3584, 4096)
EXPERTS = ((8, 2), (16, 4), (60, 4), (64, 6), (128, 8), (256, 8), (384, 8))
SEGMENTATIONS = (
    (21, 512, 512),
    (21, 513, 513),
    (19, 512, 1024),
    (150, 128, 128),
    (171, 160, 160),
    (2, 388, 388),
    (4, 96, 96, 96),
)


@dataclass(frozen=True)
class Call:
    title: str
    ours: Callable[..., Any]
    theirs: Callable[..., Any] | None
    draw: Callable[[], list[Tensor]]
    trains: bool = False


def _titled(name: str, shape: tuple[int, ...], dtype: torch.dtype, **more: object) -> str:
    return " ".join(
        [name, "x".join(map(str, shape)), str(dtype).removeprefix("torch."), *(f"{a}={b}" for a, b in more.items())]
    )


def _values(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    if dtype.is_floating_point:
        return torch.randn(shape, device="cuda", dtype=dtype)
    return torch.randint(min(torch.iinfo(dtype).max, 10**9), shape, device="cuda", dtype=dtype)


def along_axis(name: str, shape: tuple[int, ...], dtype: torch.dtype, trains: bool = False, **options: Any) -> Call:
    ours, theirs = getattr(ops, name), getattr(torch, name)
    title = _titled(name, shape, dtype, **options)
    return Call(
        title, lambda x: ours(x, **options), lambda x: theirs(x, **options), lambda: [_values(shape, dtype)], trains
    )


def cross_entropy(shape: tuple[int, ...], dtype: torch.dtype, trains: bool, kind: str = "plain") -> Call:
    def draw() -> list[Tensor]:
        logits = _values(shape, dtype)
        if kind == "probabilities":
            return [logits, _values(shape, dtype).softmax(1)]
        logits = logits.movedim(1, -1).contiguous().movedim(-1, 1) if kind == "classes-last" else logits
        weights = [torch.rand(shape[1], device="cuda", dtype=dtype)] if kind == "weighted" else []
        return [logits, torch.randint(shape[1], shape[:1] + shape[2:], device="cuda"), *weights]

    def calling(loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return lambda *given: loss(*given, label_smoothing=0.1 if kind == "smoothed" else 0.0)

    title = _titled(f"cross_entropy {kind}", shape, dtype)
    return Call(title, calling(ops.cross_entropy), calling(F.cross_entropy), draw, trains)


def embedding(table: tuple[int, int], ids: int, dtype: torch.dtype, trains: bool) -> Call:
    def draw() -> list[Tensor]:
        return [_values(table, dtype), torch.randint(table[0], (ids,), device="cuda")]

    title = _titled("embedding", table, dtype, ids=ids)
    return Call(
        title, lambda weight, x: ops.embedding(x, weight), lambda weight, x: F.embedding(x, weight), draw, trains
    )


def _sequences(batch: int, frames: int, labels: int, vocab: int) -> list[Tensor]:
    symbols = torch.randint(1, vocab - 1, (batch, labels), dtype=torch.int32, device="cuda")
    shrinking = torch.linspace(1, 0.6, batch, device="cuda")
    return [symbols, (frames * shrinking).int(), (labels * shrinking).int()]


def transducer(ours: Callable[..., Tensor], theirs: Any, sizes: tuple[int, int, int, int], trains: bool) -> Call:
    shape = (*sizes[:2], sizes[2] + 1, sizes[3])
    title = _titled(f"{ours.__module__.split('.')[1]}.{ours.__name__}", shape, F32)
    return Call(title, ours, theirs, lambda: [_values(shape, F32), *_sequences(*sizes)], trains)


def joint(ours: Callable[..., Tensor], sizes: tuple[int, int, int, int], hidden: int, trains: bool) -> Call:
    batch, frames, labels, vocab = sizes

    def draw() -> list[Tensor]:
        shapes = (batch, frames, hidden), (batch, labels + 1, hidden), (vocab, hidden), (vocab,)
        return [*(_values(each, F16) / 8 for each in shapes), *_sequences(*sizes)]

    def unfused(encoder: Tensor, predictor: Tensor, weight: Tensor, bias: Tensor, *sequences: Tensor) -> Any:
        logits = F.linear((encoder[:, :, None] + predictor[:, None]).tanh(), weight, bias)
        return torchaudio.functional.rnnt_loss(logits, *sequences)

    title = _titled(ours.__name__, sizes, F16, hidden=hidden)
    return Call(title, ours, unfused if ours is ops.rnnt_joint_loss else None, draw, trains)


def binary_products(m: int, n: int, k: int, dtype: torch.dtype) -> Iterator[Call]:
    def floats() -> list[Tensor]:
        return [_values((m, k), dtype), _values((k, n), dtype)]

    def packed() -> list[Tensor]:
        a, b = floats()
        return [ops.sign_pack(a), ops.sign_pack(b, 0), b[0]]

    sizes = _titled("", (m, n, k), dtype)
    yield Call("xnor_matmul" + sizes, ops.xnor_matmul, lambda a, b: a.sign() @ b.sign(), floats)
    yield Call("sign_pack" + sizes, lambda a, b: ops.sign_pack(a), None, floats)
    yield Call("binary_gemm" + sizes, lambda a, b, _: ops.binary_gemm(a, b, k), None, packed)
    yield Call("binary_gemm_sign" + sizes, lambda a, b, bar: ops.binary_gemm_sign(a, b, k, bar), None, packed)


def once_slow() -> list[Call]:
    """Kinds of call that are easy to lose on."""
    image = (8, 21, 512, 512)
    return [
        *(cross_entropy(shape, F32, True) for shape in ((2, 128256), (32, 32000), (256, 1000), image)),
        *(along_axis("softmax", shape, F32, True, dim=1) for shape in ((16384, 8), (256, 1000), image)),
        along_axis("softmax", image, F32, dim=1),
        along_axis("topk", (1, 25_000_000), F32, k=250_000),
        embedding((512, 768), 16384, F32, False),
        embedding((10_000_000, 16), 65536, F32, True),
    ]


def drawn(seed: int) -> Iterator[Call]:
    """One call of each kind, of which 28 have a counterpart in PyTorch."""
    pick = random.Random(seed).choice

    def usual() -> tuple[torch.dtype, bool]:
        return pick([F32, BF16, F16]), pick([False, True])

    def segmentation() -> tuple[int, ...]:
        return pick([1, 2, 4, 8]), *pick(SEGMENTATIONS)

    def speech() -> tuple[int, int, int, int]:
        return pick([4, 8, 16]), pick([75, 150, 250]), pick([20, 40, 60]), pick([29, 128, 500, 1025])

    keys, (experts, chosen) = pick([49, 77, 128, 197, 257, 512, 577, 1024, 1500]), pick(EXPERTS)
    yield along_axis("softmax", (pick([1, 4, 16]), pick([8, 12, 16]), keys, keys), *usual(), dim=-1)
    yield along_axis("softmax", (pick([1, 8, 64, 512]), pick(VOCABULARIES)), *usual(), dim=-1)
    yield along_axis("softmax", (pick([512, 4096, 32768]), experts), *usual(), dim=-1)
    yield along_axis("softmax", segmentation(), *usual(), dim=1)
    yield along_axis("softmax", (pick([4, 32]), pick([196, 1024, 4096]), pick([64, 256])), *usual(), dim=1)
    yield cross_entropy((pick([1, 16, 256, 2048]), pick(VOCABULARIES)), *usual())
    yield cross_entropy((pick([64, 256, 4096]), pick([10, 100, 1000, 21843])), *usual())
    yield cross_entropy((pick([512, 4096]), pick(VOCABULARIES[:5])), *usual(), "smoothed")
    yield cross_entropy((pick([128, 1024]), pick([100, 1000, 21843])), *usual(), "probabilities")
    yield cross_entropy(segmentation(), *usual(), pick(["plain", "weighted", "classes-last"]))
    yield cross_entropy((pick([2, 8]), pick(VOCABULARIES[:5]), pick([64, 256])), *usual(), "classes-last")
    yield along_axis("topk", (pick([1, 8, 64, 256]), pick(VOCABULARIES)), usual()[0], k=pick([1, 20, 50, 1000]))
    yield along_axis("topk", (pick([64, 4096, 32768]), experts), *usual(), k=chosen)
    yield along_axis("topk", (pick([1, 32, 128]), pick([100_000, 1_000_000])), usual()[0], k=pick([10, 100, 2000]))
    yield along_axis("topk", (pick([1, 4]), pick([2_359_296, 11_000_000])), F32, k=pick([10_000, 100_000, 1_000_000]))
    yield along_axis(
        "topk", (pick([8, 32]), 1024, pick([1024, 2048])), *usual(), k=pick([16, 20, 40]), dim=pick([1, 2])
    )
    yield along_axis("topk", (pick([1, 64]), pick([1000, 65536])), pick([torch.int32, torch.int64]), k=pick([5, 100]))
    yield along_axis("sort", (pick([1, 8, 64]), pick(VOCABULARIES)), usual()[0], descending=True)
    yield along_axis("sort", (pick([256, 4096, 65536]), pick([64, 196, 300, 1024])), *usual())
    yield along_axis("sort", (pick([1000, 25200, 2_097_152]),), *usual(), descending=True)
    yield along_axis("sort", (pick([512, 8192, 65536, 4_000_000]),), pick([torch.int32, torch.int64]))
    yield embedding((pick(VOCABULARIES[:8]), pick(WIDTHS)), pick([1, 64, 4096, 16384]), *usual())
    yield embedding((pick([2, 512, 2048]), pick(WIDTHS[:4])), pick([512, 16384, 65536]), *usual())
    yield embedding((pick([100_000, 4_000_000]), pick([16, 64, 128])), pick([2048, 65536, 262144]), F32, usual()[1])
    yield transducer(ops.rnnt_loss, torchaudio.functional.rnnt_loss, speech(), usual()[1])
    yield transducer(ops.rnnt_loss, torchaudio.functional.rnnt_loss, speech(), True)
    yield transducer(ops.rna_loss if pick([True, False]) else warp_rna.rna_loss, None, speech(), usual()[1])
    yield joint(ops.rnnt_joint_loss, speech(), pick([320, 512, 640]), usual()[1])
    yield joint(ops.rna_joint_loss, speech(), pick([320, 512, 640]), usual()[1])
    yield from binary_products(pick([16, 256, 4096]), pick(WIDTHS), pick(WIDTHS), pick([F16, BF16]))

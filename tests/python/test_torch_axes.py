"""Softmax, cross-entropy and ranking in `assay.torch`, at the sizes and layouts where their kernels change."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import assay
import assay.torch as ops

pytestmark = pytest.mark.gpu

# One thread to a line, a team in a warp, one across warps, and several rounds; with and without whole packs.
SHAPES = [(3, 1, 5), (2, 7, 36), (5, 21, 33), (2, 21, 260), (3, 150, 8), (70, 40, 2), (1, 1500, 100), (2, 9001, 3),
          (300, 10), (9, 1000), (3, 40_000), (2, 20_001), (12,)]  # fmt: skip
ROUNDING = {torch.float32: 2**-17, torch.bfloat16: 2**-7, torch.float16: 2**-10}


def assert_as_in_float64(ours, theirs, learnt, dtype):
    def results(function, tensors):
        output = function(*tensors)
        upstream = torch.arange(output.numel(), device="cuda").cos().to(dtype).view_as(output)
        return output, *torch.autograd.grad(output, tensors, upstream.to(output.dtype))

    narrow, wide = ([each.detach().to(to).requires_grad_() for each in learnt] for to in (dtype, torch.float64))
    for got, wanted in zip(results(ours, narrow), results(theirs, wide), strict=True):
        floor = ROUNDING[torch.float32] * float(wanted.detach().abs().max()) + 2**-24
        assert_close(got.double(), wanted, rtol=ROUNDING[dtype], atol=floor)


@pytest.mark.parametrize("dtype", ROUNDING)
def test_softmax_along_any_axis(dtype):
    for shape in SHAPES:
        x = (3 * torch.randn(shape, device="cuda")).to(dtype)
        x.view(-1)[5::7] = -math.inf if min(shape) > 1 else 0
        for dim in range(len(shape)):
            x_dim = x.masked_fill(x.isinf().all(dim, keepdim=True), 0)
            assert_as_in_float64(
                lambda x, dim=dim: ops.softmax(x, dim), lambda x, dim=dim: x.softmax(dim), [x_dim], dtype
            )


def test_lines_of_minus_infinity_and_of_nan_keep_to_themselves():
    x = torch.randn(2, 300, 8, device="cuda")
    x[0, :, 1], x[1, 7, 2], x[1, 299, 5] = -math.inf, math.nan, math.inf
    wanted = x.softmax(1)
    wanted[0, :, 1] = 0
    assert_close(ops.softmax(x, 1), wanted, equal_nan=True)
    target = torch.zeros(2, 8, dtype=torch.int64, device="cuda")
    target[1, 2] = target[0, 1] = -100
    losses = ops.cross_entropy(x.requires_grad_(), target, reduction="none", label_smoothing=0.1)
    assert losses.isnan().nonzero().tolist() == [[1, 5]] and losses[1, 2] == losses[0, 1] == 0
    assert not torch.autograd.grad(losses.sum(), x)[0][1, :, 2].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", ["classes", "probabilities"])
def test_cross_entropy_takes_what_pytorch_takes(kind, dtype):
    settings = itertools.cycle(itertools.product(["none", "mean", "sum"], [0, 0.2], [False, True]))
    for shape, (reduction, smoothing, is_weighted) in zip(SHAPES * 5, settings, strict=False):
        logits, axis = (100 + 2 * torch.randn(shape, device="cuda")).to(dtype), min(len(shape) - 1, 1)
        weight = (torch.rand(shape[axis], device="cuda") + 0.5).to(dtype) if is_weighted else None
        classes = logits.argsort(axis).select(axis, shape[axis] // 2).contiguous()
        classes.view(-1)[1::3] = -100
        learnt = [logits] if kind == "classes" else [logits, torch.rand_like(logits)]

        def calling(loss, classes=classes, weight=weight, reduction=reduction, smoothing=smoothing):
            options = {"reduction": reduction, "label_smoothing": smoothing}
            return lambda x, target=classes: loss(x, target, None if weight is None else weight.to(x), **options)

        assert_as_in_float64(calling(ops.cross_entropy), calling(F.cross_entropy), learnt, dtype)


def test_a_masked_class_without_probability_adds_nothing():
    logits, target = torch.tensor([[[0, -math.inf, 0]], [[0.5, 0, 0.5]]], device="cuda")
    assert ops.cross_entropy(logits, target).item() == pytest.approx(math.log(2))
    assert ops.cross_entropy(logits, target, label_smoothing=0.1) == math.inf


@pytest.mark.parametrize("order", [(0, 2, 3, 1), (1, 0, 2, 3)])
def test_logits_in_another_order_need_no_copy(order):
    x, target = torch.randn(6, 40, 64, 64, device="cuda"), torch.randint(40, (6, 64, 64), device="cuda")
    moved = torch.empty_permuted(x.shape, order, device="cuda").copy_(x).requires_grad_()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    loss = ops.cross_entropy(moved, target)
    loss.backward()
    assert torch.cuda.max_memory_allocated() - before < 1.5 * x.nbytes
    wanted = F.cross_entropy(x.requires_grad_(), target)
    assert_close((loss, moved.grad), (wanted, *torch.autograd.grad(wanted, x)), atol=1e-10, rtol=1e-5)


@pytest.mark.parametrize("name", ["softmax", "cross_entropy"])
def test_the_sweep_finds_nothing_along_a_middle_axis(name):
    x = torch.randn(3, 21, 40, device="cuda", requires_grad=True)
    if name == "softmax":
        assay.assert_correct(lambda x: ops.softmax(x, 1), lambda x: x.softmax(1), x)
    else:
        options = {"label_smoothing": 0.1, "reduction": "none"}
        assay.assert_correct(
            lambda x, y: ops.cross_entropy(x, y, **options),
            lambda x, y: F.cross_entropy(x, y, **options),
            x,
            torch.randint(21, (3, 40), device="cuda"),
        )


def assert_first_k(x, k, dim):
    for largest in True, False:
        wanted = x.sort(stable=True, dim=dim, descending=largest)
        got = ops.topk(x, k, dim, largest)
        assert_close(tuple(got), tuple(each.narrow(dim, 0, k) for each in wanted), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])
def test_integers_are_ranked_stably(dtype):
    shapes = [
        (7, 1),
        (9, 64),
        (3, 65),
        (5, 257),
        (2, 1281),
        (2, 4096),
        (3, 4097),
        (1, 10_240),
        (1, 40_961),
        (300, 4000),
        (90, 5000),
        (1, 300_001),
        (2, 5000, 3),
        (70, 70_000),
    ]
    for shape in shapes:
        words = torch.randint(-(2**63), 2**63 - 1, shape, device="cuda")
        x = words > 0 if dtype == torch.bool else words.to(dtype)
        if dtype != torch.bool:
            x.view(-1)[::5], x.view(-1)[1::7] = torch.iinfo(dtype).min, torch.iinfo(dtype).max
            x.view(-1)[2::3] %= 4
        for k in {1, shape[1] // 3, shape[1] * 2 // 3, shape[1]}:
            assert_first_k(x, k, 1)


@pytest.mark.parametrize("dtype", ROUNDING)
@pytest.mark.parametrize("k", [5000, 70_001, 900_000])
def test_top_k_for_any_k(k, dtype):
    x = torch.randn(2, 2_000_003, device="cuda").to(dtype)
    x[0, ::1000], x[0, 1::999], x[1] = math.nan, math.inf, x[1].round() + 0
    assert_first_k(x, k, 1)


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.names.add(function.name())
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, ids: ops.softmax(x, 0),
        lambda x, ids: ops.cross_entropy(x, ids, x[0].detach().abs(), label_smoothing=0.1),
        lambda x, ids: ops.topk(x, 2).values,
        lambda x, ids: ops.embedding(ids.int(), x, padding_idx=1),
        lambda x, ids: ops.rnnt_loss(
            x.new_ones(1, 1, 1, 5).requires_grad_(), ids[None, :0].int(), ids[1:2].int(), ids[:1].int(), clamp=1
        ),
    ],
)
def test_a_backward_pass_is_one_operator_of_ours(function):
    output = function(torch.randn(4, 5, device="cuda").half().requires_grad_(), torch.arange(4, device="cuda"))
    upstream = torch.ones_like(output)
    with Operators() as seen:
        output.backward(upstream)
    (name,) = seen.names - {"aten::detach"}
    assert name.startswith("assay::")

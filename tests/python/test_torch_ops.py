"""`assay.torch`, beside the functions that it replaces."""

import subprocess
import sys
from collections import namedtuple

import pytest
import torch
import torch.nn.functional as F
import transducers
from devices import DEVICE, assert_once
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import assay
import assay.torch as ops

gpu = pytest.mark.gpu
Case = namedtuple("Case", "ours theirs draw")


def floats(device, dtype, *shape):
    return torch.randn(shape, device=device).to(dtype).requires_grad_()


def distinct(device, dtype, *shape):
    """PyTorch doesn't say which of two equal values comes first."""
    return (torch.randperm(torch.Size(shape).numel(), device=device) / 64 - 1).view(shape).to(dtype).requires_grad_()


def signs(x):
    return torch.where(x >= 0, 1.0, -1.0).to(x.dtype)


def packed(is_set):
    bits = F.pad(is_set.long(), (0, -is_set.shape[1] % 32)).unflatten(1, (-1, 32))
    return (bits << torch.arange(32, device=bits.device)).sum(-1).int()


def alike(name, module, draw, *arguments, **options):
    def calling(function):
        return lambda *tensors: function(*tensors, *arguments, **options)

    return Case(calling(getattr(ops, name)), calling(getattr(module, name)), draw)


def classes(device, dtype, *shape):
    target = torch.randint(shape[1], shape[:1] + shape[2:], device=device)
    target[::3] = -100
    return floats(device, dtype, *shape), target


def weighted_classes(device, dtype):
    return *classes(device, dtype, 4, 7, 5), torch.rand(7, device=device).to(dtype) + 0.5


def rows_of_table(device, dtype, index_type=torch.int64):
    return torch.randint(11, (4, 9), device=device, dtype=index_type), floats(device, dtype, 11, 24)


def operands(device, dtype):
    return floats(device, dtype, 9, 70).detach(), floats(device, dtype, 70, 35).detach()


def unfused(encoder, predictor, weight, bias, *others):
    logits = F.linear((encoder[:, :, None] + predictor[:, None]).tanh(), weight, bias)
    return transducers.costs(logits.log_softmax(-1), *others)


CASES = {
    "topk": alike("topk", torch, lambda *on: [distinct(*on, 4, 60)], 5),
    "least_k": alike("topk", torch, lambda *on: [distinct(*on, 2, 20, 6)], 3, dim=1, largest=False),
    "sort": alike("sort", torch, lambda *on: [distinct(*on, 4, 60)]),
    "sort_columns": alike("sort", torch, lambda *on: [distinct(*on, 50, 5)], 0, True),
    "softmax": alike("softmax", torch, lambda *on: [floats(*on, 6, 3000)], -1),
    "softmax_middle": alike("softmax", torch, lambda *on: [floats(*on, 3, 17, 4)], 1),
    "cross_entropy": alike("cross_entropy", F, lambda *on: classes(*on, 20, 300)),
    "each_cross_entropy": alike("cross_entropy", F, lambda *on: classes(*on, 4, 7, 5), reduction="none"),
    "weighted_cross_entropy": alike("cross_entropy", F, weighted_classes),
    "smoothed_cross_entropy": alike("cross_entropy", F, lambda *on: classes(*on, 20, 300), label_smoothing=0.1),
    "soft_cross_entropy": alike(
        "cross_entropy", F, lambda *on: [floats(*on, 4, 7, 5), floats(*on, 4, 7, 5).detach().abs()]
    ),
    "embedding": alike("embedding", F, rows_of_table),
    "padded_embedding": alike("embedding", F, lambda *on: rows_of_table(*on, torch.int32), -2),
    "rnnt_loss": Case(
        lambda *given: ops.rnnt_loss(*given, reduction="none"),
        lambda logits, *given: transducers.costs(logits.log_softmax(-1), *given, -1, 0),
        transducers.batch,
    ),
    "rna_loss": Case(ops.rna_loss, lambda *given: transducers.costs(*given, 0, 1), transducers.batch),
    "rna_loss_logits": Case(
        lambda *given: ops.rna_loss(*given, average_frames=True, reduction="sum", fused_log_softmax=True),
        lambda logits, *given: (transducers.costs(logits.log_softmax(-1), *given, 0, 1) / given[1]).sum(),
        transducers.batch,
    ),
    "rnnt_joint_loss": Case(ops.rnnt_joint_loss, lambda *given: unfused(*given, -1, 0).mean(), transducers.joint_batch),
    "rna_joint_loss": Case(ops.rna_joint_loss, lambda *given: unfused(*given, 0, 1), transducers.joint_batch),
    "xnor_matmul": Case(ops.xnor_matmul, lambda a, b: signs(a) @ signs(b), operands),
    "sign_pack": Case(lambda a, b: ops.sign_pack(b, 0), lambda a, b: packed(b.T >= 0), operands),
    "binary_gemm": Case(
        lambda a, b: ops.binary_gemm(ops.sign_pack(a), ops.sign_pack(b, 0), 70),
        lambda a, b: signs(a) @ signs(b),
        operands,
    ),
    "binary_gemm_sign": Case(
        lambda a, b: ops.binary_gemm_sign(ops.sign_pack(a), ops.sign_pack(b, 0), 70, b[0]),
        lambda a, b: packed(signs(a) @ signs(b) >= b[0]),
        operands,
    ),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def results(function, tensors):
    """The outputs, and then the gradients under a fixed upstream one."""
    outputs = function(*tensors)
    outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
    if not outputs[0].requires_grad:
        return outputs
    upstream = torch.arange(outputs[0].numel(), device=outputs[0].device).cos().view_as(outputs[0]).to(outputs[0].dtype)
    gradients = torch.autograd.grad(outputs[0], [each for each in tensors if each.requires_grad], upstream)
    return [*(each.detach() for each in outputs), *gradients]


class OurCalls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function.namespace == "assay":
            self.seen.append((function, arguments))
        return function(*arguments, **(options or {}))


@gpu
@each_case
@pytest.mark.parametrize(
    ("dtype", "compiled"), [(torch.float32, False), (torch.bfloat16, False), (torch.float16, True)]
)
def test_assay_check_passes(case, dtype, compiled):
    torch.compiler.reset()
    kernel = torch.compile(case.ours, fullgraph=True) if compiled else case.ours
    tensors = case.draw("cuda", dtype)
    is_ranking = isinstance(case.ours(*tensors), tuple)  # Other values would have ties
    assert_once(kernel, case.theirs, *(map(assay.fixed, tensors) if is_ranking else tensors))


@gpu
@each_case
def test_opcheck_passes(case):
    with OurCalls() as calls:
        results(case.ours, case.draw("cuda", torch.float32))
    assert calls.seen
    for operator, arguments in calls.seen:
        is_first_order = "backward" not in operator.name() and "sign" not in operator.name()
        leaves = [
            each.detach().requires_grad_(is_first_order and each.is_floating_point()) if torch.is_tensor(each) else each
            for each in arguments
        ]
        assert set(torch.library.opcheck(operator, leaves).values()) == {"SUCCESS"}


@gpu
@each_case
def test_strided_inputs_give_the_same_bits(case):
    tensors = case.draw("cuda", torch.float16)
    strided = [torch.stack([each, each], -1).detach()[..., 1].requires_grad_(each.requires_grad) for each in tensors]
    assert_close(results(case.ours, strided), results(case.ours, tensors), rtol=0, atol=0)


@gpu
@each_case
def test_later_calls_of_the_same_sizes_follow_their_own_values(case):
    for stream in [torch.cuda.current_stream()] * 3 + [torch.cuda.Stream()]:
        with torch.cuda.stream(stream):
            tensors = case.draw("cuda", torch.float32)
            with OurCalls():  # Under which every call runs the operator's own code
                wanted = results(case.ours, tensors)
            assert_close(results(case.ours, tensors), wanted, rtol=0, atol=0)


@gpu
def test_a_later_call_is_not_taken_for_one_with_twins_other_strides_or_other_options():
    x, y = torch.rand(2, 6, 6, device="cuda")
    k = torch.tensor(0)
    for _ in range(3):
        assert_close(ops.cross_entropy(x, x), F.cross_entropy(x, x))
        assert_close(ops.sort(x).values, x.sort().values)
        assert_close(ops.topk(x, k.add_(1)).values, x.topk(int(k)).values)
    assert_close(ops.cross_entropy(x, y), F.cross_entropy(x, y))
    assert_close(ops.sort(x.T).values, x.T.sort().values)
    assert_close(ops.sort(x, descending=True).values, x.sort(descending=True).values)


@gpu
@each_case
def test_a_graph_replays_it_on_new_values(case):
    tensors, others = case.draw("cuda", torch.float32), case.draw("cuda", torch.float32)
    wanted, graph = results(case.ours, others), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # Which would refuse a synchronisation, or another stream
        got = results(case.ours, tensors)
    for tensor, other in zip(tensors, others, strict=True):
        tensor.detach().copy_(other)
    graph.replay()
    assert_close(got, wanted, rtol=0, atol=0)


@gpu
@each_case
def test_autocast_keeps_its_accuracy(case):
    tensors = case.draw("cuda", torch.bfloat16)
    with torch.autocast("cuda", torch.bfloat16):
        got = results(case.ours, tensors)
    wide = [
        each.detach().double().requires_grad_(each.requires_grad) if each.is_floating_point() else each
        for each in tensors
    ]
    wanted = results(case.theirs, wide)
    assert_close(got, wanted, check_dtype=False, rtol=2**-6, atol=2**-6)
    if got[0].dtype == torch.float32 and case.draw is not transducers.joint_batch:  # Which rounds its activations
        assert_close(got[0], wanted[0].float())


@gpu
def test_autocast_gives_softmax_and_losses_in_float32():
    with torch.autocast("cuda", torch.float16):
        for name in "softmax", "cross_entropy", "rnnt_loss":
            assert CASES[name].ours(*CASES[name].draw("cuda", torch.float16)).dtype == torch.float32


@each_case
def test_compiled_shapes_and_types_are_those_of_the_function_that_it_replaces(case):
    tensors = case.draw("cpu", torch.float32)
    on_meta = [each.detach().to("meta").requires_grad_(each.requires_grad) for each in tensors]
    torch.compiler.reset()
    got = results(torch.compile(case.ours, fullgraph=True, backend="aot_eager"), on_meta)
    assert [(each.shape, each.dtype) for each in got] == [
        (each.shape, each.dtype) for each in results(case.theirs, tensors)
    ]


def test_other_lengths_need_no_other_graph():
    loss = torch.compile(ops.rnnt_loss, fullgraph=True, dynamic=True, backend="aot_eager")
    loss(*transducers.batch("meta", frames=(7, 2, 6), labels=(4, 1, 0))).backward()
    with torch.compiler.set_stance("fail_on_recompile"):
        assert loss(*transducers.batch("meta", frames=(20, 3), labels=(5, 11), vocab=30)).shape == ()


@gpu
@pytest.mark.parametrize("shape", [(), (0,), (0, 5), (5, 0), (2, 0, 3), (1, 1)])
@pytest.mark.parametrize("name", ["softmax", "sort"])
def test_empty_inputs_and_scalars(name, shape):
    case = alike(name, torch, None, -1)
    tensors = [floats("cuda", torch.float32, *shape)]
    assert_close(results(case.ours, tensors), results(case.theirs, tensors))


@gpu
def test_other_empty_inputs():
    x, none = floats("cuda", torch.float32, 3, 5), torch.empty(0, dtype=torch.int64, device="cuda")
    for case, tensors in [
        (alike("topk", torch, None, 0), [x]),
        (alike("embedding", F, None), [none, x]),
        (alike("cross_entropy", F, None), [x[:0], none]),
        (alike("cross_entropy", F, None, ignore_index=2), [x, none.new_full((3,), 2)]),
        (CASES["xnor_matmul"], [x.detach()[:, :0], x.detach()[:0]]),
    ]:
        assert_close(results(case.ours, tensors), results(case.theirs, tensors), equal_nan=True)
    no_sequences = [each[:0] for each in transducers.batch("cuda")]
    assert [each.numel() for each in results(CASES["rnnt_loss"].ours, no_sequences)] == [0, 0]


@gpu
@pytest.mark.parametrize(
    ("shape", "dim", "k"),
    [
        ((3, 70_000), 1, 8),
        ((2, 70_000), 1, 600),
        ((2, 40_000), 1, 40_000),
        ((1, 3_000_000), 1, 3_000_000),
        ((2, 9000, 8), 1, 9000),
        ((300, 40), 0, 200),
    ],
)
def test_each_ranking_method_writes_wide_indices(shape, dim, k):
    x = torch.randn(shape, device="cuda").bfloat16()
    wanted = x.sort(stable=True, dim=dim, descending=True)
    assert_close(tuple(ops.topk(x, k, dim)), tuple(each.narrow(dim, 0, k) for each in wanted), rtol=0, atol=0)


@gpu
def test_xnor_matmul_has_the_straight_through_gradient():
    def through(x):
        return x.clamp(-1, 1) + (signs(x) - x.clamp(-1, 1)).detach()

    tensors = floats("cuda", torch.float32, 9, 70), floats("cuda", torch.float32, 35, 70)
    assert_close(
        results(lambda a, b: ops.xnor_matmul(a, b.T), tensors), results(lambda a, b: through(a) @ through(b).T, tensors)
    )


@gpu
@pytest.mark.parametrize("call", ["embedding(ids, x)", "cross_entropy(x, ids)"])
def test_an_index_out_of_range_fails_an_assertion(call):
    setting = "x, ids = torch.ones(2, 2).cuda(), torch.tensor([0, 2**32]).cuda()"
    script = f"import torch, assay.torch; {setting}; assay.torch.{call}.sum().item()"
    assert "device-side assert" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr


X, IDS = torch.ones(3, 5, device=DEVICE), torch.zeros(3, dtype=torch.int64, device=DEVICE)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("topk", (X, 6)),
        ("topk", (X, 1, 2)),
        ("sort", (X, -3)),
        ("softmax", (X, 2)),
        ("cross_entropy", (X, IDS[:2])),
        ("cross_entropy", (X, IDS[:, None])),
        ("cross_entropy", (X, IDS.int())),
        ("cross_entropy", (X, IDS, X[0, :2])),
        ("cross_entropy", (X, IDS, None, None, -100, None, "most")),
        ("cross_entropy", (X, IDS, None, None, -100, None, "mean", 1.5)),
        ("cross_entropy", (X, X, None, None, 0)),
        ("cross_entropy", (X, X.long())),
        ("embedding", (X, X)),
        ("embedding", (IDS, X[0])),
        ("embedding", (IDS, X, 3)),
    ],
)
def test_misuse_raises_what_pytorch_raises(name, arguments):
    with pytest.raises((RuntimeError, IndexError, ValueError, AssertionError)) as theirs:
        getattr(F if hasattr(F, name) else torch, name)(*arguments)
    with pytest.raises(theirs.type) as ours:
        getattr(ops, name)(*arguments)
    assert "CUDA" not in str(ours.value)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: ops.softmax(X.double(), 0), "float64"),
        (lambda: ops.sort(X.double()), "float64"),
        (lambda: ops.cross_entropy(X, IDS, X[0].clone().requires_grad_()), "gradient of the weight"),
        (lambda: ops.embedding(IDS, X, sparse=True), "sparse"),
        (lambda: ops.embedding(IDS, X, max_norm=1), "max_norm"),
    ],
)
def test_what_is_unsupported_is_named(call, named):
    with pytest.raises(NotImplementedError, match=named):
        call()


def test_a_second_derivative_is_refused():
    x = torch.ones(2, 3, device="meta", requires_grad=True)
    (gradient,) = torch.autograd.grad(ops.softmax(x, 1).square().sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        gradient.sum().backward()


@each_case
def test_tensors_on_the_cpu_are_told_what_is_missing(case):
    with pytest.raises(RuntimeError, match="a CUDA GPU"):
        case.ours(*case.draw("cpu", torch.float32))

"""With no tolerance typed, right kernels pass and wrong ones fail."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, assert_once, check_once, fails, normal
from torch.nn.attention import SDPBackend, sdpa_kernel

import assay

f32, f16, bf16 = torch.float32, torch.float16, torch.bfloat16
ROWS = 2048 if DEVICE == "cuda" else 128


def in_f32(function, **options):
    return lambda *tensors: function(*(each.float() for each in tensors), **options).to(tensors[0].dtype)


def attention(q, k, v, ahead=0, stretch=1.0, hole=False):
    visible = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril(ahead)
    if hole:
        visible[-1, :64] = False
    scores = q @ k.mT * (stretch / math.sqrt(q.shape[-1]))
    return scores.masked_fill(~visible, -math.inf).softmax(-1) @ v


def fused_attention(backend):
    def kernel(q, k, v):
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    return kernel


def heads(dtype):
    return [normal(1, 2, ROWS, 64, dtype=dtype, grad=True) for _ in range(3)]


@pytest.mark.parametrize("dtype", [bf16, f16], ids=str)
@pytest.mark.parametrize(
    "kernel",
    [
        pytest.param(attention, id="eager"),
        pytest.param(fused_attention(SDPBackend.FLASH_ATTENTION), id="flash"),
        pytest.param(fused_attention(SDPBackend.CUDNN_ATTENTION), id="cudnn", marks=pytest.mark.gpu),
        pytest.param(fused_attention(SDPBackend.EFFICIENT_ATTENTION), id="efficient", marks=pytest.mark.gpu),
    ],
)
def test_right_attention(kernel, dtype):
    assert_once(kernel, attention, *heads(dtype))


@pytest.mark.parametrize("spelt_out", [False, True])
def test_short_rows_of_many_heads(spelt_out):
    """Some of them have a gradient whose terms cancel, while a fused kernel's stored output still rounds."""

    def by_logarithm(q, k, v):
        scores = (q @ k.mT / 8).masked_fill(torch.ones(4, 4, dtype=torch.bool, device=q.device).triu(1), -math.inf)
        return (scores - scores.logsumexp(-1, keepdim=True)).exp() @ v

    inputs = [normal(8, 64, 4, 64, dtype=f16, grad=True) for _ in range(3)]
    assert_once(fused_attention(SDPBackend.FLASH_ATTENTION), by_logarithm if spelt_out else attention, *inputs)


def test_the_reference_of_a_backward_kernel_may_use_autograd():
    def reference(x, upstream):
        return torch.autograd.grad(torch.tanh(x.requires_grad_()), x, upstream)

    assert_once(lambda x, upstream: upstream * (1 - x.tanh() ** 2), reference, normal(500), normal(500))


def test_pytorchs_attention_can_be_the_reference():
    assert_once(attention, functools.partial(F.scaled_dot_product_attention, is_causal=True), *heads(bf16))


@pytest.mark.parametrize("dtype", [bf16, f16], ids=str)
@pytest.mark.parametrize("mistake", [{"ahead": 1}, {"stretch": 1.03}, {"hole": True}], ids=str)
def test_wrong_attention(mistake, dtype):
    checks = check_once(in_f32(attention, **mistake), attention, *heads(dtype)).checks
    assert checks["tolerance"].status == checks["gradient"].status == "fail"


def truncated(x, kept_bits):
    return (x.view(torch.int32) & -(1 << (23 - kept_bits))).view(f32)


def tf32_product(a, b):
    return truncated(a, 10) @ truncated(b, 10)


def without_first_term(a, b):
    return a[:, 1:] @ b[1:]


@pytest.mark.parametrize("depth", [64, 4096])
def test_products(depth):
    a, b = normal(64, depth), normal(depth, 64)
    assert_once(torch.mm, torch.mm, a, b)
    assert_once(tf32_product, torch.mm, a, b, compute="tf32")
    assert 'say compute="tf32"' in check_once(tf32_product, torch.mm, a, b).reason
    assert fails(
        "tolerance",
        check_once(lambda a, b: a.bfloat16().float() @ b.bfloat16().float(), torch.mm, a, b, compute="tf32"),
    )
    assert fails("tolerance", check_once(without_first_term, torch.mm, a, b, compute="tf32"))
    assert_once(torch.mm, torch.mm, a.bfloat16(), b.bfloat16())
    assert fails("tolerance", check_once(without_first_term, torch.mm, a.bfloat16(), b.bfloat16()))


def test_a_product_of_narrow_operands_is_held_to_its_accumulator():
    a, b = normal(64, 256, dtype=bf16), normal(256, 64, dtype=bf16)
    assert_once(lambda a, b: a.float() @ b.float(), torch.mm, a, b)
    assert fails("tolerance", check_once(lambda a, b: (a @ b).float(), torch.mm, a, b))


def test_a_scaled_fp8_product():
    def product(a, b, scale):
        return (a.float() * scale) @ b.float()

    a, b = (normal(64, 64).to(torch.float8_e4m3fn) for _ in range(2))
    scale = normal(64, 1).abs() + 0.5
    assert_once(lambda *given: product(*given).bfloat16(), product, a, b, scale, compute="fp8")
    assert fails("tolerance", check_once(lambda *given: product(*given) * 1.03, product, a, b, scale, compute="fp8"))


def test_a_truncating_store_is_caught():
    result = check_once(lambda x: truncated(x.float().exp(), 7).bfloat16(), torch.exp, normal(64, 256, dtype=bf16))
    assert "truncated" in result.reason


def softmax(x):
    return x.softmax(-1)


def without_last_column(x):
    return x.exp() / x.exp()[:, :-1].sum(-1, keepdim=True)


def rms_norm(x, w, constant_scale=False):
    return x * ((x.detach() if constant_scale else x).square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w


def fused_rms_norm(x, w):
    return F.rms_norm(x, w.shape, w, 1e-6)


@pytest.mark.parametrize("dtype", [f32, bf16], ids=str)
def test_softmax(dtype):
    x = normal(ROWS // 4, 4096, dtype=dtype, grad=True)
    assert_once(softmax, softmax, x)
    assert fails("tolerance", check_once(lambda x: softmax(x) * 1.03, softmax, x.detach()))
    assert fails("gradient", check_once(in_f32(lambda x: x.exp() / x.exp().sum(-1, keepdim=True).detach()), softmax, x))
    # In bf16, one column in 4,096 shows only in the short rows of an edge case.
    result = assay.check(in_f32(without_last_column), softmax, x.detach(), edges=None if dtype == bf16 else False)
    assert fails("tolerance", result) or fails("after_timing", result)


@pytest.mark.parametrize("dtype", [f32, bf16], ids=str)
def test_norms(dtype):
    x, w = normal(ROWS // 4, 4096, dtype=dtype, grad=True), normal(4096, dtype=dtype, grad=True)
    assert_once(fused_rms_norm, rms_norm, x, w)
    assert_once(rms_norm, fused_rms_norm, x, w)
    assert "d_x" in check_once(in_f32(rms_norm, constant_scale=True), rms_norm, x, w).reason


def test_a_compiled_norm_is_checked_as_compiled():
    calls = []

    def backend(graph, inputs):
        def compiled(*arguments):
            calls.append(1)
            return [each * 1.05 for each in graph(*arguments)]

        return compiled

    x, w = normal(16, 512, dtype=bf16, grad=True), normal(512, dtype=bf16, grad=True)
    assert fails("tolerance", check_once(torch.compile(rms_norm, backend=backend), rms_norm, x, w)) and calls
    torch.compiler.reset()
    assert_once(torch.compile(rms_norm, backend="inductor" if DEVICE == "cuda" else "aot_eager"), rms_norm, x, w)


def test_a_norm_at_a_large_offset():
    def layer_norm(x):
        return F.layer_norm(x, x.shape[-1:])

    def one_pass(x):
        mean = x.mean(-1, keepdim=True)
        return (x - mean) * (x.square().mean(-1, keepdim=True) - mean.square() + 1e-5).rsqrt()

    x = normal(32, 4096) + 1000
    assert_once(layer_norm, layer_norm, x)
    assert fails("tolerance", check_once(one_pass, layer_norm, x))


@pytest.mark.parametrize("dtype", [f32, bf16], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        torch.tanh,
        F.gelu,
        pytest.param(lambda x: x.cumsum(-1), id="cumsum"),
        pytest.param(lambda x: F.relu(F.layer_norm(x, x.shape[-1:])), id="relu_of_norm"),
        pytest.param(lambda x: F.max_pool1d(x, 4), id="max_pool"),
        pytest.param(lambda x: x.logsumexp(-1), id="logsumexp"),
        pytest.param(lambda x: x / x.norm(), id="global_norm"),
        pytest.param(lambda x: torch.fft.rfft(x.float()).abs().to(x.dtype), id="complex_steps"),
    ],
)
def test_pytorchs_own_functions_pass_with_their_gradients(function, dtype):
    assert_once(function, function, (normal(64, 512) * 3).to(dtype).requires_grad_())


def test_gelus_tanh_form_fails_in_f32():
    assert fails("tolerance", check_once(functools.partial(F.gelu, approximate="tanh"), F.gelu, normal(4096, 2) * 3))


def test_a_table_of_angles_keeps_f32s_precision():
    def rotated(x, first_position=0):
        positions = torch.arange(x.shape[0], device=x.device) + first_position
        angles = positions[:, None] * 10000 ** -torch.linspace(0, 1, x.shape[1], device=x.device)
        return (x * angles.cos()).to(x.dtype)

    x = normal(2048, 16, dtype=bf16)
    assert_once(rotated, rotated, x)
    assert check_once(functools.partial(rotated, first_position=1), rotated, x).status == "fail"


@pytest.mark.gpu
def test_tf32_is_the_default_where_pytorchs_switches_allow_it():
    convolution = torch.nn.Conv2d(32, 32, 3, device=DEVICE)
    assert assert_once(convolution, convolution, normal(8, 32, 32, 32, grad=True)).compute == "tf32"
    assert assert_once(torch.mm, torch.mm, normal(64, 64), normal(64, 64)).compute == "f32"

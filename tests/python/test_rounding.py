"""What tells rounding from a mistake: the error that repeats, the hints, and the model's rules."""

import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, assert_once, check_once, failed_checks, fails, normal

f32, f16, bf16 = torch.float32, torch.float16, torch.bfloat16


def hint_in(result):
    return dict(re.findall(r'say (compute|accumulate)="(\w+)"', result.reason))


def attention(q, k, v, stretch=1.0):
    return (q @ k.mT * (stretch / q.shape[-1] ** 0.5)).softmax(-1) @ v


def heads(count=2, dtype=bf16):
    return [normal(count, 96, 64, dtype=dtype) for _ in range(3)]


def to_tf32(x):
    return x if x.dtype == torch.float64 else (x.contiguous().view(torch.int32) & ~0x1FFF).view(f32)


def tf32_product(a, b):
    return to_tf32(a) @ to_tf32(b)


def blocks(x, weights, changed=None, product=torch.mm):
    for number, (first, second) in enumerate(weights):
        inner = F.batch_norm(product(x, first), None, None, training=True)
        x = (
            x + F.batch_norm(product(inner if number == changed else inner.relu(), second), None, None, training=True)
        ).relu()
    return x


def bf16_sums(a, b):
    total = torch.zeros(len(a), b.shape[1], dtype=a.dtype, device=a.device)
    for start in range(0, len(b), 16):
        total += a[:, start : start + 16] @ b[start : start + 16]
    return total


# The error that repeats


def test_a_small_gradient_that_is_a_little_off_fails():
    def scan(x, rate, extra=0.0):
        steps = torch.arange(x.shape[1], device=x.device)
        distance = (steps[:, None] - steps).clamp(min=0) / 50
        weights = (((1 + extra) * rate - extra * rate.detach())[:, None, None] * distance).exp().tril()
        return (weights @ x.to(weights.dtype)).to(x.dtype)

    x, rate = normal(4, 128, 32, dtype=bf16, grad=True), (-torch.rand(4, device=DEVICE)).requires_grad_()
    assert_once(scan, scan, x, rate)
    result = check_once(lambda x, rate: scan(x, rate, 0.015), scan, x, rate)
    assert failed_checks(result) == ["repeats"] and result.diagnosis.output == "d_rate"
    assert result.diagnosis.value == pytest.approx(1.015, abs=0.005)


def test_a_mistake_in_one_head_doesnt_drown_in_the_others():
    def kernel(q, k, v):
        out = attention(q.float(), k.float(), v.float())
        out[5] *= 1.015
        return out.to(bf16)

    result = check_once(kernel, attention, *(each[:, :, :16] for each in heads(32)))
    assert failed_checks(result) == ["repeats"] and "axis 0, only index 5" in result.diagnosis.where


@pytest.mark.parametrize("declared", [{"compute": "bf16"}, {"compute": "bf16", "accumulate": "bf16"}], ids=str)
def test_a_coarse_declaration_hides_no_mistake_of_a_precise_kernel(declared):
    arguments = heads(dtype=f32)
    assert_once(attention, attention, *arguments, **declared)
    assert fails("repeats", check_once(lambda *each: attention(*each, 1.003), attention, *arguments, **declared))


def test_it_needs_no_trace_of_the_reference():
    def reference(x):
        return np.tanh(np.asarray(x)) * 2

    x = normal(64, 256, dtype=bf16).cpu()
    assert_once(lambda x: x.tanh() * 2, reference, x)
    assert failed_checks(check_once(lambda x: (x.float().tanh() * 2 + 0.01).to(bf16), reference, x)) == ["repeats"]


def test_a_typed_tolerance_means_what_it_says():
    assert_once(lambda *each: attention(*each, 1.02), attention, *heads(), tolerance={"atol": 0.1})


def test_what_the_arithmetic_itself_repeats_is_no_mistake():
    def loses_small_values(x):
        return (x * 0.01).exp() - 0.9

    # Near 1, bf16 rounds every value alike in each run.
    x = normal(64, 256, dtype=bf16) * 0.1
    assert check_once(loses_small_values, loses_small_values, x, compute="bf16").passed
    a, b = (torch.rand(shape, device=DEVICE) for shape in ((32, 512), (512, 32)))
    assert_once(tf32_product, torch.mm, a, b, compute="tf32")


def test_an_error_that_all_elements_share_is_still_noise():
    def scaled_by_a_difference(x, y):
        return x * (y.sum() - y.abs().sum() * 0.7)

    for seed in range(20):
        x, y = normal(32, 32, dtype=bf16), normal(64, dtype=bf16) + 0.8
        result = check_once(scaled_by_a_difference, scaled_by_a_difference, x, y, compute="bf16", seed=seed)
        assert "repeats" not in failed_checks(result)


@pytest.mark.parametrize("changed", [0, 16, 31])
def test_a_deep_network_with_one_block_changed_doesnt_pass(changed):
    x, weights = normal(32, 64), normal(32, 2, 64, 64) / 8
    assert_once(lambda x, w: blocks(x, w, None, tf32_product), blocks, x, weights, compute="tf32")
    assert (
        check_once(lambda x, w: blocks(x, w, changed, tf32_product), blocks, x, weights, compute="tf32").status
        == "fail"
    )
    coarse = check_once(lambda x, w: blocks(x, w, changed), blocks, x.to(bf16), weights.to(bf16))
    assert coarse.status in ("fail", "cant_judge")


# What a pass is worth


@pytest.mark.parametrize("dtype", [f32, f16, bf16], ids=str)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_pass_says_what_it_would_have_caught(dtype, sign):
    def kernel(factor):
        return lambda *each: (attention(*(tensor.double() for tensor in each)) * factor).to(dtype)

    arguments = heads(dtype=dtype)
    result = assert_once(kernel(1), attention, *arguments)
    size = result.resolutions["out"]
    assert size < {f32: 1e-4, f16: 2e-3, bf16: 1e-2}[dtype] and "catches" in str(result)
    assert check_once(kernel(1 + sign * 1.1 * size), attention, *arguments).status == "fail"


@pytest.mark.parametrize("offset", [70, 150])
def test_an_output_that_is_mostly_noise_cant_be_judged(offset):
    def nearly_cancels(x):
        return (x + offset) - offset

    result = check_once(nearly_cancels, nearly_cancels, normal(64, 64, dtype=bf16))
    assert result.status == "cant_judge", result


def test_a_truth_of_nan_cant_be_judged():
    assert check_once(lambda x: 3 * x.log(), torch.log, -1 - normal(8, 32).abs()).status == "cant_judge"


def test_a_gradient_that_cancels_to_zero_leaves_the_others_to_judge():
    def block(x, bias):
        return F.batch_norm(x + bias, None, None, training=True)

    assert_once(block, block, normal(64, 16, grad=True), normal(16, grad=True))


def test_a_gradient_beyond_recognition_is_listed_as_not_compared():
    x = (normal(8, 64) * 4 + 1000).to(bf16).requires_grad_()
    result = check_once(lambda x: x.softmax(-1), lambda x: x.softmax(-1), x)
    assert result.status == "cant_judge" and "d_x was not compared" in result.checks["gradient"].detail


def test_where_eager_pytorch_fails_too_a_kernel_isnt_blamed():
    def overflows(x):
        return (x * 300).square() / 9e4

    x = normal(8, 64, dtype=f16)
    assert check_once(overflows, overflows, x).status == "cant_judge"
    assert fails("tolerance", check_once(overflows, torch.square, x))


# Hints


@pytest.mark.parametrize(
    ("kernel", "reference", "draw", "hint"),
    [
        (tf32_product, torch.mm, torch.randn, {"compute": "tf32"}),
        (tf32_product, torch.mm, torch.rand, {"compute": "tf32"}),
        (lambda a, b: a.to(bf16).float() @ b.to(bf16).float(), torch.mm, torch.randn, {"compute": "bf16"}),
        (
            lambda a, b: (a.half() * b.half()).tanh().float(),
            lambda a, b: (a * b).tanh(),
            torch.randn,
            {"compute": "f16"},
        ),
        (bf16_sums, torch.mm, lambda *shape: torch.randn(*shape).to(bf16), {"accumulate": "bf16"}),
    ],
)
def test_a_true_hint_names_the_arithmetic_and_its_cost(kernel, reference, draw, hint):
    length = 2048 if "accumulate" in hint else 64
    a, b = draw(64, length).to(DEVICE), draw(length, 64).to(DEVICE)
    result = check_once(kernel, reference, a, b)
    assert hint_in(result) == hint and float(re.search(r"([\d.]+) times as loose", result.reason)[1]) > 2
    assert_once(kernel, reference, a, b, **hint)


def one_row_off(a, b):
    product = a @ b
    product[7] *= 1.1
    return product


@pytest.mark.parametrize(
    ("kernel", "reference", "dtype"),
    [
        (lambda p, g: p - 1e-3 * g, lambda p, g: p * (1 - 1e-4) - 1e-3 * g, f32),
        (lambda a, b: a @ b * 1.0005, torch.mm, f32),
        (lambda a, b: (a * torch.linspace(1, 1.05, 256, device=DEVICE) @ b).relu(), lambda a, b: (a @ b).relu(), f32),
        (one_row_off, torch.mm, bf16),
    ],
)
def test_no_arithmetic_is_offered_for_a_mistake(kernel, reference, dtype):
    result = check_once(kernel, reference, normal(256, 256, dtype=dtype), normal(256, 256, dtype=dtype))
    assert fails("tolerance", result) and "No narrower arithmetic explains this" in result.reason


# The model's rules


def by_assignment(cache, new):
    cache = cache.clone()
    cache[torch.arange(0, 64, 4, device=cache.device)] = new
    return cache


@pytest.mark.parametrize(
    "move",
    [
        by_assignment,
        lambda cache, new: torch.zeros_like(cache).index_copy_(0, torch.arange(16, device=DEVICE), new),
        lambda cache, new: torch.block_diag(cache, new),
        lambda cache, new: F.pad(new[None], (2, 2), "circular"),
        lambda cache, new: -new.repeat_interleave(2, 0).clamp(max=1),
    ],
)
def test_a_move_is_exact_however_it_is_spelt(move):
    cache, new = normal(64, 128, dtype=bf16), normal(16, 128, dtype=bf16)
    assert_once(move, move, cache, new)
    lossy = check_once(lambda cache, new: move(cache, (new.view(torch.int16) & ~1).view(bf16)), move, cache, new)
    assert fails("tolerance", lossy) and "(bound 0)" in lossy.reason


@pytest.mark.parametrize(
    "function", [lambda x: x * 2, lambda x: x[:, :1].logsumexp(-1), lambda x: F.softplus(x.abs() + 30)]
)
def test_what_only_looks_like_a_move_may_round(function):
    assert_once(lambda x: function(x) * (1 + 2**-23), function, normal(64, 8))


def test_a_moved_zero_keeps_its_sign():
    def largest(x):
        return x.topk(4).values

    x = -normal(16, 32).abs()
    x[:, 3] = -0.0
    assert_once(largest, largest, x)
    assert "+0" in check_once(lambda x: largest(x) + 0.0, largest, x).reason
    assert_once(lambda x: x.relu() + 0.0, torch.relu, torch.where(x < -1, -x, x))
    assert_once(lambda x: 0 - x, torch.neg, -x)


def test_a_polynomial_with_intermediate_results_is_no_single_product():
    def distances(a, b):
        return (a * a).sum(-1)[:, None] + (b * b).sum(-1) - 2 * a @ b.T

    def rounded_early(a, b):
        return (a @ b).float()

    a, b = (normal(64, 64, dtype=bf16) + 2 for _ in range(2))
    for function in (distances, rounded_early):
        assert_once(function, function, a, b, compute="bf16")


def test_values_that_rounding_makes_equal_may_share_a_gradient():
    def below_the_top(x):
        y = x.sigmoid()
        return y - y.amax(-1, True)

    result = check_once(below_the_top, below_the_top, normal(256, 64, dtype=bf16, grad=True), compute="bf16")
    assert "gradient" not in failed_checks(result)


def test_a_norm_of_one_value_gets_room_from_its_cancelled_terms():
    def kernel(x):
        y = F.layer_norm(x, (1,))
        return y + (x - x.detach()) * 316 * 2**-25  # What a fused multiply-add leaves

    result = check_once(kernel, lambda x: F.layer_norm(x, (1,)), normal(64, 1, grad=True))
    assert "gradient" not in failed_checks(result)


def test_the_error_that_a_fast_function_shares_adds_up_along_a_recurrence():
    def decay(rates, exp=torch.exp):
        state = torch.ones_like(rates[0])
        for factor in exp(rates).unbind():
            state = state * factor
        return state

    def fast_exp(x):
        return x.exp() * (1 + 3 * 2**-24)

    assert_once(lambda rates: decay(rates.double(), fast_exp).float(), decay, normal(1000, 8) / 1000)


def test_a_recurrences_gradient_may_be_a_running_sum_of_differences():
    def recurrence(q, k, v, decays):
        state, outputs = 0, []
        for query, key, value, decay in zip(q, k, v, decays.exp(), strict=True):
            state = state * decay[:, None] + key[:, None] * value
            outputs.append(query @ state)
        return torch.stack(outputs)

    class Fused(torch.autograd.Function):
        @staticmethod
        def forward(context, *tensors):
            context.save_for_backward(*tensors)
            return recurrence(*tensors)

        @staticmethod
        def backward(context, upstream):
            q, k, v, decays = (each.detach().requires_grad_() for each in context.saved_tensors)
            with torch.enable_grad():
                d_q, d_k, d_v = torch.autograd.grad(recurrence(q, k, v, decays), (q, k, v), upstream)
            return d_q, d_k, d_v, (d_q * q - d_k * k).flip(0).cumsum(0).flip(0)

    decays = F.logsigmoid(normal(256, 16)).requires_grad_()
    assert_once(Fused.apply, recurrence, *(normal(256, 16, grad=True) for _ in range(3)), decays)


@pytest.mark.parametrize(
    "function",
    [lambda x: F.rms_norm(x, (40,)), lambda x: x / (x.abs() + torch.finfo(x.dtype).eps)],
    ids=["rms_norm", "finfo"],
)
def test_an_epsilon_stays_that_of_the_arguments_type(function):
    assert_once(function, function, normal(6, 40) * 1e-6, compute="f32")
    assert isinstance(torch.finfo, type)


def truncating_product(a, b, group, step):
    """As tensor cores add: `step` is the last place of an aligned term, and the sum is truncated as well."""

    def truncated(values, size, step):
        unit = step * 2 ** size.clamp(min=1e-30).log2().floor()
        return (values / unit).trunc() * unit

    sums = torch.zeros(len(a), b.shape[1], dtype=torch.float64, device=a.device)
    for left, right in zip(a.double().split(group, 1), b.double().T.split(group, 1), strict=True):
        terms = torch.cat([left[:, None] * right[None], sums[..., None]], -1)
        sums = truncated(terms, terms.abs().amax(-1, True), step).sum(-1)
        sums = truncated(sums, sums.abs(), max(step, 2**-23))
    return sums.float()


def test_the_cpu_stands_in_for_the_card_that_adds_worst():
    a, b = torch.rand(8, 11008).half(), torch.rand(11008, 8).half()
    assert_once(lambda a, b: truncating_product(a, b, 8, 2**-24), torch.mm, a, b, compute="f16")


@pytest.mark.parametrize("draw", [torch.randn, torch.rand])
def test_fp8_sums_that_are_never_promoted_have_a_declaration(draw):
    a, b = (draw(shape).to(DEVICE, torch.float8_e4m3fn) for shape in ((16, 4096), (4096, 16)))

    def check(factor=1.0, **options):
        def kernel(a, b):
            return truncating_product(a, b, 32, 2**-13) * factor

        return check_once(kernel, lambda a, b: a.float() @ b.float(), a, b, compute="fp8", **options)

    assert fails("tolerance", check()) and check(accumulate="fp8").passed
    assert check(1.3 if draw is torch.rand else 1.02, accumulate="fp8").status == "fail"


# The default arithmetic


def test_a_narrow_scalar_doesnt_narrow_the_arithmetic():
    def reference(x, scale):
        return F.gelu(x) * scale.float()

    result = check_once(
        lambda x, scale: reference(x.to(bf16), scale), reference, normal(64, 256), normal(1, dtype=bf16)
    )
    assert result.compute == "f32" and fails("tolerance", result)


@pytest.mark.gpu
def test_tf32_follows_the_kernel_and_not_the_reference():
    def unfolded(x, w):
        return (x.unfold(-1, 3, 1)[:, None] * w[:, :, None]).sum((2, 4))

    x, w = normal(4, 64, 256), normal(64, 64, 3)
    assert assert_once(unfolded, F.conv1d, x, w).compute == "f32"
    assert assert_once(F.conv1d, unfolded, x, w).compute == "tf32"


@pytest.mark.gpu
def test_jaxs_products_are_in_tf32_unless_they_ask_for_more(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    a, b = (jax.numpy.asarray(np.random.default_rng(seed).standard_normal((256, 256), "f4")) for seed in (0, 1))
    assert assert_once(jax.jit(jax.numpy.matmul), np.matmul, a, b).compute == "tf32"
    precise = jax.jit(lambda a, b: jax.numpy.matmul(a, b, precision="highest"))
    assert assert_once(precise, np.matmul, a, b).compute == "f32"

"""What `check` and `bench` take, and what they say."""

from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, assert_once, check_once, failed_checks, fails, normal

import assay
from assay._harness import Engine, Need


def softmax(x):
    return x.softmax(-1)


def numpy_softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def test_a_failure_names_the_worst_element_and_how_to_see_it_again(tmp_path):
    def wrong(x):
        y = softmax(x)
        y[3, 5] *= 1.01
        return y

    x = normal(8, 40)
    result = check_once(wrong, softmax, x, dump=tmp_path)
    assert not result and result.status == "fail"
    assert "out[3,5] is" in str(result) and "dump=" in str(result)
    np.testing.assert_array_equal(np.load(next(tmp_path.glob("*/x.npy"))), x.cpu())
    with pytest.raises(AssertionError, match=r"out\[3,5\]"):
        assert_once(wrong, softmax, x)


def test_the_callers_tensors_stay_as_they_were():
    x = normal(8, 40, grad=True)
    before = x.detach().clone()
    assert failed_checks(check_once(lambda x: softmax(x) + x.detach().zero_(), softmax, x))
    assert torch.equal(x, before) and x.grad is None


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[1:, 3:20],
        lambda x: x[:, ::2],
        lambda x: x[:1].expand(5, 24),
        lambda x: x.unfold(1, 4, 2),
    ],
    ids=["transposed", "sliced", "spaced", "expanded", "overlapping"],
)
def test_strides_and_alignment_are_kept(view):
    x, seen = view(normal(16, 24)), set()

    def kernel(x):
        seen.add((x.stride(), x.data_ptr() % 16))
        return x.exp()

    assert_once(kernel, torch.exp, x)
    assert seen == {(x.stride(), x.data_ptr() % 16)}


def test_negative_strides_are_kept():
    x = np.random.default_rng(0).normal(size=(6, 10)).astype("f4")[::-1, ::-2]
    assert_once(lambda x: np.exp(x) * (x.strides == (-40, -8)), np.exp, x)


def test_scalars_keywords_and_nested_tensors_reach_both_functions():
    def blend(pair, weights, *, share, negate=False):
        total = pair[0] * share + pair[1] * weights["w"]
        return {"sum": -total if negate else total, "largest": (pair[0].argmax(-1), None)}

    result = check_once(
        blend, blend, [normal(4, 9), normal(4, 9)], {"w": normal(9)}, share=0.25, kwargs={"negate": True}
    )
    assert result.passed, result


@pytest.mark.parametrize(
    "reference", [lambda a, b: a + b, lambda a, b, c: torch.add(a, b, out=c)], ids=["returns", "writes"]
)
def test_a_kernel_may_write_into_marked_outputs(reference):
    a, b, c = normal(50), normal(50), torch.zeros(50, device=DEVICE)
    assert_once(lambda a, b, c: torch.add(a, b, out=c), reference, a, b, assay.out(c))
    assert fails("tolerance", check_once(lambda a, b, c: c.add_(a + b), reference, a, b, assay.out(c)))
    assert not c.any()


def test_a_kernel_may_update_an_argument():
    def step(weights, gradient):
        weights.sub_(0.1 * gradient)

    assert_once(step, step, assay.in_out(normal(50)), normal(50))
    assert_once(step, lambda w, g: w - 0.1 * g, assay.in_out(normal(50)), normal(50))
    assert fails("tolerance", check_once(lambda w, g: None, step, assay.in_out(normal(50)), normal(50)))


def test_fixed_inputs_and_masks_keep_their_values():
    a = normal(6, 6)
    symmetric, mask = a + a.T, (normal(6, 6) > 0).float()
    assert failed_checks(check_once(lambda s: s.T * 2, lambda s: s * 2, symmetric)) == ["after_timing"]
    assert_once(lambda s: s.T * 2, lambda s: s * 2, assay.fixed(symmetric))
    assert_once(lambda x, m: torch.where(m != 0, x, 0), lambda x, m: x * m, a, mask)


def test_the_reference_stays_in_float64_where_it_casts():
    def lost_in_f32(x):
        return (
            (x.float() + 1e6).to(torch.bfloat16) - torch.full((1,), 1e6, dtype=torch.float32, device=x.device)
        ).float()

    assert_once(torch.clone, lost_in_f32, normal(300), tolerance={"atol": 1e-8})
    x = np.random.default_rng(0).normal(size=300).astype("f4")
    assert_once(np.copy, lambda x: (x + 1e6).astype("f4") - 1e6, x, tolerance={"atol": 1e-8})


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.int8], ids=str)
def test_deliberate_quantisation_stays(dtype):
    def quantised(x):
        return (x * 20).round().to(dtype).float() / 20

    x = normal(64, 64)
    assert_once(quantised, quantised, x)
    assert failed_checks(check_once(torch.clone, quantised, x)) == ["tolerance"]


def test_a_numpy_reference_serves_any_framework():
    assert_once(softmax, numpy_softmax, normal(8, 40))
    assert fails("tolerance", check_once(lambda x: softmax(x) * 1.001, numpy_softmax, normal(8, 40)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_numpy_kernels(dtype):
    x = np.random.default_rng(0).normal(size=(8, 40)).astype(dtype)
    assert_once(lambda x: numpy_softmax(x.astype("f4")).astype(dtype), numpy_softmax, x)
    assert_once(lambda x: x.astype("f4").sum(), np.sum, x)


@pytest.mark.parametrize("reference", [numpy_softmax, softmax, jax.nn.softmax], ids=["numpy", "torch", "jax"])
def test_jax_kernels(reference):
    x = jax.random.normal(jax.random.key(0), (8, 40), jnp.bfloat16)
    result = assert_once(jax.jit(jax.nn.softmax), reference, x)
    assert "stream" in result.inapplicable
    assert fails("tolerance", check_once(jax.jit(lambda x: jax.nn.softmax(x, axis=0)), reference, x))


def test_jax_gives_indices_in_32_bits():
    x = jax.random.normal(jax.random.key(0), (8, 40))
    assert_once(lambda x: x.argmax(-1), lambda x: x.argmax(-1), x)
    assert fails("tolerance", check_once(lambda x: x.argmin(-1), lambda x: x.argmax(-1), x))


def test_packed_fp4_reaches_the_reference_as_its_values():
    def rows_swapped(x):
        return x.view(torch.uint8).flip(0).view(x.dtype)

    x = torch.randint(256, (4, 8), dtype=torch.uint8, device=DEVICE).view(torch.float4_e2m1fn_x2)
    assert_once(rows_swapped, lambda x: x.flip(0), x)
    assert fails("tolerance", check_once(rows_swapped, lambda x: x.clone(), x))


def test_a_numpy_reference_has_no_gradient():
    assert "need a reference in PyTorch" in check_once(torch.exp, np.exp, normal(9, grad=True)).reason


@pytest.mark.gpu
def test_cupy_kernels():
    import cupy

    source = 'extern "C" __global__ void twice(const float* x, float* y, int n) { if (threadIdx.x < n) y[threadIdx.x] = 2 * x[threadIdx.x]; }'  # noqa: E501
    twice = cupy.RawKernel(source, "twice")

    def kernel(x, more):
        y = cupy.empty_like(x)
        twice((1,), (128,), (x, y, cupy.int32(x.size + more)))
        return y

    x = cupy.random.standard_normal(100, dtype="f4")
    assert_once(kernel, lambda x, more: 2 * x, x, 0)
    assert "past the end" in check_once(kernel, lambda x, more: 2 * x, x, 1).reason


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        (lambda x: softmax(x).T, "has the shape [40, 8], but should have [8, 40]"),
        (lambda x: softmax(x).half(), "has the type f16, but should have f32"),
        (lambda x: softmax(x).double(), "has the type f64, but should have f32"),
        (lambda x: (softmax(x), x), "returns 2 outputs, but should return 1"),
        (lambda x: None, "returns 0 outputs"),
        (lambda x: 1.5, "returns a float"),
    ],
)
def test_wrong_outputs_are_named(kernel, complaint):
    result = check_once(kernel, softmax, normal(8, 40))
    assert failed_checks(result) == ["outputs"] and complaint in result.reason


def test_a_kernel_without_a_backward_pass_fails_where_one_is_asked_for():
    assert "no gradient function" in check_once(lambda x: softmax(x).detach(), softmax, normal(8, 40, grad=True)).reason


def test_an_exception_gives_the_users_own_traceback():
    def broken(x):
        raise KeyError("missing")

    for result in (check_once(broken, softmax, normal(4)), check_once(softmax, broken, normal(4))):
        assert result.status == "error"
        assert 'raise KeyError("missing")' in result.reason and "_kernel.py" not in result.reason


def test_an_interruption_reaches_the_caller():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check_once(interrupted, softmax, normal(4))
    assert_once(softmax, softmax, normal(4))


@pytest.mark.parametrize(
    ("arguments", "options", "error", "text"),
    [
        ((1.5,), {}, TypeError, "none of the arguments"),
        ((torch.zeros(3, dtype=torch.uint64),), {}, TypeError, "x: Assay has no type"),
        ((torch.ones(3), np.ones(3)), {}, TypeError, "one framework"),
        ((torch.ones(3),), {"compute": "int4"}, ValueError, "none of f64"),
        ((torch.ones(3),), {"tolerance": {"rtl": 1}}, ValueError, "rtol"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, error, text):
    with pytest.raises(error, match=text):
        check_once(softmax, softmax, *arguments, **options)


def test_a_random_kernel_needs_its_mask_or_seed():
    def seeded_dropout(x, seed):
        keep = torch.rand(x.shape, device=x.device, generator=torch.Generator(x.device).manual_seed(seed)) > 0.5
        return x * keep * 2

    def masked_dropout(x, keep):
        return x * keep * 2

    x = normal(16, 16)
    unjudged = check_once(F.dropout, F.dropout, x)
    assert unjudged.status == "cant_judge" and "mask or the seed" in unjudged.reason
    assert_once(seeded_dropout, seeded_dropout, x, 7)
    assert_once(masked_dropout, masked_dropout, x, x > 0)


def token_losses(logits, targets):
    return F.cross_entropy(logits, targets, reduction="none")


@pytest.mark.parametrize("words", [32000, 151936])
def test_a_vocabularys_cross_entropy_in_bf16_is_judged_beside_its_targets(words):
    def in_f32(logits, targets):
        return token_losses(logits.float(), targets).bfloat16()

    def without_the_last_words_gradients(logits, targets):
        return in_f32(torch.cat([logits[:, :-20], logits[:, -20:].detach()], 1), targets)

    given = normal(2, words).bfloat16().requires_grad_(), torch.tensor([77, 5003], device=DEVICE)
    assert_once(token_losses, token_losses, *given)
    assert_once(in_f32, token_losses, *given)
    assert failed_checks(check_once(without_the_last_words_gradients, token_losses, *given)) == ["gradient"]


def test_a_few_large_elements_count_towards_the_resolution_wherever_they_lie():
    logits = (5 * normal(6, 32000)).bfloat16().requires_grad_()
    for first in 0, 7001, 31000:
        targets = torch.arange(first, first + 6, device=DEVICE)
        assert assert_once(token_losses, token_losses, logits, targets).resolutions["d_logits"] < 0.05


def test_logits_too_large_for_bf16_arithmetic_name_the_one_that_judges_them():
    def softmax(logits):
        return logits.softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32)).to(logits.dtype)

    logits = (5 * normal(6, 32000)).bfloat16().requires_grad_()
    assert 'give it the compute "f32"' in check_once(softmax, softmax, logits).reason
    assert_once(softmax, softmax, logits, compute="f32")


def test_a_truth_of_zeros_or_of_rounding_noise_cant_be_judged():
    def centred_total(x):
        return (x - x.mean(-1, keepdim=True)).sum(-1)

    assert check_once(torch.zeros_like, lambda x: x * 0, normal(64)).status == "cant_judge"
    assert check_once(centred_total, centred_total, normal(64, 64)).status == "cant_judge"


def test_check_works_within_inference_mode():
    with torch.inference_mode():
        assert_once(softmax, softmax, normal(8, 40))


def test_bench_times_a_pass_and_counts_its_bytes():
    timing = assay.bench(softmax, normal(8, 40, grad=True), mode="hot", backward=True, flops=100)
    assert timing.record["pass"] == "train" and len(timing.samples_us) >= 10
    assert timing.record["timing"]["bytes"] == 4 * 8 * 40 * 4
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        assay.bench(lambda x: 1 / 0, normal(4))


@pytest.mark.parametrize("starved", ["kernel", "reference"])
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_check_that_lacks_memory_is_run_again_only_if_others_use_the_device(monkeypatch, starved, is_shared):
    needs = []

    def negative(role, x):
        if role == starved and needs[-1] != Need.ALL_MEMORY:
            raise MemoryError
        return -x

    monkeypatch.setattr(Engine, "is_shared", is_shared)
    monkeypatch.setattr(Engine, "claiming", lambda _, need, work: needs.append(need) or work())
    try:
        status = check_once(partial(negative, "kernel"), partial(negative, "reference"), np.ones(4, "f4")).status
    except MemoryError:
        status = "error"
    assert status == ("pass" if is_shared else "error")

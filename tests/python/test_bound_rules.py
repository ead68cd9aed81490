"""Each of these fails without one rule of the model in docs/bounds.md. test_rounding.py has the other rules' tests."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, assert_once, check_once, failed_checks, fails, normal

import assay

f32, f16, bf16, fp8 = torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn
F32_ROUNDOFF = 2.0**-24


def passes_against_itself(function, *arguments, compute):
    assert_once(function, function, *arguments, compute=compute)


def off_in_one_place(values, share):
    """By that share of their root mean square."""
    error = torch.zeros_like(values)
    error.view(-1)[5] = share * values.float().square().mean().sqrt()
    return values + error


def with_gradient(change, x):
    y = x.clone()
    if y.requires_grad:
        y.register_hook(change)
    return y


# Steps


def test_an_intermediate_result_may_underflow():
    passes_against_itself(lambda x: x * 3e-6 * 1000 * 500, normal(64, 64, dtype=f16), compute="f16")


def test_a_table_that_no_narrow_tensor_enters_stays_in_f32():
    def rotated(x):
        return x * (torch.arange(x.shape[1], device=x.device) * 0.37).cos().to(x.dtype)

    x = normal(8, 2048, dtype=bf16)
    passes_against_itself(rotated, x, compute="bf16")
    assert fails("tolerance", check_once(lambda x: off_in_one_place(rotated(x), 0.5), rotated, x))


def test_operands_in_fp8_are_not_rounded_again():
    def layer(a, b):
        return ((a.float() * 0.11) @ (b.float() * 0.7)).log_softmax(-1)

    a, b = normal(32, 64).to(fp8), normal(64, 32).to(fp8)
    assert fails("tolerance", check_once(lambda a, b: off_in_one_place(layer(a, b), 0.05), layer, a, b, compute="fp8"))


def test_steps_in_place_round_too():
    passes_against_itself(lambda x: (x * 1.1).add_(9).sub_(9), normal(64, 64, dtype=bf16), compute="bf16")


def test_the_gradient_of_a_short_norm_cancels_inside_its_step():
    def reference(x, w):
        return F.layer_norm(x, (1,)) * w

    def kernel(x, w):
        return reference(x, w) + with_gradient(lambda each: each * 316 * F32_ROUNDOFF, x) - x.detach()

    result = check_once(kernel, reference, normal(64, 1, grad=True), normal(1))
    assert "gradient" not in failed_checks(result)


def test_a_constant_beside_a_move_is_exact():
    def padded(x):
        return torch.cat([x, torch.full((1, 64), 3.0, device=x.device)])

    assert "(bound 0)" in check_once(lambda x: padded(x * (1 + 2**-23)), padded, normal(8, 64)).reason


def test_a_result_that_jumps_may_be_on_either_side():
    passes_against_itself(lambda x: (x * 3.3).floor() + x, normal(256, 256, dtype=f16), compute="f16")


def test_counts_in_floats_are_exact():
    def by_groups(x, groups):
        ends = torch.histc(groups.float(), 4, 0, 3).cumsum(0, dtype=torch.int32)
        return x.sin() * (torch.arange(len(x), device=x.device)[:, None] < ends).sum(1, True)

    def one_row_too_many(x, groups):
        return by_groups(x, groups.index_fill(0, torch.tensor([1], device=x.device), 0))

    x, groups = normal(64, 32), torch.arange(64, device=DEVICE) % 4
    assert_once(by_groups, by_groups, x, groups)
    assert fails("tolerance", check_once(one_row_too_many, by_groups, x, groups))


def test_a_gradient_through_a_move_and_a_product_rounds_in_between():
    ids = torch.arange(64, device=DEVICE) % 8
    x, w = normal(8, 64, dtype=bf16, grad=True), normal(64, 8, dtype=bf16)
    bounds = [
        check_once(function, function, x, w).records[0]["checks"][1]["outputs"]["d_x"]["max_bound"]
        for function in (lambda x, w: x[ids] @ w, lambda x, w: x @ w)
    ]
    assert bounds[0] > 5 * bounds[1]  # Its eight terms alone would make it three times as large


@pytest.mark.parametrize(
    ("function", "shapes"),
    [(torch.mm, [(2, 256), (256, 8192)]), (torch.add, [(64,), (16384, 64)])],
    ids=["product", "broadcast"],
)
def test_a_gradient_sums_over_all_uses_of_its_input(function, shapes):
    def kernel(a, b):
        return function(with_gradient(lambda each: off_in_one_place(each, 900 * F32_ROUNDOFF), a), b)

    assert_once(kernel, function, normal(*shapes[0], grad=True), normal(*shapes[1]))


def test_a_row_whose_terms_cancel_exactly_gets_room_from_the_others():
    def kernel(x):
        return (x.sin() * x).index_fill(0, torch.tensor([3], device=x.device), 1e-8)

    x = normal(16, 64)
    x[3] = 0
    assert_once(kernel, lambda x: x.sin() * x, assay.fixed(x))


def test_all_elements_may_share_the_error_of_one_rounded_value():
    def scaled(x, y, error=0):
        return (x.float() * (y.float() + error).exp()).to(x.dtype)

    result = check_once(lambda x, y: scaled(x, y, 0.02), scaled, normal(64, 64, dtype=bf16), normal(1, dtype=bf16) + 9)
    assert "tolerance" not in failed_checks(result)


def test_errors_that_all_come_near_the_bound_fail():
    def kernel(x):
        signs = torch.randn_like(x).sign()
        return (x.double().sum(-1) * (1 + 200 * F32_ROUNDOFF * signs[..., 0].double())).float()

    result = check_once(kernel, lambda x: x.sum(-1), torch.rand(512, 1024, device=DEVICE))
    assert "its typical error is" in result.reason


# Awkward data


def test_a_careful_kernel_may_be_finite_where_a_plain_formula_overflows():
    def plain(x):
        return x.exp().sum(-1).log()

    x = normal(64, 64) + torch.linspace(690, 720, 64, device=DEVICE)[:, None]
    assert_once(lambda x: x.logsumexp(-1), plain, assay.fixed(x))


def test_a_mask_of_zeros_and_ones_is_never_changed():
    mask = (normal(64, 64) > 0).float()
    assert_once(lambda x, mask: x.sin().where(mask != 0, 0), lambda x, mask: x.sin() * mask, normal(64, 64), mask)


# What repeats


def test_a_few_runs_that_agree_by_chance_prove_nothing():
    def cancelling(x):
        return (20 * x - 19 * x).abs().amax()

    errors = {}

    def kernel(x):
        truth = x.float().abs().amax()
        early = [0.03, 0.034, 0.027, 0.032, 0.029, 0.031]
        error = early[len(errors)] if len(errors) < len(early) else 0.03 * (-1) ** len(errors)
        return truth * (1 + errors.setdefault(x.float().sum().item(), error))

    assert_once(kernel, cancelling, torch.randn(64).to(bf16))


@pytest.mark.parametrize(
    ("factor", "compute"),
    [
        (1.0025, "f32"),
        (1.0056, "bf16"),
    ],
    ids=["within_a_rounding", "a_slice_gets_more"],
)
def test_a_small_error_may_repeat_in_one_row(factor, compute):
    def kernel(x):
        y = x.double() * 1.1
        y[3] *= factor
        return y.to(bf16)

    x = (torch.rand(32, 512, device=DEVICE) * 0.9 + 1).to(bf16)
    assert_once(kernel, lambda x: (x * 1.1).abs() + 0 * x, x, compute=compute)


def test_a_rounded_constant_may_repeat_where_no_control_shows_it():
    def kernel(x):
        return (x.float() * torch.tensor(1.0039).to(bf16)).exp().to(bf16)

    x = normal(64, 256).sign().cpu() * (normal(64, 256).cpu() / 20 + 4)
    assert_once(kernel, lambda x: np.exp(np.asarray(x) * 1.0039), x.to(bf16))


def test_what_follows_from_a_fixed_input_repeats():
    def kernel(x, table):
        return x * (table * 3.3 * 0.31 * 1.7 * 0.6).exp()

    def reference(x, table):
        return np.asarray(x) * np.exp(np.asarray(table) * 3.3 * 0.31 * 1.7 * 0.6)

    table = (normal(256) / 9 + 3.9).to(bf16).cpu()
    assert_once(kernel, reference, normal(64, 256, dtype=bf16).cpu(), assay.fixed(table))


def test_rounding_that_no_nudge_reaches_may_repeat():
    def lookup(ids, error=0.0):
        rows = table[ids]
        return (21 * rows - 20 * rows).amax(-1) * (1 + error)

    table, ids = normal(64, 32, dtype=bf16), torch.arange(64, device=DEVICE)
    table = (table.float() * 4).round().to(bf16) / 4  # So that the control's one draw has no error at all
    assert_once(lambda ids: lookup(ids, 0.02 * (-1) ** ids).to(bf16), lookup, ids, compute="bf16")


def test_a_few_elements_just_past_the_bound_are_no_offset():
    x = torch.rand(4096, device=DEVICE) + 1
    errors = torch.zeros_like(x).index_fill_(0, torch.tensor([5, 700, 901, 2000, 3333], device=DEVICE), 0.011)
    assert check_once(lambda x: x + errors, torch.clone, x, tolerance={"atol": 0.01}).diagnosis.kind != "offset"


def test_a_tiny_error_that_repeats_is_left_to_the_bound():
    def kernel(x):
        sums = x.double().sum(-1)
        sums[3] *= 1 + 100 * F32_ROUNDOFF
        return sums.float()

    assert_once(kernel, lambda x: x.sum(-1), torch.rand(16, 256, 256, device=DEVICE))


def test_noise_that_repeats_a_little_proves_nothing():
    def noisy(x):
        return 21 * x - 20 * x

    pattern = normal(64, 256).sign() * 0.018
    assert_once(lambda x: (noisy(x) + pattern).to(bf16), noisy, normal(64, 256, dtype=bf16))


@pytest.mark.parametrize("terms", [100, 400, 520])
def test_a_narrow_accumulator_may_repeat_its_errors_and_stagnate(terms):
    def in_bf16(x):
        total = torch.zeros_like(x[0])
        for term in x:
            total += term
        return total

    x = torch.rand(terms, 512, device=DEVICE).to(bf16)
    result = check_once(in_bf16, lambda x: x.sum(0), x, accumulate="bf16")
    assert "repeats" not in failed_checks(result) and "repeats" in result.checks


# What a pass is worth, and hints


def test_a_bound_as_wide_as_a_typical_element_cant_judge():
    def noisy(x):
        return (x + 70) - 70

    result = check_once(lambda x: (x + 12) - 12, noisy, normal(64, 64, dtype=bf16))
    assert result.status == "cant_judge" and "nearly everywhere" in result.reason


def test_an_error_that_is_far_too_quiet_for_an_arithmetic_gets_no_hint():
    def kernel(x):
        return x.sin() * (1 + 5e-6 * torch.randn_like(x))

    assert "No narrower arithmetic" in check_once(kernel, torch.sin, normal(64, 256)).reason


def test_an_arithmetic_that_could_judge_nothing_is_not_offered():
    def in_bf16(x):
        return ((x.to(bf16) + 70) - 70).float()

    assert "No narrower arithmetic" in check_once(in_bf16, lambda x: (x + 70) - 70, normal(64, 64)).reason


def test_a_hint_must_hold_for_the_whole_output_and_not_only_its_outliers():
    pattern = torch.randn(64, 256).sign() * 1e-3

    def kernel(x):
        errors = pattern + 4e-4 * torch.randn_like(x)
        errors[:2, 5] = torch.randn(2).sign() * 0.012
        return x.sin() * 1.3 * (1 + errors)

    result = check_once(kernel, lambda x: x.sin() * 1.3, torch.rand(64, 256) + 0.5, compute="f16")
    assert "No narrower arithmetic" in result.reason


def test_a_control_that_excuses_much_leaves_nothing_to_judge():
    def noisy(x):
        return (x + 40) - 40

    results = (check_once(noisy, noisy, torch.full((256,), value, dtype=bf16)) for value in (1.12, 1.36, 1.37))
    assert any("could be off by" in each.reason for each in results)


# Narrow types


def test_an_error_within_a_subnormal_step_may_repeat():
    def kernel(x):
        y = x.double() * 1.1
        y[3] += 4.2e-8
        return y.to(f16)

    x = ((torch.rand(32, 512) * 0.4 + 1) * 1.7e-5).to(f16)
    assert_once(kernel, lambda x: x * 1.1, x)


def test_subnormal_data_may_change_a_gradient_beyond_recognition():
    def sharp(x):
        return (x * 0.3 * 5000 * 5000).sin()

    result = check_once(sharp, sharp, (torch.randn(8, 64) * 1e-6).to(f16).requires_grad_(), compute="f16")
    assert "d_x was not compared" in result.checks["gradient"].detail


def test_the_fp8_scales_of_fp4_blocks_are_no_operands():
    def reference(a, b, scales):
        return (a * scales.float()) @ (b * scales.float()).T

    def kernel(a, b, scales):
        values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
        codes = (each.view(torch.uint8).long() for each in (a, b))
        decoded = (values[torch.stack([each % 16, each // 16], -1).flatten(1)] for each in codes)
        return off_in_one_place(reference(*decoded, scales), 0.1)

    a, b = (torch.randint(256, (32, 32), dtype=torch.uint8).view(torch.float4_e2m1fn_x2) for _ in range(2))
    assert fails("tolerance", check_once(kernel, reference, a, b, (torch.rand(32, 1) + 1).to(fp8), compute="fp8"))


def test_a_gradient_that_is_the_exponential_of_a_large_sum_may_have_that_sums_error(project):
    params = {"batch": 2, "max_frames": 400, "max_labels": 20, "vocab": 8}
    experiment = {"op": "rna_loss", "variants": ["cpu"], "passes": "train", "params": params}
    project.config({"name": "plain", **experiment}, {"name": "declared", "compute": "f32", **experiment})
    project.assay(0, "run", "config.json", "--device", "cpu")
    plain, declared = (case["checks"][1]["outputs"]["d_log_probs"]["max_bound"] for case in project.report()["cases"])
    assert declared > 10 * plain

"""The Python twins of the faults in tests/cli/faults_test.cpp."""

import itertools

import numpy as np
import pytest
import torch
from devices import DEVICE, assert_once, check_once, failed_checks, fails, normal

import assay


def cube(x):
    return x**3


def beside(tensor, offset):
    """The element at that distance from a tensor's first, as a kernel's pointer reaches it."""
    import triton
    import triton.language as tl

    @triton.jit
    def load(source, target, offset):
        tl.store(target, tl.load(source + offset))

    value = torch.zeros(1, device=tensor.device)
    load[(1,)](tensor, value, offset)
    return value


def store_beside(tensor, offset):
    import triton
    import triton.language as tl

    @triton.jit
    def store(target, offset):
        tl.store(target + offset, 1.0)

    store[(1,)](tensor, offset)


def unwritten(x):
    return torch.empty_like(x)


def skips_the_last(x):
    y = torch.empty_like(x)
    y[:-1] = cube(x[:-1])
    return y


@torch.library.custom_op("assay_tests::unwritten", mutates_args=())
def unwritten_within_an_op(x: torch.Tensor) -> torch.Tensor:
    cube(x)  # Leaves the right values in a free block
    return torch.empty_like(x)


@torch.library.custom_op("assay_tests::writes_past", mutates_args=())
def writes_past_within_an_op(x: torch.Tensor) -> torch.Tensor:
    return writes_past(x)


def unwritten_from_the_allocator():
    """As in compiled code, whose tensors no operator creates. After the first call, a free block is right."""
    calls = itertools.count()

    def kernel(x):
        with torch._C._DisableTorchDispatch():
            return torch.empty_like(x) if next(calls) else cube(x)

    return kernel


def lazy(x):
    class Later(torch.Tensor):
        pass

    return cube(x).as_subclass(Later)


def one_element_off(x):
    y = cube(x)
    y[x.abs().argmax()] *= 1.001
    return y


def one_nan(x):
    return cube(x).index_fill(0, torch.tensor([7], device=x.device), torch.nan)


def writes_past(x):
    y = torch.empty_like(x).copy_(cube(x))
    store_beside(y, y.numel())
    return y


def writes_before_its_input(x):
    store_beside(x, -1)
    return cube(x)


def writes_past_a_temporary(x):
    store_beside(torch.zeros(10, device=x.device), 10)
    return cube(x)


def modifies_its_input(x):
    return x.pow_(3)


def reads_past_times_zero(x):
    return cube(x) + 0 * beside(x, x.numel())


def reads_past_into_a_maximum(x):
    return cube(x) * torch.fmax(torch.ones_like(x), beside(x, x.numel()))


def relies_on_zeros(x):
    return torch.empty_like(x).add_(cube(x))


def relies_on_a_zeroed_workspace(x):
    return cube(x) + torch.empty_like(x).nan_to_num(0)


def cached_by(key):
    results = {}

    def kernel(x):
        if key(x) not in results:
            results[key(x)] = cube(x), x
        return results[key(x)][0]

    return kernel


def right_at_first():
    calls = itertools.count()
    return lambda x: cube(x) if next(calls) < 4 else x


def keeps_addresses():
    kept = []

    def kernel(x):
        kept.append(x)
        return cube(kept[min(len(kept), 2) - 1])

    return kernel


@pytest.mark.parametrize(
    ("kernel", "check"),
    [
        (unwritten, "memory"),
        (skips_the_last, "memory"),
        pytest.param(unwritten_within_an_op, "memory", id="unwritten_within_an_op"),
        pytest.param(writes_past_within_an_op, "memory", id="writes_past_within_an_op"),
        pytest.param(unwritten_from_the_allocator(), "memory", id="unwritten_from_the_allocator"),
        (lazy, "outputs"),
        (one_element_off, "tolerance"),
        (one_nan, "tolerance"),
        (writes_past, "memory"),
        (writes_before_its_input, "memory"),
        (writes_past_a_temporary, "memory"),
        (modifies_its_input, "memory"),
        (reads_past_times_zero, "tolerance"),
        (reads_past_into_a_maximum, "memory"),
        (relies_on_zeros, "tolerance"),
        (relies_on_a_zeroed_workspace, "memory"),
        pytest.param(cached_by(lambda x: x.data_ptr()), "after_timing", id="cached_by_address"),
        pytest.param(cached_by(id), "after_timing", id="cached_by_identity"),
        pytest.param(cached_by(lambda x: x.shape), "after_timing", id="cached_by_shape"),
        pytest.param(right_at_first(), "stream" if DEVICE == "cuda" else "after_timing", id="right_at_first"),
        pytest.param(keeps_addresses(), "other_addresses", id="keeps_addresses"),
    ],
)
def test_a_fault_is_caught(kernel, check):
    assert check in failed_checks(check_once(kernel, cube, normal(1000)))


def test_an_unwritten_numpy_array_is_caught():
    def kernel(x):
        np.exp(x)  # Leaves the right values in a free block
        return np.empty_like(x)

    assert "never written" in check_once(kernel, np.exp, np.linspace(0, 1, 1000)).checks["memory"].detail


def test_a_write_between_strided_rows_is_caught():
    def kernel(x, y):
        y.copy_(cube(x))
        store_beside(y, y.shape[1])

    assert "gaps" in check_once(kernel, cube, normal(4, 6), assay.out(normal(4, 8)[:, :6])).reason


def test_ignored_strides_are_caught():
    assert fails("tolerance", check_once(lambda x: cube(x.as_strided(x.shape, (6, 1))), cube, normal(6, 4).T))


def test_f64_through_f32_is_caught():
    assert fails(
        "tolerance",
        check_once(lambda x: cube(x.float()).double(), cube, torch.randn(100, dtype=torch.float64, device=DEVICE)),
    )


def test_a_sum_whose_order_varies_breaks_a_claim_of_determinism():
    def kernel(x):
        return x[:, torch.randperm(x.shape[1], device=x.device)].sum(-1)

    x = normal(16, 500)
    assert "determinism" in assert_once(kernel, lambda x: x.sum(-1), x).inapplicable
    assert failed_checks(check_once(kernel, lambda x: x.sum(-1), x, deterministic=True)) == ["determinism"]


def with_backward(rule):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.x = x.clone()
            return cube(x)

        @staticmethod
        def backward(context, upstream):
            return rule(context.x, upstream)

    return Cube.apply


@pytest.mark.parametrize(
    ("rule", "check"),
    [
        (lambda x, upstream: 3 * x * x, "gradient"),
        (lambda x, upstream: 3.03 * x * x * upstream, "gradient"),
        (lambda x, upstream: 3 * x * x * upstream * (1 - 2 * (x == x.max())), "gradient"),
        (lambda x, upstream: upstream.mul_(3 * x * x), "memory"),
    ],
    ids=["ignores_upstream", "one_percent", "one_sign", "overwrites_upstream"],
)
def test_a_wrong_backward_pass_is_caught(rule, check):
    assert check in failed_checks(check_once(with_backward(rule), cube, normal(1000, grad=True)))


def softmax_from(start):
    def kernel(x):
        weights = (x - x.amax(-1, keepdim=True).clamp(min=start)).exp()
        return weights / weights.sum(-1, keepdim=True)

    return kernel


def one_pass_norm(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * (x.square().mean(-1, keepdim=True) - mean.square() + 1e-5).rsqrt()


def layer_norm(x):
    return torch.nn.functional.layer_norm(x, x.shape[-1:])


def last_by_short_index(x):
    return x[:, (x.shape[1] - 1) % 2**16].clone()


def assumes_alignment(x):
    return x.clone() if x.data_ptr() % 16 == 0 else x.roll(1)


def stale_scratch():
    scratch = [torch.zeros(0, device=DEVICE)]

    def kernel(x):
        scratch[0] = scratch[0] if scratch[0].numel() >= x.numel() else torch.zeros(x.numel(), device=x.device)
        scratch[0][: x.numel()] = x.flatten()
        return scratch[0].sum()

    return kernel


@pytest.mark.parametrize(
    ("kernel", "reference", "edge"),
    [
        (softmax_from(0), lambda x: x.softmax(-1), "data=negative_offset"),
        (softmax_from(-5e4), lambda x: x.softmax(-1), "data=negative_offset"),
        (one_pass_norm, layer_norm, "data=offset"),
        (lambda x: x * (x.abs() > 1e-38), torch.clone, "data=subnormal"),
        (last_by_short_index, lambda x: x[:, -1].clone(), "x_1=200003"),
        (assumes_alignment, torch.clone, "strides=misaligned"),
        (stale_scratch(), torch.sum, "after_larger"),
    ],
    ids=["max_from_zero", "finite_sentinel", "one_pass", "flushes", "short_index", "alignment", "stale_scratch"],
)
def test_an_edge_case_finds_its_mistake(kernel, reference, edge):
    result = assay.check(kernel, reference, normal(6, 300), edges=edge)
    assert [each["status"] for each in result.records] == ["pass"] and result.status == "fail"


def on_a_side_stream(waits, joins):
    side = torch.cuda.Stream() if DEVICE == "cuda" else None

    def kernel(x):
        current = torch.cuda.current_stream()
        if waits:
            side.wait_stream(current)
        with torch.cuda.stream(side):
            y = cube(x)
        if joins:
            current.wait_stream(side)
        return y

    return kernel


@pytest.mark.gpu
@pytest.mark.parametrize(("waits", "joins"), list(itertools.product([False, True], repeat=2)))
def test_work_on_a_side_stream_must_wait_and_be_joined(waits, joins):
    result = check_once(on_a_side_stream(waits, joins), cube, normal(1000))
    # On a GPU that others use, the race may already show in the values.
    assert result.passed if waits and joins else fails("stream", result) or fails("tolerance", result)


@pytest.mark.gpu
def test_a_kernel_that_refuses_capture_before_its_join_is_not_blamed():
    side = torch.cuda.Stream()

    def kernel(x):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = cube(x)
            if torch.cuda.is_current_stream_capturing():
                raise RuntimeError("this can't be captured")
        torch.cuda.current_stream().wait_stream(side)
        return y

    assert check_once(kernel, cube, normal(1000)).passed

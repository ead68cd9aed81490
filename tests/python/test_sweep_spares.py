"""A sweep gives a kernel only legal inputs, and blames it only for its own faults."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, normal

import assay


def inputs_of(reference, *arguments, edges=None, **options):
    """All that a right kernel is given in a sweep."""
    seen = []

    def kernel(*given):
        if DEVICE == "cuda" and torch.cuda.is_current_stream_capturing():
            return reference(*given)
        seen.append([each.detach().clone() if torch.is_tensor(each) else each for each in given])
        return reference(*given)

    assay.assert_correct(kernel, reference, *arguments, edges=edges, **options)
    return seen


def on_device(values, **options):
    return torch.tensor(values, device=DEVICE, **options)


@pytest.mark.parametrize("seed", range(3))
def test_offsets_rise_to_their_length_and_within_the_longest_that_is_passed(seed):
    def reference(x, offsets, states, longest):
        parts = itertools.pairwise(offsets.tolist())
        return torch.cat([x[a:b].cumsum(0) + states[i] for i, (a, b) in enumerate(parts)])

    calls = inputs_of(reference, normal(90, 4), on_device([0, 20, 45, 90]), normal(3, 4), 45, seed=seed)
    for x, offsets, states, longest in calls:
        assert offsets[0] == 0 and offsets[-1] == len(x) and len(offsets) == len(states) + 1
        assert 1 <= offsets.diff().min() <= offsets.diff().max() <= longest
    assert len({len(x) for x, *_ in calls}) > 2 and len({len(each[2]) for each in calls}) > 2


def test_a_permutation_stays_one():
    calls = inputs_of(lambda x, order: x.index_copy(0, order, x), normal(24, 5), torch.randperm(24, device=DEVICE))
    assert all(sorted(order.tolist()) == list(range(len(x))) for x, order in calls)
    assert len({len(x) for x, _ in calls}) > 3


def test_block_tables_and_lengths_stay_within_the_cache():
    def reference(cache, table, lengths):
        keys = cache[table].flatten(1, 2)
        return torch.where(torch.arange(keys.shape[1], device=keys.device) < lengths[:, None], keys, 0).sum(1)

    table = torch.randperm(40, device=DEVICE)[:15].view(3, 5)
    calls = inputs_of(reference, normal(40, 12), table, on_device([58, 9, 31]))
    for cache, table, lengths in calls:
        assert 0 <= table.min() <= table.max() < len(cache)
        assert 1 <= lengths.min() <= lengths.max() <= table.shape[1] * cache.shape[1]
    assert any(cache.isnan().any() for cache, *_ in calls) and len({each[1].shape for each in calls}) > 2


def test_labels_keep_their_sentinel_and_invent_none():
    labels = torch.randint(200, (32,), device=DEVICE).index_fill(0, on_device([0, 7, 14, 21]), -100)
    calls = inputs_of(F.cross_entropy, normal(32, 200, grad=True), labels)
    assert all(((labels == -100) | ((labels >= 0) & (labels < x.shape[1]))).all() for x, labels in calls)
    assert any(len(labels) > 32 and (labels == -100).any() for _, labels in calls)


def test_a_causal_mask_stays_causal_and_padding_stays_at_the_end():
    def reference(x, causal, keep):
        return (x @ x.mT).masked_fill(~(causal & keep[:, None]), -torch.inf).softmax(-1)

    keep = torch.arange(20, device=DEVICE) < on_device([[20], [6], [13]])
    calls = inputs_of(reference, normal(3, 20, 8), torch.ones(20, 20, device=DEVICE).tril().bool(), keep)
    for _, causal, keep in calls:
        assert torch.equal(causal, torch.ones_like(causal).tril())
        assert keep[:, 0].all() and (keep.int().diff() <= 0).all()
    assert len({len(causal) for _, causal, _ in calls}) > 2


def test_sizes_that_are_tied_by_a_ratio_or_an_argument_move_together():
    def reference(x, cos, shape):
        return F.layer_norm(x * torch.cat([cos, cos], -1), shape)

    calls = inputs_of(reference, normal(6, 64), normal(6, 32), (64,))
    assert len({shape for *_, shape in calls}) > 2


def test_a_head_and_a_filter_stay_near_their_examples_but_for_one_wide_head():
    def reference(q, k, taps):
        return F.conv1d((q @ k.mT).flatten(0, 2)[:, None], taps[None], padding=8)

    calls = inputs_of(
        reference, normal(1, 2, 6, 32), normal(1, 2, 6, 32), normal(1, 4), edges=4, never=["long q_0", "long q_1"]
    )
    heads, widths = {q.shape[-1] for q, *_ in calls}, {taps.shape[-1] for *_, taps in calls}
    heads.remove(320)
    assert len(heads) > 1 and len(widths) > 1 and 16 <= min(heads) <= max(heads) <= 64 and max(widths) <= 8


def test_a_size_that_the_reference_has_as_a_constant_stays_and_the_result_says_so():
    def kernel(q, k):
        return q @ k.mT * q.shape[-1] ** -0.5

    result = assay.assert_correct(kernel, lambda q, k: q @ k.mT / 8, normal(2, 20, 64), normal(2, 20, 64))
    assert "constant" in result.left_out["other q_2"] and "left out: other q_2" in str(result)


@pytest.mark.parametrize(("padding", "stays"), [(lambda w: 3, True), (lambda w: w.shape[-1] - 1, False)])
def test_a_filters_width_stays_if_the_reference_pads_by_a_constant(padding, stays):
    def convolution(x, w, padding=padding):
        return F.conv1d(x, w[:, None], padding=padding(w), groups=len(w))[..., : x.shape[-1]]

    def kernel(x, w):
        return convolution(x, w, lambda w: w.shape[-1] - 1)

    result = assay.assert_correct(kernel, convolution, normal(2, 12, 40), normal(12, 4))
    assert ("other w_1" in result.left_out) == stays


def test_a_table_gets_spare_rows_only_if_the_reference_never_uses_them():
    arguments = normal(2, 32, 20), normal(32, 20)
    for reference in (lambda x, table: x * table, lambda x, table: x * table[-x.shape[1] :]):
        assert all(len(table) == x.shape[1] for x, table in inputs_of(reference, *arguments))


def test_what_the_reference_never_reads_keeps_the_sizes():
    def kernel(x, starts):
        return x * (starts[-1] + 16 == len(x))

    result = assay.assert_correct(kernel, lambda x, starts: x.clone(), normal(48, 5), on_device([0, 16, 32]))
    assert "doesn't read starts" in result.left_out["other sizes"]


def test_fixed_values_stay_and_rules_are_kept():
    def reference(x, table, chances):
        return x * table + chances

    table, chances = normal(20), normal(6, 20).softmax(-1)
    calls = inputs_of(reference, normal(6, 20), assay.fixed(table), chances)
    assert all(torch.equal(each[1], table) for each in calls)
    assert all((each.sum(-1) - 1).abs().max() < 1e-4 for *_, each in calls if len(each) != 6)


def test_a_kernel_may_rely_on_a_table_with_equal_halves_but_not_keep_its_results():
    def reads_half(x, table):
        return x * table[:, : table.shape[1] // 2].repeat(1, 2)

    arguments, kept = (normal(16, 64), normal(16, 32).repeat(1, 2)), {}
    assert "nudged values of table" in assay.assert_correct(reads_half, torch.mul, *arguments).inapplicable
    assert not assay.check(lambda x, table: kept.setdefault(x.data_ptr(), x * table), torch.mul, *arguments)


def test_a_gate_is_rescaled_and_keeps_its_sign():
    calls = inputs_of(lambda x, gate: x * gate.exp(), normal(6, 20), -normal(6, 20).abs() / 10)
    sizes = [gate.abs().max() for _, gate in calls]
    assert all((gate <= 0).all() for _, gate in calls) and max(sizes) > 20 * sizes[0]


def test_an_index_out_of_range_is_refused_before_a_device_could_assert():
    result = assay.check(lambda x, at: x[:2].clone(), lambda x, at: x[at], normal(4, 3), on_device([1, 9]))
    assert "the reference failed" in result.reason and "values outside -4 to 3" in result.reason


@pytest.mark.parametrize("error", [RuntimeError, KeyError, assay.Unsupported])
def test_a_refusal_is_listed_and_the_rest_of_its_case_runs(error):
    def kernel(x):
        if x.shape[1] % 16 or not x.is_contiguous():
            raise error("whole tiles only")
        return 2 * x

    result = assay.assert_correct(kernel, lambda x: 2 * x, normal(8, 64))
    assert "whole tiles only" in result.left_out["x_1=45"] and "whole tiles only" in str(result)
    assert any("x_0=9:x.data=large" in each["id"] and each["status"] == "pass" for each in result.edge_records)


def test_an_exception_that_depends_on_values_alone_is_a_failure():
    def kernel(x):
        assert np.abs(x).max() < 20
        return 2 * x

    result = assay.check(kernel, lambda x: 2 * x, np.random.default_rng(0).normal(size=(8, 20)).astype("f4"))
    assert result.status == "fail" and "AssertionError" in result.reason and 'never="large"' in result.reason


def test_a_sweep_of_which_nothing_runs_cant_judge():
    x = normal(8, 20)

    def kernel(given):
        if given.shape != x.shape or not given.is_contiguous() or not torch.equal(given.sign(), x.sign()):
            raise assay.Unsupported
        if not 0.5 < given.abs().mean() < 2:
            raise assay.Unsupported
        return 2 * given

    assert assay.check(kernel, lambda x: 2 * x, x).status == "cant_judge"


def test_either_answer_to_a_tie_is_right_but_no_other():
    def last_maximum(x, shift=0):
        return (x.shape[-1] - 1 - x.flip(-1).argmax(-1) + shift * (x == x.round()).all()) % x.shape[-1]

    x = normal(30, 12)
    x = x / x.square().mean().sqrt()
    result = assay.check(
        last_maximum, lambda x: x.argmax(-1), x, edges=0, never=["nans", "negative_offset", "subnormal"]
    )
    assert result.passed and any("ties" in each for each in result.left_out.values()), result
    wrong = assay.check(lambda x: x.argmax(-1) * (len(x.unique()) > 20), lambda x: x.argmax(-1), x, edges="x.data=ties")
    assert wrong.status == "fail"


def test_masked_elements_tie_and_a_nan_has_no_gradient():
    assay.assert_correct(lambda x: (-x).argsort(-1).flip(-1), lambda x: x.argsort(-1), normal(8, 20), never="nans")
    assay.assert_correct(lambda x: x.max(-1).values, lambda x: x.amax(-1), normal(8, 20, grad=True))


def test_a_result_that_vanishes_may_be_lost_to_cancellation():
    def reference(x):
        return x * torch.erfc(-x / 2**0.5) / 2

    result = assay.check(lambda x: x * (1 + torch.erf(x / 2**0.5)) / 2, reference, normal(6, 40).clamp(-2, 2))
    assert result.passed and "below the rounding" in str(result), result


def test_a_gradient_that_is_zero_for_one_position_may_be_lost_to_cancellation():
    def reference(x):
        return x[:, 1:].sum(1) + 0 * x[:, 0]

    result = assay.check(lambda x: (x * 3).sum(1) / 3 - x[:, 0], reference, normal(6, 40), edges="x_0=157:x_1=1")
    assert result.status != "fail" and "below the rounding" in str(result), result


@pytest.mark.parametrize(("count", "roundings", "is_excused"), [(1, 2, True), (1, 200, False), (100, 2, False)])
def test_only_a_few_elements_may_be_just_beyond_their_bounds(count, roundings, is_excused, tmp_path):
    x = normal(6, 40)
    assay.check(lambda x: x.sin() * (len(x) == 6), torch.sin, x, edges="x_0=157", dump=tmp_path)
    (file,) = tmp_path.glob("edges*/out.bound.npy")
    error = torch.from_numpy(np.load(file)).to(DEVICE) * roundings
    error.view(-1)[count:] = 0
    result = assay.check(lambda x: (x.sin() + (len(x) == 157 and error)).float(), torch.sin, x, edges="x_0=157")
    assert ("just beyond" in str(result), result.status == "fail") == (is_excused, not is_excused), result


def test_a_kernel_that_loops_on_the_host_is_spared_the_longest_sizes():
    result = assay.assert_correct(lambda x: torch.stack([2 * row for row in x]), lambda x: 2 * x, normal(6, 20))
    assert "steps on the host" in result.left_out["x_0=70001"]


def test_a_case_on_which_the_reference_overflows_is_dropped():
    result = assay.assert_correct(lambda x: x.exp().clamp(max=1e30), torch.exp, normal(6, 40))
    assert "x.data=large" in result.left_out


def test_state_starts_afresh_in_each_case():
    kernel, reference = (torch.nn.BatchNorm1d(8).to(DEVICE) for _ in range(2))
    assert len(assay.assert_correct(kernel, reference, normal(16, 8)).edge_cases) > 4
    assert kernel.num_batches_tracked == 0


def test_a_compiled_kernel_is_not_compiled_again():
    graphs = []
    kernel = torch.compile(lambda x: 2 * x, backend=lambda graph, inputs: graphs.append(graph) or graph)
    result = assay.assert_correct(kernel, lambda x: 2 * x, normal(6, 20))
    kernel(normal(6, 20))
    assert len(graphs) == 1 and "would compile it again" in str(result)


def test_the_thorough_sweep_never_takes_eager_code_for_a_compiled_kernel_and_leaves_none_of_its_own(monkeypatch):
    monkeypatch.setattr("assay.sweep.sweep._RECOMPILED_CASES", 4)
    graphs = []

    def backend(graph, inputs):
        graphs.append(inputs)
        return lambda *given: [2 * each for each in graph(*given)]

    kernel = torch.compile(lambda x: x + 0, backend=backend)
    with torch._dynamo.config.patch(recompile_limit=2):
        result = assay.assert_correct(kernel, lambda x: 2 * x, normal(6, 20), edges=0, never="giant")
        assert len(graphs) == 5 and "would compile it again" in str(result)
        assert kernel(torch.ones(5, 9)).eq(2).all() and [each.shape for each in graphs[-1]] == [(5, 9)]


def test_a_triton_kernel_that_would_take_minutes_to_compile_is_stopped():
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import JITFunction
    from tuned_kernels import copies_unrolled

    from assay.sweep.compilers import only_small_triton_kernels

    def compiled(steps, block):
        signature = {"x": "*fp32", "y": "*fp32", "STEPS": "constexpr", "BLOCK": "constexpr"}
        source = triton.compiler.ASTSource(JITFunction(copies_unrolled), signature, {"STEPS": steps, "BLOCK": block})
        with only_small_triton_kernels():
            return triton.compile(source, GPUTarget("cuda", 90, 32))

    assert compiled(4, 1024).asm["cubin"]
    for steps, block in [(1000, 128), (1, 1 << 20)]:
        with pytest.raises(assay.Unsupported, match="too long to compile copies_unrolled"):
            compiled(steps, block)


def test_an_axis_of_one_stays_if_the_reference_would_ignore_the_rest():
    def kernel(x, table):
        return x * table

    result = assay.assert_correct(kernel, lambda x, table: x * table[0], normal(2, 12, 20), normal(1, 12, 20))
    assert "unbroadcast" not in str(result)


def test_errors_that_lean_one_way_within_their_bounds_count_only_on_ordinary_values():
    def truncating_if(applies):
        def kernel(x, y):
            exact = x.float() * y.float()
            return ((exact.view(torch.int32) & -65536).view(torch.float32) if applies(x) else exact).bfloat16()

        return kernel

    arguments = [normal(40, 200, dtype=torch.bfloat16) for _ in range(2)]
    result = assay.assert_correct(truncating_if(lambda x: x.abs().mean() > 20), torch.mul, *arguments)
    assert "lean one way" in result.left_out["x.data=large"]
    assert "as if truncated" in assay.check(truncating_if(lambda x: len(x) > 100), torch.mul, *arguments).reason


def test_a_positive_definite_matrix_stays_one():
    def solution(matrices, sides):
        return torch.cholesky_solve(sides, torch.linalg.cholesky(matrices))

    roots = torch.randn(4, 16, 16)
    matrices = roots @ roots.mT + 0.05 * torch.eye(16)
    matrices[:, 0, 1] *= 1 + 2**-22  # As the order of a sum may leave it
    never = ["long matrices_0", "long matrices_1"]
    result = assay.assert_correct(solution, torch.linalg.solve, matrices, torch.randn(4, 16, 3), never=never)
    assert "matrices_1 from 1 to 159" in str(result) and "positive-definite" not in str(result)
    assay.assert_correct(torch.linalg.cholesky, torch.linalg.cholesky, matrices, edges=False)


def test_a_sweep_is_seeded():
    arguments = normal(6, 20), normal(20)
    hashes = [
        [each["hashes"] for each in assay.check(torch.mul, torch.mul, *arguments, seed=seed).edge_records]
        for seed in (1, 1, 2)
    ]
    assert hashes[0] == hashes[1] != hashes[2]

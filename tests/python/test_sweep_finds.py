"""Each kind of mistake that has shipped in a public kernel, found by one call."""

import functools
import itertools
import re

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, check_once, fails, normal

import assay


def as_if_dense(tensor):
    """What a kernel reads if it takes only the address and the shape."""
    stored = tensor.untyped_storage().nbytes() // tensor.element_size() - tensor.storage_offset()
    places = torch.arange(tensor.numel(), device=tensor.device) % stored
    return tensor.as_strided((stored,), (1,))[places].view(tensor.shape)


def doubling(read_upstream):
    class Doubles(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return 2 * x

        @staticmethod
        def backward(context, upstream):
            return 2 * read_upstream(upstream)

    return Doubles.apply


def variance_with_padding_lanes(x):
    lanes = F.pad(x, (0, (1 << (x.shape[-1] - 1).bit_length()) - x.shape[-1]))
    return (lanes - x.mean(-1, True)).square().sum(-1) / x.shape[-1]


def online_softmax(x, tile=16384):
    top, mass = torch.full_like(x[:, :1], -torch.inf), 0
    for part in x.split(tile, -1):
        higher = torch.maximum(top, part.amax(-1, True))
        top, mass = higher, mass * (top - higher).exp() + (part - higher).exp().sum(-1, True)
    return (x - top).exp() / mass


def running_minimum_without_nan(x):
    return x.nan_to_num(torch.inf, torch.inf, -torch.inf).cummin(-1).values


def decayed_sums(x, decays):
    total = decays.cumsum(-1)
    ahead = torch.ones(x.shape[-1], x.shape[-1], dtype=torch.bool, device=x.device).triu(1)
    return ((total[..., None] - total[..., None, :]).masked_fill(ahead, -torch.inf).exp() * x[..., None, :]).sum(-1)


def decayed_sums_by_quotients(x, decays):
    total = decays.double().cumsum(-1)
    return (total.exp() * (x * (-total).exp()).cumsum(-1)).float()


def next_window(x, state):
    return torch.cat([state, x], 1)[:, -state.shape[1] :]


def next_window_from_the_input_alone(x, state):
    return F.pad(x, (0, 0, 3, 0))[:, -state.shape[1] :] if x.shape[1] < 3 else next_window(x, state)


def first_rows_only(x):
    return torch.cat([2 * x[:65535], x[65535:]])


def masked_sum(x, keep):
    return torch.where(keep, x, 0).sum(-1)


def first_chunks_labels(x, labels):
    return torch.cat([each * (labels[: len(each)] >= 0)[:, None] for each in x.split(32)])


def by_position(x, table):
    return x * table[: x.shape[1]]


def by_position_to_the_tables_end(x, table):
    """Its last tile of positions runs on into the next sequence."""
    y, past = by_position(x, table), min(len(table), -(-x.shape[1] // 16) * 16) - x.shape[1]
    y[1:, :past] = x[1:, :past] * table[x.shape[1] :][: min(past, x.shape[1])]
    return y


def zeroed_at_starts(x, offsets, most=None):
    return x.index_fill(0, offsets[:-1][:most], 0)


def integers(*shape):
    return torch.randint(-100, 100, shape, device=DEVICE, dtype=torch.int32)


def labels_with_a_sentinel():
    return torch.randint(20, (32,), device=DEVICE).index_fill(0, torch.arange(0, 32, 3, device=DEVICE), -100)


def softmax(x):
    return x.softmax(-1)


MISTAKES = {
    "padding lanes in a variance": (
        variance_with_padding_lanes,
        lambda x: x.var(-1, correction=0),
        lambda: [normal(8, 64) + 1],
        "other x_1",
    ),
    "strides of an input": (lambda x: 2 * as_if_dense(x), lambda x: 2 * x, lambda: [normal(6, 20)], "strided"),
    "one tensor's stride for another's": (
        lambda x, y: x + y.as_strided(y.shape, x.stride()),
        lambda x, y: x + y,
        lambda: [normal(6, 20), normal(6, 20)],
        "strided",
    ),
    "strides of the upstream gradient": (
        doubling(as_if_dense),
        lambda x: 2 * x,
        lambda: [normal(6, 20, grad=True)],
        "strided upstream",
    ),
    "an upstream gradient of stride 0 taken for 1": (
        doubling(lambda upstream: upstream if all(upstream.stride()) else upstream.contiguous().tril()),
        lambda x: 2 * x,
        lambda: [normal(6, 20, grad=True)],
        "strided upstream",
    ),
    "a table's batch axis": (
        lambda x, table: x * table[0],
        lambda x, table: x * table,
        lambda: [normal(2, 12, 20), normal(1, 12, 20)],
        "unbroadcast",
    ),
    "an exponential that overflows": (
        lambda x: x.exp() / x.exp().sum(-1, True),
        softmax,
        lambda: [normal(6, 40)],
        "large",
    ),
    "a strong decay": (
        decayed_sums_by_quotients,
        decayed_sums,
        lambda: [normal(2, 200), F.logsigmoid(normal(2, 200)) / 16],
        "large",
    ),
    "an epsilon in the wrong place": (
        lambda x: x / (x.square().mean(-1, True).sqrt() + 1e-8),
        lambda x: x / (x.square().mean(-1, True) + 1e-8).sqrt(),
        lambda: [normal(6, 40)],
        "small",
    ),
    "a maximum from zero": (lambda x: x.amax(-1).relu(), lambda x: x.amax(-1), lambda: [normal(6, 40)], "negative"),
    "a masked tile of a long row": (online_softmax, softmax, lambda: [normal(6, 40)], "masked"),
    "a NaN that a scan drops": (
        running_minimum_without_nan,
        lambda x: x.cummin(-1).values,
        lambda: [normal(6, 40)],
        "nans",
    ),
    "integers through f32": (
        lambda x: x.float().amax(-1).int(),
        lambda x: x.amax(-1),
        lambda: [integers(6, 40)],
        "large_integers",
    ),
    "a sequence that is shorter than the state": (
        next_window_from_the_input_alone,
        next_window,
        lambda: [normal(2, 40, 24), normal(2, 3, 24)],
        "other x_1",
    ),
    "more rows than a grid has": (first_rows_only, lambda x: 2 * x, lambda: [normal(6, 20)], "long x_0"),
    "more packed sequences than a grid has": (
        functools.partial(zeroed_at_starts, most=65535),
        zeroed_at_starts,
        lambda: [normal(50, 8), torch.tensor([0, 17, 30, 50], device=DEVICE)],
        "long offsets_0",
    ),
    "a mask from a table's length": (
        by_position_to_the_tables_end,
        by_position,
        lambda: [normal(2, 32, 20), normal(32, 20)],
        "spare rows",
    ),
    "dead data times zero": (
        lambda x, keep: (x * keep).sum(-1),
        masked_sum,
        lambda: [normal(6, 40), torch.arange(40, device=DEVICE) < torch.arange(6, device=DEVICE)[:, None] * 6 + 3],
        "dead",
    ),
    "labels that don't follow their chunk": (
        first_chunks_labels,
        lambda x, labels: x * (labels >= 0)[:, None],
        lambda: [normal(32, 20), labels_with_a_sentinel()],
        "other x_0",
    ),
}


@pytest.mark.parametrize(("kernel", "reference", "make", "kind"), MISTAKES.values(), ids=MISTAKES)
def test_the_default_check_finds_it_and_names_its_kind(kernel, reference, make, kind):
    arguments = make()
    assert check_once(kernel, reference, *arguments).passed
    result = assay.check(kernel, reference, *arguments)
    assert result.status == "fail" and f'never="{kind}"' in result.reason, result


def test_the_declaration_that_a_failure_names_makes_it_pass():
    for name in ("strides of an input", "a masked tile of a long row", "more rows than a grid has"):
        kernel, reference, make, kind = MISTAKES[name]
        assay.assert_correct(kernel, reference, *make(), never=kind)
    with pytest.raises(ValueError, match="'strides', which is none of .*'strided'"):
        assay.check(torch.sin, torch.sin, normal(4), never="strides")


def test_a_failure_is_shrunk_and_its_lines_reproduce_it():
    def kernel(x):
        return x[..., : x.shape[-1] // 8 * 8].sum(-1)

    def reference(x):
        return x.sum(-1)

    x = normal(6, 64)
    result = assay.check(kernel, reference, x, seed=3)
    assert result.edge_records[-1]["params"] == {"x": "1x1"}
    names = {"assay": assay, "kernel": kernel, "reference": reference, "x": x}
    exec("\n".join(re.findall(r"^    (\w.*)", str(result), re.MULTILINE)), names)
    assert [each["status"] for each in names["result"].edge_records] == ["fail"]
    assert torch.equal(names["args"][0], result.edge_arguments[0][0]) and kernel(*names["args"]) == 0
    assert not assay.check(kernel, reference, x, edges=result.edge_records[-1]["id"])


def test_shrinking_never_makes_a_case_huge():
    result = assay.check(first_rows_only, lambda x: 2 * x, normal(4, 32768))
    assert 'never="long x_0"' in result.reason and result.edge_arguments[0][0].numel() < 2**20


def test_the_thorough_sweep_covers_pairs():
    def kernel(x):
        return 2 * x * (x.is_contiguous() or bool((x.abs().max() > 0.1) | (x.shape[-1] < 1000)))

    assay.assert_correct(kernel, lambda x: 2 * x, normal(6, 2000))
    assert assay.check(kernel, lambda x: 2 * x, normal(6, 2000), edges=0).status == "fail"


def test_the_thorough_sweep_has_a_head_that_needs_a_second_block():
    def reference(weights, v):
        return weights @ v

    def kernel(weights, v):
        return weights @ v[..., torch.arange(v.shape[-1], device=v.device) % 256]

    arguments = normal(2, 20, 24), normal(2, 24, 64)
    assay.assert_correct(kernel, reference, *arguments)
    assert 'never="other v_2"' in assay.check(kernel, reference, *arguments, edges=0).reason


def test_the_thorough_sweep_names_a_wrong_configuration_and_leaves_the_tuner_as_it_was():
    triton = pytest.importorskip("triton")
    from tuned_kernels import doubles_by_steps

    def kernel(x):
        y = torch.empty_like(x := x.contiguous())
        doubles_by_steps[(triton.cdiv(len(x), 4096),)](x, y, len(x))
        return y

    check = functools.partial(assay.check, kernel, lambda x: 2 * x, normal(5000))
    assert check().passed
    cache, run = dict(doubles_by_steps.cache), type(doubles_by_steps).run
    assert "configuration of doubles_by_steps: BLOCK: 2048" in check(edges=0).reason
    assert (doubles_by_steps.cache, type(doubles_by_steps).run, len(cache)) == (cache, run, 1)


def test_batch_invariance_is_a_claim():
    def by_splits(x, w):
        splits = 1 if len(x) > 4 else 2
        return sum((part * weights).sum(-1) for part, weights in zip(x.chunk(splits, -1), w.chunk(splits), strict=True))

    def in_order(x, w):
        return functools.reduce(torch.add, (x * w).unbind(-1))

    def reference(x, w):
        return x @ w

    arguments = normal(40, 40, grad=True), normal(40)
    assert check_once(by_splits, reference, *arguments).passed
    assert fails("batch_invariance", check_once(by_splits, reference, *arguments, batch_invariant=True))
    result = assay.assert_correct(in_order, reference, *arguments, batch_invariant=True, edges=False)
    assert result.checks["batch_invariance"].status == "pass"
    assert "two or more rows" in check_once(torch.sum, torch.sum, normal(8), batch_invariant=True).reason


def test_offsets_get_very_short_sequences():
    def by_segment(x, offsets, least=0):
        return torch.cat([x[a:b].cumsum(0) * (b - a > least) for a, b in itertools.pairwise(offsets.tolist())])

    arguments = normal(50, 8), torch.tensor([0, 17, 30, 50], device=DEVICE)
    assert assay.check(functools.partial(by_segment, least=1), by_segment, *arguments).status == "fail"

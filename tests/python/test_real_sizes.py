"""Large references are sampled along an independent axis, and long ones are recorded once."""

import importlib
import itertools

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, assert_once, check_once, failed_checks, fails, normal


@pytest.fixture
def small_limits(monkeypatch):
    rows = importlib.import_module("assay.check.rows")
    monkeypatch.setattr(rows, "_WHOLE_ELEMENTS", 1 << 13)
    monkeypatch.setattr(rows, "_SAMPLE_ELEMENTS", 1 << 11)


def sampled(result):
    """How many of how many rows the reference covered."""
    coverage = result.records[-1]["coverage"]
    return coverage.get("reference_rows"), coverage["rows"]


def attention(q, k, v):
    k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
    past = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool, device=q.device).tril()
    return (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~past, -torch.inf).softmax(-1) @ v


def time_first(q, k, v):
    return attention(*(each.transpose(1, 2) for each in (q, k, v))).transpose(1, 2)


@pytest.mark.parametrize(
    ("reference", "queries", "keys", "axis"),
    [
        (attention, (1, 12, 48, 8), (1, 12, 48, 8), 1),
        (attention, (2, 24, 48, 8), (2, 12, 48, 8), 1),
        (time_first, (2, 48, 12, 8), (2, 48, 12, 8), 2),
    ],
    ids=["heads", "grouped", "time_first"],
)
def test_every_element_is_compared_along_any_independent_axis(small_limits, reference, queries, keys, axis):
    arguments = [normal(*shape, grad=True) for shape in (queries, keys, keys)]
    result = assert_once(reference, reference, *arguments)
    assert sampled(result) == (3, 12) and "every_row" in result.checks
    for head in (4, 5, queries[axis] - 1):
        place = [1 % queries[0], 7, 7, 3]
        place[axis] = head

        def one_element_off(*tensors, place=tuple(place)):
            wrong = torch.zeros(queries, device=DEVICE)
            wrong[place] = 0.01
            return reference(*tensors) + wrong

        wrong = check_once(one_element_off, reference, *arguments)
        assert wrong.status == "fail" and f"out[{','.join(map(str, place))}]" in wrong.reason


def test_a_shared_gradient_is_summed_over_pieces(small_limits):
    def layer(x, weight):
        return (x @ weight).tanh()

    def drops_a_row(x, weight):
        return torch.cat([layer(x[:-1], weight), layer(x[-1:], weight.detach())])

    x, weight = normal(300, 32, grad=True), (normal(32, 64) / 6).requires_grad_()
    assert sampled(assert_once(layer, layer, x, weight)) == (None, 300)
    assert check_once(drops_a_row, layer, x, weight).diagnosis.output == "d_weight"


def zeroes_far_rows(x):
    y = x.cumsum(-1)
    y[100:] = 0
    return y


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: F.batch_norm(x.cumsum(-1), None, None, training=True),
        lambda x: x.cumsum(-1) / len(x),
        lambda x: x.cumsum(-1) * (torch.arange(len(x), device=x.device) < 100)[:, None],
        zeroes_far_rows,
    ],
    ids=["coupled", "by_count", "by_number", "by_slice"],
)
def test_rows_that_only_look_independent_are_not_sampled(small_limits, reference):
    assert sampled(assert_once(reference, reference, normal(200, 64)))[0] is None


def recurrence(x, decays):
    state, outputs = torch.zeros_like(x[0]), torch.zeros_like(x)
    for step in range(len(x)):
        state = state * decays[step].sigmoid() + x[step] * torch.tensor(0.5)
        outputs[step] = state.relu()
    return outputs


def counted(function):
    calls = itertools.count()
    return calls, lambda *arguments: (next(calls), function(*arguments))[1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_long_reference_is_recorded_once(dtype):
    calls, reference = counted(recurrence)
    x, decays = (normal(40, 8, 16, dtype=dtype, grad=True) for _ in range(2))
    assert_once(recurrence, reference, x, decays, compute=dtype)
    assert (
        next(calls) == 3 + 4
    )  # In its own types, for its outline and its truth, and forwards for two probes of each input
    assert check_once(lambda x, decays: recurrence(x, decays * 1.1), recurrence, x, decays).status == "fail"
    kept = []
    stale = check_once(
        lambda *each: (kept.append(recurrence(*each).detach()), kept[0])[1], recurrence, x.detach(), decays.detach()
    )
    assert failed_checks(stale)[0] in ("after_timing", "stream")


def in_many_steps(step):
    def reference(x):
        for _ in range(110):
            x = x * 1.001
        return step(x)

    return reference


def swaps_its_data(x):
    y = x.clone()
    y.data = x.sin()
    return y * 2


@pytest.mark.parametrize(
    "step",
    [
        lambda x: x * x.max().item(),
        lambda x: x * int(x.sum().abs() > 1e9) + x.flatten()[(x * 1e4).sin().argmax().tolist()] * 0 + x.roll(1),
        lambda x: x + x[x > 0].sum(),
        swaps_its_data,
    ],
    ids=["item", "choice", "mask", "data"],
)
def test_a_long_reference_that_depends_on_its_values_is_run_anew(step):
    calls, reference = counted(in_many_steps(step))
    assert_once(in_many_steps(step), reference, normal(8, 32))
    assert next(calls) > 8


def test_a_recording_holds_for_the_integers_that_it_has_read():
    def ragged(x, ends):
        return torch.cat([in_many_steps(torch.sin)(each).cumsum(0) for each in x.tensor_split(ends.tolist())])

    calls, reference = counted(ragged)
    x, ends = normal(16, 32), torch.tensor([3, 9], device=DEVICE)
    assert_once(ragged, reference, x, ends)
    assert next(calls) == 3 and fails("tolerance", check_once(lambda x, ends: ragged(x, ends + 1), ragged, x, ends))


@pytest.mark.gpu
@pytest.mark.parametrize("can_be_captured", [True, False])
def test_a_long_reference_is_replayed_as_a_graph_unless_that_fails(monkeypatch, can_be_captured):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: (replays.append(1), replay(graph))[1])
    if not can_be_captured:
        rounding = importlib.import_module("assay.reference.rounding").Rounding
        monkeypatch.setattr(rounding, "sum_error", lambda self, terms: 0 * torch.ones(1, device=DEVICE).item())
    reference = in_many_steps(F.logsigmoid)
    assert_once(reference, reference, normal(32, 32, grad=True))
    assert (len(replays) >= 6) == can_be_captured and normal(8).isfinite().all()

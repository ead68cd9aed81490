"""The RNN-T loss beside torchaudio's, and the stand-in for warp-rna."""

import math

import pytest
import torch
import torchaudio.functional
import transducers
from devices import DEVICE
from torch.testing import assert_close

import assay.torch
from assay.compat import warp_rna

gpu = pytest.mark.gpu
LENGTHS = {
    "ragged": ((40, 23, 1, 7), (35, 0, 5, 33)),
    "one_frame": ((1, 1), (4, 1)),
    "empty_transcripts": ((5, 1), (0, 0)),
}


def with_gradient(function, scores, *others, **options):
    loss = function(scores, *others, **options)
    upstream = torch.linspace(-2, 1, loss.numel(), device=loss.device).view_as(loss)
    return loss, *torch.autograd.grad(loss, scores, upstream)


@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_the_references_values_are_torchaudios(project, lengths):
    logits, labels, frames, counts = transducers.batch("cpu", torch.float32, *lengths)
    costs = torchaudio.functional.rnnt_loss(logits, labels, frames, counts, blank=0, reduction="none")
    costs.sum().backward()
    inputs = {"logits": logits.tolist(), "frame_lengths": frames.tolist(), "label_lengths": counts.tolist()}
    project.config(
        {
            "op": "rnnt_loss_logits",
            "inputs": inputs | ({"labels": labels.tolist()} if labels.numel() else {}),
            "expect": {"costs": costs.tolist(), "d_logits": logits.grad.tolist()},
            "tolerance": {"rtol": 1e-5, "atol": 1e-4},  # torchaudio works in f32
        }
    )
    project.assay(0, "run", "config.json")
    for case in project.report()["cases"]:
        assert {each["name"]: each["status"] for each in case["checks"]}["expected"] == "pass"


@gpu
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
@pytest.mark.parametrize(
    "options",
    [{}, {"blank": 0, "reduction": "none"}, {"clamp": 0.05, "reduction": "sum"}, {"fused_log_softmax": False}],
    ids=str,
)
def test_rnnt_loss_agrees_with_torchaudio(lengths, options):
    """On the CPU, since its CUDA kernel is wrong for a single frame or an empty transcript."""
    tensors = transducers.batch("cpu", torch.float32, *lengths)
    if not options.get("fused_log_softmax", True):
        tensors = tensors[0].log_softmax(-1), *tensors[1:]
    ours = with_gradient(assay.torch.rnnt_loss, *(each.cuda() for each in tensors), **options)
    theirs = with_gradient(torchaudio.functional.rnnt_loss, *tensors, **options)
    assert_close(ours, theirs, check_device=False, rtol=1e-5, atol=1e-4)


@gpu
@pytest.mark.parametrize("from_logits", [True, False])
def test_padding_may_hold_anything_and_a_bad_sequence_spoils_only_itself(from_logits):
    scores, labels, frames, counts = transducers.batch("cuda")
    options = {"reduction": "none", "fused_log_softmax": from_logits}
    costs, gradient = with_gradient(assay.torch.rnnt_loss, scores, labels, frames, counts, **options)
    scores.detach()[2, 4:] = scores.detach()[2, :, 2:] = math.nan
    labels[2, 1:], labels[0, 0], frames[3] = -7, 99, 8
    spoiled, spoiled_gradient = with_gradient(assay.torch.rnnt_loss, scores, labels, frames, counts, **options)
    assert spoiled.isnan().tolist() == [True, False, False, True]
    assert not spoiled_gradient[0].any() and not spoiled_gradient[3].any()
    assert_close((spoiled[1:3], spoiled_gradient[1:3]), (costs[1:3], gradient[1:3]), rtol=0, atol=0)


@gpu
def test_nothing_but_the_gradient_is_as_large_as_the_logits():
    tensors = transducers.batch("cuda", torch.bfloat16, (200,) * 4, (60,) * 4, vocab=512)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with torch.autocast("cuda", torch.bfloat16):
        loss = assay.torch.rnnt_loss(*tensors, clamp=1)
    loss.backward()
    assert torch.cuda.max_memory_allocated() - before < 1.2 * tensors[0].nbytes


@pytest.mark.parametrize(
    ("position", "spoil"),
    [
        (0, lambda logits: logits[0]),
        (1, torch.Tensor.long),
        (1, lambda labels: labels[1:]),
        (2, torch.Tensor.long),
        (2, lambda frames: frames[:, None]),
        (3, lambda counts: counts[1:]),
        (4, lambda blank: 9),
        (6, lambda reduction: "most"),
    ],
)
def test_misuse_raises_what_torchaudio_raises(position, spoil):
    arguments = [*transducers.batch("cpu"), -1, -1, "mean"]
    arguments[position] = spoil(arguments[position])
    with pytest.raises((RuntimeError, ValueError)) as theirs:
        torchaudio.functional.rnnt_loss(*arguments)
    with pytest.raises(theirs.type) as ours:
        assay.torch.rnnt_loss(*(each.to("meta") if torch.is_tensor(each) else each for each in arguments))
    assert str(ours.value) in str(theirs.value)


@gpu
def test_warp_rnas_calls():
    logits, *others = transducers.batch("cuda")
    log_probs = logits.log_softmax(-1).detach().requires_grad_()
    costs = transducers.costs(log_probs, *others, 8, 1)
    (gradient,) = torch.autograd.grad(costs.sum(), log_probs, retain_graph=True)
    xs, ys, xn, yn = log_probs, *others
    assert_close(warp_rna._C.rna_loss(xs=xs, ys=ys, xn=xn, yn=yn, blank=8), (costs, gradient))
    assert_close(warp_rna.RNALoss.apply(xs, ys, xn, yn, 8), costs)
    assert_close(
        with_gradient(warp_rna.rna_loss, xs, ys, xn, yn, average_frames=True, reduction="mean", blank=8),
        with_gradient(lambda _: (costs / xn).mean(), xs),
    )
    assert set(
        torch.library.opcheck(torch.ops.assay.rna_costs_and_gradient, (xs.detach(), ys, xn, yn, 8)).values()
    ) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("position", "spoil", "message"),
    [
        (0, lambda xs: xs.transpose(1, 2), "xs must be contiguous"),
        (0, torch.Tensor.half, "xs must be a Float tensor"),
        (3, torch.Tensor.long, "yn must be a Int tensor"),
        (0, torch.Tensor.cpu, "xs must be located in the CUDA"),
        pytest.param(0, lambda xs: xs[0], "xs must have 4 dimensions", marks=gpu),
        pytest.param(2, lambda xn: xn[1:], r"xn shape must be equal \(N,\)", marks=gpu),
        pytest.param(1, lambda ys: ys[:, 1:].contiguous(), "ys shape .* mismatched", marks=gpu),
    ],
)
@pytest.mark.parametrize("loss", [warp_rna.rna_loss, warp_rna._C.rna_loss], ids=["module", "core"])
def test_warp_rnas_errors(loss, position, spoil, message):
    tensors = list(transducers.batch(DEVICE))
    tensors[position] = spoil(tensors[position])
    with pytest.raises(RuntimeError, match=message):
        loss(*tensors)

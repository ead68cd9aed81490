"""The transducer losses with their joint network, beside the same network in PyTorch."""

import inspect
import math
import runpy
import textwrap
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import torchaudio.functional
import transducers
from torch.testing import assert_close

import assay.torch as ops

gpu = pytest.mark.gpu


def logits_of(encoder, predictor, weight, bias, activation="tanh"):
    return F.linear(getattr(torch, activation)(encoder[:, :, None] + predictor[:, None]), weight, bias)


def with_gradients(loss, network, scale=1.0):
    upstream = scale * torch.linspace(-2, 1, loss.numel(), device=loss.device).view_as(loss)
    return loss.detach(), *torch.autograd.grad(loss, [each for each in network if each is not None], upstream)


def assert_near(got, wanted, share):
    for one, other in zip(got, wanted, strict=True):
        assert_close(one, other, check_dtype=False, rtol=0, atol=share * float(other.abs().max()))


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_references_values_are_pytorchs(project, activation):
    *network, labels, frames, counts = transducers.joint_batch("cpu", hidden=5)
    logits = logits_of(*network, activation)
    costs = torchaudio.functional.rnnt_loss(logits, labels, frames, counts, blank=0, reduction="none")
    costs.sum().backward()
    named = dict(zip(("encoder", "predictor", "weight", "bias"), network, strict=True))
    inputs = named | {"labels": labels, "frame_lengths": frames, "label_lengths": counts}
    project.config(
        {
            "op": "rnnt_joint_loss",
            "params": {"activation": activation},
            "inputs": {name: each.tolist() for name, each in inputs.items()},
            "expect": {"costs": costs.tolist()} | {f"d_{name}": each.grad.tolist() for name, each in named.items()},
            "tolerance": {"rtol": 1e-5, "atol": 1e-4},  # torchaudio works in f32
        }
    )
    project.assay(0, "run", "config.json")
    for case in project.report()["cases"]:
        assert {each["name"]: each["status"] for each in case["checks"]}["expected"] == "pass"


IN_F16 = """
    import torch
    import assay

    def rounded(x):
        return x + (x.half().double() - x).detach()

    def declare(name, d_logits_scale):
        @assay.extend("rnnt_joint_loss", name, compute="f16")
        def variant(encoder, predictor, weight, bias, frame_lengths, label_lengths, labels, blank):
            hidden = rounded((encoder.double()[:, :, None] + predictor.double()[:, None]).relu())
            logits = hidden @ weight.double().T + bias.double()
            logits = logits.detach() + (logits - logits.detach()) * d_logits_scale
            return costs(logits.log_softmax(-1), labels, frame_lengths, label_lengths, blank, 0).float()

    declare("right", 1)
    declare("wrong", 1.05)
"""


def test_the_bound_allows_for_rounded_activations_and_for_no_more(project):
    """With these logits, that rounding changes which path is likely."""
    project.write("plugin.py", textwrap.dedent(IN_F16) + inspect.getsource(transducers.costs))
    sizes = {"batch": 31, "max_frames": 8, "max_labels": 5, "hidden": 1, "vocab": 131, "blank": 2, "lengths": "ragged"}
    experiment = {
        "op": "rnnt_joint_loss",
        "dtype": "f16",
        "passes": ["train"],
        "variants": ["right", "wrong"],
        "seed": 6,
    }
    project.config(experiment | {"params": sizes | {"activation": "relu", "data": "wide"}})
    project.assay(1, "run", "config.json", "--plugin", "plugin.py")
    right, wrong = project.report()["cases"]
    assert right["status"] == "pass"
    assert {each["name"]: each["status"] for each in wrong["checks"]}["gradient"] == "fail"


@gpu
@pytest.mark.parametrize(("dtype", "share"), [(torch.float32, 2**-14), (torch.float16, 2**-8), (torch.bfloat16, 2**-5)])
@pytest.mark.parametrize(("name", "activation"), [("rnnt", "tanh"), ("rna", "relu")])
def test_a_batch_of_several_chunks_agrees_with_the_unfused_loss(name, activation, dtype, share):
    frames, labels = range(200, 104, -4), range(90, 18, -3)
    *network, symbols, frames, counts = transducers.joint_batch("cuda", dtype, frames, labels, vocab=1030, hidden=328)
    options = {"blank": 0, "reduction": "none"}
    fused = getattr(ops, f"{name}_joint_loss")(*network, symbols, frames, counts, activation=activation, **options)
    wide = [each.detach().float().requires_grad_() for each in network]
    logits = logits_of(*wide, activation)
    unfused = getattr(ops, f"{name}_loss")(logits, symbols, frames, counts, fused_log_softmax=True, **options)
    assert_near(with_gradients(fused, network), with_gradients(unfused, wide), share)


@gpu
@pytest.mark.parametrize(("scale", "weight_scale"), [(2**-10, 1), (2**10, 1), (2**12, 2**-10)])
def test_float16_keeps_its_accuracy_at_any_scale(scale, weight_scale):
    tensors = transducers.joint_batch("cuda", torch.float16, (60, 50), (20, 9), vocab=500)
    tensors[2].detach().mul_(weight_scale)
    network, wide = tensors[:3], [each.detach().float().requires_grad_() for each in tensors[:3]]
    got, wanted = (
        with_gradients(ops.rnnt_joint_loss(*each, None, *tensors[4:], reduction="none"), each, scale / 16)
        for each in (network, wide)
    )
    assert_near(got[:2], wanted[:2], 2**-8)
    assert_near(got[3:], wanted[3:], 2**-8)


@gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_padding_may_hold_anything_and_a_bad_sequence_adds_nothing(dtype):
    *network, labels, frames, counts = transducers.joint_batch("cuda", dtype, (7, 5, 4, 6, 7), (3, 2, 1, 3, 1))
    kept = torch.tensor([0, 1, 1, 0, 0], device="cuda")
    costs = ops.rnnt_joint_loss(*network, labels, frames, counts, reduction="none")
    wanted = torch.autograd.grad(costs, network, kept.float())
    encoder, predictor = (each.detach() for each in network[:2])
    encoder[2, 4:] = predictor[2, 2:] = encoder[4, 3, 0] = math.nan
    labels[2, 1:], labels[0, 0], frames[3] = -7, 99, 8
    spoiled = ops.rnnt_joint_loss(*network, labels, frames, counts, reduction="none")
    assert spoiled.isnan().tolist() == [True, False, False, True, True]
    assert_close((spoiled[1:3], *torch.autograd.grad(spoiled.sum(), network)), (costs[1:3], *wanted), rtol=0, atol=0)


@gpu
@pytest.mark.parametrize("learnt", range(4))
def test_one_gradient_alone_is_the_same(learnt):
    tensors = transducers.joint_batch("cuda", torch.float16)
    wanted = torch.autograd.grad(ops.rnnt_joint_loss(*tensors), tensors[learnt])
    others_frozen = [each if i == learnt else each.detach() for i, each in enumerate(tensors)]
    assert_close(torch.autograd.grad(ops.rnnt_joint_loss(*others_frozen), tensors[learnt]), wanted, rtol=0, atol=0)


@gpu
def test_autocast_multiplies_in_its_type_and_gives_float32():
    *network, labels, frames, counts = transducers.joint_batch("cuda")
    with torch.autocast("cuda", torch.bfloat16):
        loss = ops.rnnt_joint_loss(*network, labels, frames, counts)
    wanted = ops.rnnt_joint_loss(*(each.bfloat16() for each in network), labels, frames, counts)
    assert loss.dtype == torch.float32
    assert_close(with_gradients(loss, network), with_gradients(wanted, network), rtol=0, atol=0)


@gpu
def test_no_sequences_give_a_weight_gradient_of_zero():
    tensors = transducers.joint_batch("cuda")
    nothing = [each if i in (2, 3) else each[:0] for i, each in enumerate(tensors)]
    loss, d_weight, d_bias = with_gradients(ops.rnnt_joint_loss(*nothing, reduction="sum"), tensors[2:4])
    assert loss == 0 and not d_weight.any() and not d_bias.any()


@gpu
def test_a_batch_whose_logits_would_take_84_gb_needs_little_memory():
    tensors = transducers.joint_batch("cuda", torch.bfloat16, (800,) * 32, (200,) * 32, vocab=8192, hidden=64)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    ops.rnnt_joint_loss(*tensors).backward()
    assert torch.cuda.max_memory_allocated() - before < 2**30
    # The bias's gradient is the expected count of each symbol less its true count, and the totals are the same.
    assert abs(tensors[3].grad.float().sum()) < 0.01 * tensors[3].grad.float().abs().sum()


@gpu
def test_the_speech_example_learns_as_it_does_with_torchaudio():
    example = runpy.run_path(Path(__file__).parents[2] / "examples/speech/train.py")
    ours, theirs = (example["train"](example[name], steps=60) for name in ("fused_loss", "torchaudios_loss"))
    assert ours == pytest.approx(theirs, rel=0.02)
    assert ours[-1] < ours[0] / 3


@pytest.mark.parametrize(
    ("position", "spoil", "message"),
    [
        (0, lambda encoder: encoder[0], r"encoder must be \[batch, frames, hidden\]"),
        (1, lambda predictor: predictor[..., 1:], r"predictor must be \[4, labels \+ 1, 12\]"),
        (1, lambda predictor: predictor[:, 1:], r"predictor.shape\[1\] must be targets.shape\[1\] \+ 1"),
        (2, lambda weight: weight.T, r"weight must be \[vocab, 12\]"),
        (2, torch.Tensor.half, "encoder and weight must have one type"),
        (3, lambda bias: bias[1:], r"bias must be \[9\]"),
        (4, torch.Tensor.long, "targets must be int32"),
        (7, lambda blank: 9, "blank must be within"),
        (9, lambda activation: "gelu", "gelu"),
    ],
)
def test_misuse_is_named(position, spoil, message):
    arguments = [*transducers.joint_batch("meta"), -1, "mean", "tanh"]
    arguments[position] = spoil(arguments[position])
    with pytest.raises((RuntimeError, ValueError), match=message):
        ops.rnnt_joint_loss(*arguments)

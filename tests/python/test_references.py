"""Ordinary references run as they are written, and a check leaves everything as it was."""

import copy
import functools
import os
import pty
import signal
import subprocess
import sys
import threading
import time

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, assert_once, check_once, fails, normal
from torch import nn

import assay

f32, f16, bf16 = torch.float32, torch.float16, torch.bfloat16


def adamw(p, g, m, v, decay=0.1):
    p.mul_(1 - 0.01 * decay)
    m.lerp_(g, 0.1)
    v.mul_(0.999).addcmul_(g, g, value=0.001)
    p.addcdiv_(m / (1 - 0.9**10), (v / (1 - 0.999**10)).sqrt() + 1e-8, value=-0.01)


@pytest.mark.parametrize("options", [{"foreach": False}, {"foreach": True}, {"fused": True}], ids=str)
def test_torch_optim_is_a_reference(options):
    def reference(p, g, m, v):
        p.grad = g
        optimiser = torch.optim.AdamW([p], lr=0.01, weight_decay=0.1, **options)
        step = torch.tensor(9.0, device=p.device if "fused" in options else "cpu")
        optimiser.state[p] = {"step": step, "exp_avg": m, "exp_avg_sq": v}
        optimiser.step()

    arguments = [normal(4096), normal(4096), normal(4096), normal(4096).square()]
    assert_once(adamw, reference, *arguments)
    assert fails("tolerance", check_once(lambda *each: adamw(*each, 0), reference, *arguments))


def test_an_optimiser_may_be_an_argument():
    def step_at(rate):
        def step(optimiser):
            optimiser.param_groups[0]["lr"], kept = rate, optimiser.param_groups[0]["lr"]
            optimiser.step()
            optimiser.param_groups[0]["lr"] = kept

        return step

    parameter = nn.Parameter(normal(256))
    parameter.grad = normal(256)
    optimiser = torch.optim.Adam([parameter])
    optimiser.step()
    parameter.grad, before = normal(256), parameter.detach().clone()
    assert_once(step_at(0.1), step_at(0.1), optimiser)
    assert fails("tolerance", check_once(step_at(0.11), step_at(0.1), optimiser))
    assert torch.equal(parameter, before) and optimiser.state[parameter]["step"] == 1


def test_a_step_of_training_has_the_parameters_for_outputs():
    def trainer(model, rate):
        optimiser = torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9)

        def step(x):
            loss = model(x).square().mean()
            loss.backward()
            optimiser.step()
            return loss

        return step

    model, x = nn.Linear(16, 8, device=DEVICE), normal(32, 16)
    twin = copy.deepcopy(model)
    assert_once(trainer(twin, 0.1), trainer(model, 0.1), x)
    assert "updated_weight" in check_once(trainer(twin, 0.11), trainer(model, 0.1), x).reason
    assert torch.equal(twin.weight, model.weight) and twin.weight.grad is None and model.weight.grad is None


def test_a_reference_may_count_on_the_host():
    def decay(x):
        step = torch.tensor(9.0)
        step += 1
        return x * (1 - 0.9 ** int(step)) * torch.tensor(0.3).sqrt()

    assert assert_once(decay, decay, normal(4096)).resolutions["out"] < 1e-4


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(16, 32),
        lambda: nn.GRU(16, 32, 2, bidirectional=True, batch_first=True),
        lambda: nn.RNN(16, 32).eval(),
        lambda: nn.TransformerEncoderLayer(16, 2, 32, dropout=0),
        lambda: nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(16, 16)), nn.RMSNorm(16)),
    ],
    ids=["lstm", "gru", "rnn", "encoder", "weight_norm"],
)
def test_pytorchs_layers_pass_against_their_copies(make):
    dtype = f16 if DEVICE == "cuda" else f32
    layer, x = make().to(DEVICE, dtype), normal(5, 6, 16, dtype=dtype)
    twin = copy.deepcopy(layer)
    assert_once(twin, layer, x)
    next(twin.parameters()).data.add_(0.05)
    assert fails("tolerance", check_once(twin, layer, x))


def test_autocast():
    def under_autocast(a, b):
        with torch.autocast(DEVICE, bf16):
            return a @ b

    a, b, layer = normal(32, 64, grad=True), normal(64, 16), nn.Linear(64, 16, device=DEVICE)
    assert 'compute="bf16"' in check_once(under_autocast, torch.matmul, a, b).reason
    assert_once(under_autocast, torch.matmul, a, b, compute="bf16")
    assert_once(under_autocast, under_autocast, a, b)
    with torch.autocast(DEVICE, bf16):
        assert_once(layer, layer, a)


@torch.library.custom_op("assay_tests::only_f32", mutates_args=())
def only_f32(x: torch.Tensor) -> torch.Tensor:
    assert x.dtype == f32
    return x.sin()


def test_an_operator_without_float64_runs_in_f32():
    assert_once(torch.sin, only_f32, normal(8, 32))
    assert fails("tolerance", check_once(lambda x: x.sin() * 1.001, only_f32, normal(8, 32)))


def test_targets_of_one_stay_probabilities():
    def kernel(p, targets):
        return -(targets * p.log() + (1 - targets) * (-p).log1p()).mean()

    assert_once(kernel, F.binary_cross_entropy, normal(8, 30).sigmoid().requires_grad_(), (normal(8, 30) > 0).float())


@pytest.mark.skipif(not hasattr(F, "grouped_mm"), reason="PyTorch 2.9 lacks it")
def test_grouped_products_run_in_float64():
    def grouped(x, weights, ends):
        return F.grouped_mm(x, weights.mT, offs=ends)

    def in_a_loop(x, weights, ends, split=16):
        return torch.cat([x[:split] @ weights[0].T, x[split:] @ weights[1].T])

    ends = torch.tensor([16, 48], dtype=torch.int32, device=DEVICE)
    arguments = normal(48, 32, dtype=bf16, grad=True), normal(2, 16, 32, dtype=bf16, grad=True), ends
    assert_once(in_a_loop, grouped, *arguments)
    assert fails("tolerance", check_once(lambda *each: in_a_loop(*each, 17), grouped, *arguments))


def test_scaled_products_run_in_float64():
    def scaled(a, b, scale):
        return torch._scaled_mm(a, b, scale, scale, out_dtype=f32)

    a, b = (normal(32, 64).to(torch.float8_e4m3fn) for _ in range(2))
    assert_once(lambda a, b, scale: a.float() @ b.float() * scale**2, scaled, a, b.T, normal(1)[0])


def test_integers_and_new_tensors_become_float64():
    def lost_in_f32(x):
        steps = torch.arange(len(x), device=x.device)
        return x + ((steps + 10**9) / 3 - steps * (1 / 3) - torch.full((), 1e9, device=x.device) / 3)

    assert_once(torch.clone, lost_in_f32, normal(300), tolerance={"atol": 1e-6})


@pytest.mark.parametrize("edges", [False, 2])
def test_a_table_that_is_cached_on_first_use_stays_the_users(edges):
    @functools.cache
    def angles(count):
        return torch.linspace(0, 3, count, device=DEVICE).cos()

    tables = {}

    def reference(x):
        if x.shape[1] not in tables:
            tables[x.shape[1]] = torch.arange(x.shape[1], device=x.device) * 0.5
        return x * angles(x.shape[1]) + tables[x.shape[1]]

    def kernel(x):
        return x * angles(x.shape[1]) + torch.arange(x.shape[1], device=x.device) * 0.5

    assay.assert_correct(kernel, reference, normal(8, 64), edges=edges and "x_1=1:")
    for x in (normal(8, 64), normal(8, 1)):
        torch.testing.assert_close(reference(x), kernel(x))
        assert reference(x).dtype == f32


# What a check leaves behind


def settings():
    backends = torch.backends
    return (
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        backends.cuda.matmul.allow_tf32,
        backends.cuda.flash_sdp_enabled(),
        backends.cudnn.benchmark,
        torch.finfo(torch.float64).eps,
        torch._C._len_torch_dispatch_stack(),
        torch._C._len_torch_function_stack(),
    )


def test_other_threads_notice_nothing():
    seen = set()

    def reference(x):
        thread = threading.Thread(target=lambda: seen.add(settings()))
        thread.start()
        thread.join()
        return F.scaled_dot_product_attention(x, x, x) + torch.finfo(x.dtype).eps

    assert_once(lambda x: F.scaled_dot_product_attention(x, x, x), reference, normal(1, 2, 8, 16))
    assert seen == {settings()}


def test_settings_and_random_numbers_are_put_back():
    def kernel(x):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
        return x.sin() + 0 * torch.rand_like(x)

    x, before = normal(64), (settings(), torch.get_rng_state().tolist())
    assert_once(kernel, torch.sin, x)
    assert (settings(), torch.get_rng_state().tolist()) == before


def test_ctrl_c_at_any_moment_leaves_everything_as_it_was():
    model = nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.RMSNorm(16)).to(DEVICE)
    x, before, tensors = normal(8, 16), settings(), model.state_dict(keep_vars=True)
    values = copy.deepcopy(tensors)
    assert_once(model, model, x)
    for call in range(1, 40000, 1999):
        calls = iter(range(call))

        def interrupt_once(frame, event, argument, calls=calls):
            if next(calls, None) is None:
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)

        with pytest.raises(KeyboardInterrupt):
            sys.setprofile(interrupt_once)
            while True:
                check_once(model, model, x)
        assert settings() == before and isinstance(torch.finfo, type)
        for name, each in model.state_dict(keep_vars=True).items():
            assert each is tensors[name] and torch.equal(each, values[name])


# Whose error it is, and what it waits for


def test_an_error_says_whose_it_is(monkeypatch):
    def broken(x):
        raise KeyError("missing")

    def refuses_float64(x):
        assert x.dtype == f32
        return x.sin()

    x = normal(8)
    assert check_once(broken, torch.sin, x).reason.startswith("the kernel failed")
    assert check_once(torch.sin, broken, x).reason.startswith("the reference failed")
    assert "Assay's run of it in float64 failed" in check_once(torch.sin, refuses_float64, x).reason
    monkeypatch.setattr("assay.reference.survey.Survey.steps", broken)
    assert check_once(torch.sin, torch.sin, x).reason.startswith("Assay failed")


def test_a_kernel_that_hangs_is_named(capfd, monkeypatch):
    monkeypatch.setattr(sys.modules[assay.check.__module__], "STALL_SECONDS", 0.2)
    printed, deadline = [], time.monotonic() + 60

    def hangs_until_named(x):
        while "one call of the kernel" not in "".join(printed) and time.monotonic() < deadline:
            time.sleep(0.05)
            printed.append(capfd.readouterr().err)
        return x.sin()

    assert_once(hangs_until_named, torch.sin, normal(8))
    assert "sin has waited" in "".join(printed)


def test_long_work_shows_progress_on_a_terminal():
    code = "import assay, numpy, time; assay.check(lambda x: time.sleep(0.3) or x + 1, lambda x: x + 1, numpy.ones(8))"
    terminal, its_end = pty.openpty()
    subprocess.run([sys.executable, "-c", code], stderr=its_end, check=True)
    os.close(its_end)
    shown = os.read(terminal, 1 << 16).decode()
    os.close(terminal)
    assert "1 s  lambda: the kernel" in shown
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""


@pytest.mark.gpu
def test_another_allocator_gets_a_verdict():
    code = "import assay, torch; print(assay.assert_correct(torch.sin, torch.sin, torch.randn(64, device='cuda')))"
    environment = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "not checked: poison in free blocks" in done.stdout, done.stderr

"""A kernel that declares nothing is judged as eager PyTorch computes, so no eager program may fail against itself."""

import os
import random

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, check_once

PROGRAMS = int(os.environ.get("ASSAY_TEST_PROGRAMS", 40))

UNARY = [
    "x.tanh()",
    "x.sigmoid()",
    "x.relu()",
    "x.abs()",
    "x.sin()",
    "x.erf()",
    "x * x",
    "x * 0.7",
    "x + 0.3",
    "1 - x",
    "x / 3",
    "x.clamp(-1, 1.5)",
    "x.clamp(max=3).exp()",
    "(x * 0.01).exp() - 1",
    "(x.abs() + 0.1).log()",
    "(x * x + 1).rsqrt()",
    "F.gelu(x)",
    "F.silu(x)",
    "F.softplus(x)",
    "F.leaky_relu(x, 0.1)",
    "x.softmax(-1)",
    "x.log_softmax(0)",
    "(x - x.logsumexp(-1, True)).exp()",
    "x - x.mean(-1, True)",
    "x / (x.norm(dim=-1, keepdim=True) + 0.01)",
    "x.sum(0, True) * x",
    "x.var(-1, keepdim=True) + x",
    "x - x.amax(-1, True)",
    "x.cumsum(-1)",
    "x.roll(1, 0)",
    "x.tril()",
    "x.sort(-1).values",
    "x[torch.arange(len(x), device=x.device) // 2]",
    "F.layer_norm(x, x.shape[-1:])",
    "F.rms_norm(x, x.shape[-1:])",
    "F.batch_norm(x, None, None, training=True)",
    "F.avg_pool1d(x, 3, 1, 1)",
    "x.float().square().to(x.dtype)",
    "x @ w",
    "F.linear(x, w, v)",
    "x * v",
    "x + v",
]
BINARY = [
    "x + y",
    "x - y",
    "x * y",
    "x / (y * y + 1)",
    "torch.maximum(x, y)",
    "torch.where(x > y, x, y * 0.5)",
    "torch.lerp(x, y, 0.25)",
    "torch.addcmul(x, x, y, value=0.5)",
    "(x @ y.T / 8).softmax(-1) @ y",
    "(x * y).sum(-1, True) + x",
]
ENDINGS = ["x", "x", "x", "x.float()", "x.sum(-1)", "x.mean()", "x.sum(0)"]


def program(chance):
    names, lines = ["a", "b"], []
    for step in range(chance.randint(1, 7)):
        formula = chance.choice(BINARY if chance.random() < 0.3 else UNARY)
        lines += [f"x, y = {names[-1]}, {chance.choice(names[:-1])}", f"t{step} = {formula}"]
        names.append(f"t{step}")
    source = "\n    ".join(["def f(a, b, w, v):", *lines, f"x = {names[-1]}", f"return {chance.choice(ENDINGS)}"])
    space = {"torch": torch, "F": F}
    exec(source, space)
    return space["f"], source


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_no_random_program_fails_against_itself(dtype):
    failures, passed = [], 0
    for seed in range(PROGRAMS):
        chance = random.Random(f"{dtype} {seed}")
        torch.manual_seed(seed)
        function, source = program(chance)
        rows, columns = chance.choice([5, 33, 64]), chance.choice([3, 48, 200])
        draw = chance.choice([torch.randn, torch.randn, torch.rand, lambda *shape: torch.randn(*shape) + 2])
        values = [draw(rows, columns), draw(rows, columns), torch.randn(columns, columns) / columns**0.5, draw(columns)]
        trains = chance.random() < 0.5
        result = check_once(function, function, *(each.to(DEVICE, dtype).requires_grad_(trains) for each in values))
        passed += result.passed
        if result.status not in ("pass", "cant_judge"):
            failures.append(f"seed {seed}, {rows} by {columns}: {result.reason}\n{source}")
    assert not failures, "\n\n".join(failures)
    assert passed > 0.8 * PROGRAMS

"""Kernels of PyTorch, Liger and flash-linear-attention, each with a plain reference and a way to make its arguments."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from devices import DEVICE
from torch.nn.attention import SDPBackend, sdpa_kernel

import assay

f32, f16, bf16 = torch.float32, torch.float16, torch.bfloat16


@dataclass
class Real:
    kernel: Callable
    reference: Callable
    arguments: Callable


def imported(path):
    module, name = path.rsplit(".", 1)
    return getattr(importlib.import_module(module), name)


def liger(name):
    return imported(f"liger_kernel.transformers.functional.liger_{name}")


def randn(*shape, dtype=bf16, scale=1.0, mean=0.0):
    return (torch.randn(*shape, device=DEVICE) * scale + mean).to(dtype).requires_grad_()


def leaf(values, dtype):
    return values.detach().to(dtype).requires_grad_()


def labels(count, classes):
    return torch.randint(classes, (count,), device=DEVICE)


# References


def rms_norm(x, w):
    return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w


def layer_norm(x, w, b):
    centred = x - x.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * w + b


def cross_entropy(logits, targets):
    return (logits.logsumexp(-1) - logits.gather(1, targets[:, None])[:, 0]).mean()


def past(length, like):
    return torch.ones(length, length, dtype=torch.bool, device=like.device).tril()


def attention(q, k, v):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    return scores.masked_fill(~past(q.shape[-2], q), -torch.inf).softmax(-1) @ v


def rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def by_heads(function):
    """flash-linear-attention has time before the heads."""
    return lambda *tensors: function(*(each.transpose(1, 2) for each in tensors)).transpose(1, 2)


def decayed_attention(q, k, v, decays):
    total = decays.cumsum(-1)
    weights = (total[..., :, None] - total[..., None, :]).masked_fill(~past(q.shape[-2], q), -torch.inf).exp()
    return (q @ k.mT * weights / q.shape[-1] ** 0.5) @ v


def linear_attention(q, k, v):
    return (q @ k.mT / q.shape[-1] ** 0.5).tril() @ v


def retention(q, k, v):
    rates = (1 - 2 ** (-5.0 - torch.arange(q.shape[1], device=q.device))).log()
    return decayed_attention(q, k, v, rates[:, None].expand(q.shape[:3])).to(v.dtype)


def gated_linear_attention(q, k, v, decays):
    state, outputs = 0, []
    for query, key, value, decay in zip(*(each.unbind(1) for each in (q, k, v, decays.exp())), strict=True):
        state = state * decay[..., None] + key[..., None] * value[..., None, :]
        outputs.append((query[..., None, :] @ state)[..., 0, :])
    return torch.stack(outputs, 1) / q.shape[-1] ** 0.5


def hgrn(x, decays):
    state, outputs = 0, []
    for value, decay in zip(x.unbind(1), decays.exp().unbind(1), strict=True):
        outputs.append(state := state * decay + value)
    return torch.stack(outputs, 1)


def delta_rule(q, k, v, beta):
    """The recurrence in closed form: what each step writes solves a triangular system."""
    system = (beta[..., None] * k @ k.mT).tril(-1).float()
    written = torch.linalg.solve_triangular(system, (beta[..., None] * v).float(), upper=False, unitriangular=True)
    return linear_attention(q, k, written.to(v.dtype))


def experts(x, gate_up, down, chosen, weights):
    gate, up = torch.einsum("th,eih->eti", x, gate_up).chunk(2, -1)
    outputs = (F.silu(gate) * up) @ down.mT
    return (outputs[chosen.long(), torch.arange(len(x), device=x.device)[:, None]] * weights[..., None]).sum(1)


def llama_layer(x, norm, qkv, out, gate_up, down):
    q, k, v = (rms_norm(x, norm) @ qkv).unflatten(-1, (3, 4, 64)).permute(2, 0, 3, 1, 4)
    x = x + attention(q, k, v).transpose(1, 2).flatten(2) @ out
    gate, up = (rms_norm(x, norm) @ gate_up).chunk(2, -1)
    return x + (F.silu(gate) * up) @ down


def lstm(x, w_input, w_hidden):
    hidden = cell = torch.zeros_like(x[0])
    outputs = []
    for step in (x @ w_input.T).unbind():
        admit, forget, new, show = (step + hidden @ w_hidden.T).chunk(4, -1)
        cell = forget.sigmoid() * cell + admit.sigmoid() * new.tanh()
        outputs.append(hidden := show.sigmoid() * cell.tanh())
    return torch.stack(outputs)


def convolution_block(x, w, gain, bias):
    return F.batch_norm(F.conv2d(x, w, padding=1), None, None, gain, bias, training=True).relu()


def short_convolution(x, w):
    return F.silu((F.pad(x, (0, 0, 3, 0)).unfold(1, 4, 1) * w).sum(-1))


# Kernels that need more than a call


def fused_attention(backend):
    def kernel(q, k, v):
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    return kernel


def cudnn_lstm(x, w_input, w_hidden):
    zeros = torch.zeros_like(x[:1])
    return torch.lstm(x, (zeros, zeros), [w_input, w_hidden], False, 1, 0.0, True, False, False)[0]


def fla(name, **options):
    family = name.removeprefix("chunk_").removeprefix("fused_recurrent_")
    return lambda *tensors: imported(f"fla.ops.{family}.{name}")(*tensors, **options)[0]


# Arguments


def rows(count=1, dtype=bf16, vectors=0):
    return lambda: (
        [randn(256, 1024, dtype=dtype) for _ in range(count)]
        + [randn(1024, dtype=dtype, scale=0.3, mean=1) for _ in range(vectors)]
    )


def heads(dtype=bf16, shape=(2, 4, 256, 64)):
    return lambda: [randn(*shape, dtype=dtype) for _ in range(3)]


def decays(*shape, dtype):
    return leaf(F.logsigmoid(torch.randn(*shape, device=DEVICE)) / 16, dtype)


def gated(dtype, length, by_key):
    shape = (2, length, 4, 64)
    return lambda: [*heads(dtype, shape)(), decays(*shape[: 3 + by_key], dtype=dtype if by_key else f32)]


def delta_arguments():
    q, k, v = heads(bf16, (2, 128, 4, 64))()
    return [q, leaf(F.normalize(k.float(), dim=-1), bf16), v, leaf(torch.rand(2, 128, 4, device=DEVICE), bf16)]


def logits(dtype):
    return lambda: [randn(128, 4096, dtype=dtype, scale=2), labels(128, 4096)]


def rope_arguments():
    angles = torch.arange(256, device=DEVICE)[:, None] * 10000 ** -torch.linspace(0, 1, 32, device=DEVICE).repeat(2)
    return [*heads()()[:2], *(assay.fixed(table[None].to(bf16)) for table in (angles.cos(), angles.sin()))]


def expert_arguments():
    weights, chosen = torch.randn(256, 4, device=DEVICE).softmax(-1).topk(2)
    matrices = [randn(4, 256, 128, scale=128**-0.5), randn(4, 128, 128, scale=128**-0.5)]
    return [randn(256, 128), *matrices, chosen.int(), leaf(weights, bf16)]


def layer_arguments():
    shapes = [(256, 768), (256, 256), (256, 1024), (512, 256)]
    return [
        randn(2, 128, 256),
        randn(256, scale=0.1, mean=1),
        *(randn(*each, scale=each[0] ** -0.5) for each in shapes),
    ]


def block_arguments(dtype):
    vectors = ({"mean": 1.0}, {})
    return lambda: [
        randn(8, 32, 16, 16, dtype=dtype),
        randn(32, 32, 3, 3, dtype=dtype, scale=1 / 17),
        *(randn(32, dtype=dtype, scale=0.2, **each) for each in vectors),
    ]


def matrices(dtype):
    return lambda: [randn(256, 4096, dtype=dtype), randn(4096, 256, dtype=dtype)]


def softmax(x):
    return x.softmax(-1)


def swiglu(a, b):
    return F.silu(a) * b


def tanh_gelu(x):
    return F.gelu(x, approximate="tanh")


SEQUENCES = (2, 256, 4, 64)

PYTORCH = {
    "flash attention": (fused_attention(SDPBackend.FLASH_ATTENTION), attention, heads()),
    "flash attention in f16": (fused_attention(SDPBackend.FLASH_ATTENTION), attention, heads(f16)),
    "cuDNN attention": (fused_attention(SDPBackend.CUDNN_ATTENTION), attention, heads()),
    "efficient attention": (fused_attention(SDPBackend.EFFICIENT_ATTENTION), attention, heads()),
    "rms_norm": (lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), rms_norm, rows(vectors=1)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, w.shape, w, b), layer_norm, rows(dtype=f16, vectors=2)),
    "cross_entropy": (F.cross_entropy, cross_entropy, logits(f32)),
    "softmax": (softmax, softmax, rows()),
    "product": (torch.mm, torch.mm, matrices(bf16)),
    "product in f32": (torch.mm, torch.mm, matrices(f32)),
    "convolution block": (convolution_block, convolution_block, block_arguments(f32)),
    "convolution block in bf16": (convolution_block, convolution_block, block_arguments(bf16)),
    "cuDNN LSTM": (
        cudnn_lstm,
        lstm,
        lambda: [randn(12, 16, 64, dtype=f32), *(randn(256, 64, dtype=f32, scale=1 / 8) for _ in range(2))],
    ),
    "embedding": (lambda w, ids: F.embedding(ids, w), lambda w, ids: w[ids], lambda: [randn(64, 256), labels(512, 64)]),
    "compiled layer": (torch.compile(llama_layer), llama_layer, layer_arguments),
}
LIGER = {
    "rms_norm": (lambda x, w: liger("rms_norm")(x, w, 1e-6), rms_norm, rows(vectors=1)),
    "rms_norm in f32": (lambda x, w: liger("rms_norm")(x, w, 1e-6), rms_norm, rows(dtype=f32, vectors=1)),
    "add and rms_norm": (
        lambda x, r, w: liger("fused_add_rms_norm")(x, r, w, 1e-6),
        lambda x, r, w: (rms_norm(x + r, w), x + r),
        rows(2, vectors=1),
    ),
    "layer_norm": (lambda x, w, b: liger("layer_norm")(x, w, b, 1e-5), layer_norm, rows(vectors=2)),
    "group_norm": (
        lambda x, w, b: liger("group_norm")(x, w, b, len(w), 4, 1e-5),
        lambda x, w, b: F.group_norm(x, 4, w, b),
        lambda: [randn(8, 32, 256, dtype=f32), randn(32, dtype=f32), randn(32, dtype=f32)],
    ),
    "swiglu": (lambda a, b: liger("swiglu")(a, b), swiglu, rows(2)),
    "geglu": (lambda a, b: liger("geglu")(a, b), lambda a, b: tanh_gelu(a) * b, rows(2)),
    "relu_squared": (lambda x: liger("relu_squared")(x), lambda x: x.relu().square(), rows()),
    "softmax": (lambda x: liger("softmax")(x), softmax, rows(dtype=f32)),
    "dyt": (
        lambda *tensors: liger("dyt")(*tensors),
        lambda x, alpha, gain, bias: gain * (alpha * x).tanh() + bias,
        lambda: [randn(256, 1024), randn(1, scale=0.1, mean=0.5), randn(1024), randn(1024)],
    ),
    "rope": (
        lambda *tensors: liger("rope")(*tensors),
        lambda q, k, cos, sin: (rope(q, cos, sin), rope(k, cos, sin)),
        rope_arguments,
    ),
    "cross_entropy": (lambda x, y: liger("cross_entropy")(x, y), cross_entropy, logits(bf16)),
    "linear cross_entropy": (
        lambda x, w, y: liger("fused_linear_cross_entropy")(x, w, y),
        lambda x, w, y: cross_entropy(x @ w.T, y),
        lambda: [randn(128, 256), randn(2048, 256, scale=1 / 16), labels(128, 2048)],
    ),
    "MoE": (
        lambda *tensors: imported("liger_kernel.ops.fused_moe.LigerFusedMoEFunction").apply(*tensors),
        experts,
        expert_arguments,
    ),
}
FLA = {
    "chunked GLA": (fla("chunk_gla"), gated_linear_attention, gated(bf16, 64, True)),
    "recurrent GLA": (fla("fused_recurrent_gla"), gated_linear_attention, gated(f32, 64, True)),
    "recurrent linear attention": (
        fla("fused_recurrent_linear_attn", normalize=False),
        by_heads(linear_attention),
        heads(f16, SEQUENCES),
    ),
    "recurrent simple GLA": (fla("fused_recurrent_simple_gla"), by_heads(decayed_attention), gated(f32, 512, False)),
    "chunked retention": (fla("chunk_retention"), by_heads(retention), heads(bf16, SEQUENCES)),
    "recurrent retention": (fla("fused_recurrent_retention"), by_heads(retention), heads(f32, SEQUENCES)),
    "chunked linear attention": (
        fla("chunk_linear_attn", normalize=False),
        by_heads(linear_attention),
        heads(bf16, SEQUENCES),
    ),
    "recurrent HGRN": (fla("fused_recurrent_hgrn"), hgrn, lambda: [randn(2, 64, 256), decays(2, 64, 256, dtype=bf16)]),
    "chunked delta rule": (fla("chunk_delta_rule"), by_heads(delta_rule), delta_arguments),
    "recurrent delta rule": (fla("fused_recurrent_delta_rule"), by_heads(delta_rule), delta_arguments),
    "attention": (
        lambda *tensors: imported("fla.ops.attn.parallel_attn")(*tensors),
        by_heads(attention),
        heads(bf16, SEQUENCES),
    ),
    "short convolution": (
        lambda x, w: imported("fla.modules.causal_conv1d.ops.causal_conv1d")(x, w, activation="silu")[0],
        short_convolution,
        lambda: [randn(2, 256, 256), randn(256, 4, scale=0.5)],
    ),
    "l2norm": (
        lambda x: imported("fla.modules.norm.l2norm.l2norm")(x),
        lambda x: x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt(),
        rows(),
    ),
    "gated rms_norm": (
        lambda x, g, w: imported("fla.modules.norm.fused_norm_gate.rms_norm_gated")(x, g, w, None, eps=1e-6),
        lambda x, g, w: rms_norm(x, w) * F.silu(g),
        rows(2, vectors=1),
    ),
    "swiglu": (lambda a, b: imported("fla.modules.activations.swiglu")(a, b), swiglu, rows(2, f16)),
    "logsigmoid": (lambda x: imported("fla.modules.activations.logsigmoid")(x), F.logsigmoid, rows(dtype=f32)),
}
KERNELS = {
    f"{package}: {name}": Real(*parts)
    for package, kernels in {"torch": PYTORCH, "liger_kernel": LIGER, "fla": FLA}.items()
    for name, parts in kernels.items()
}

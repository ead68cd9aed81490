"""More of other projects' kernels, as their users call them: with caches, optimisers, modules and whole models.

Each function makes a kernel, a reference and their arguments.
"""

import copy
import itertools

import torch
import torch.nn.functional as F
from devices import DEVICE
from real_kernels import (
    attention,
    bf16,
    f16,
    f32,
    imported,
    labels,
    randn,
)
from torch import nn

CALLS = {}


def call_of(package):
    def add(function):
        CALLS[f"{package}: {function.__name__.replace('_', ' ')}"] = function
        return function

    return add


of_liger, of_torch, of_fla, of_transformers = map(call_of, ("liger_kernel", "torch", "fla", "transformers"))


def constant(*shape, **options):
    return randn(*shape, **options).detach()


# Ragged and paged attention

ENDS = [0, 70, 71, 256]


def each_sequence(q, k, v, ends):
    parts = (slice(*pair) for pair in itertools.pairwise(ends.tolist()))
    return torch.cat([attention(*(each[part].transpose(0, 1) for each in (q, k, v))).transpose(0, 1) for part in parts])


@of_torch
def ragged_attention():
    def kernel(q, k, v, ends):
        return imported("torch.nn.attention.varlen.varlen_attn")(q, k, v, ends, ends, 185, 185, window_size=(-1, 0))

    return kernel, each_sequence, [*(randn(256, 4, 64) for _ in range(3)), torch.tensor(ENDS, device=DEVICE).int()]


@of_fla
def ragged_parallel_attention():
    def kernel(q, k, v, cu_seqlens):
        return imported("fla.ops.attn.parallel_attn")(q, k, v, cu_seqlens=cu_seqlens)

    arguments = [*(randn(1, 256, 4, 64) for _ in range(3)), torch.tensor(ENDS, device=DEVICE)]
    return kernel, lambda q, k, v, ends: each_sequence(q[0], k[0], v[0], ends)[None], arguments


@of_torch
def paged_attention():
    flex = "torch.nn.attention.flex_attention"
    pages = imported("torch.nn.attention.experimental._paged_attention.PagedAttention")(8, 128, 2, DEVICE)
    for sequence, length in [(0, 128), (1, 256), (0, 256)]:
        pages.reserve(*torch.tensor([[sequence], [length]], device=DEVICE))
    causal = imported(f"{flex}.create_block_mask")(lambda b, h, q, k: q >= k, 2, 1, 256, 256, DEVICE, BLOCK_SIZE=128)
    mask, fused = pages.convert_logical_block_mask(causal), torch.compile(imported(f"{flex}.flex_attention"))
    table = pages.page_table[:, :2].clone()

    def reference(q, keys, values):
        k, v = (each[0].unflatten(1, (8, 128))[:, table].transpose(0, 1).flatten(2, 3) for each in (keys, values))
        return attention(q, k, v)

    arguments = [constant(2, 4, 256, 64), constant(1, 4, 1024, 64), constant(1, 4, 1024, 64)]
    return lambda q, keys, values: fused(q, keys, values, block_mask=mask), reference, arguments


# State


@of_fla
def recurrent_step_with_its_state():
    def kernel(q, k, v, decays, state):
        return imported("fla.ops.gla.fused_recurrent_gla")(
            q, k, v, decays, initial_state=state, output_final_state=True
        )

    def reference(q, k, v, decays, state):
        state = state * decays[:, 0].exp()[..., None] + k[:, 0, ..., None] * v[:, 0, :, None]
        return (q[:, 0, :, None] / 8 @ state).transpose(1, 2), state

    return (
        kernel,
        reference,
        [*(randn(2, 1, 4, 64, dtype=f32, scale=0.5) for _ in range(4)), randn(2, 4, 64, 64, dtype=f32)],
    )


def optimiser_step(kind, implementation, **options):
    def step(weights, gradients, moments):
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        optimiser = kind(weights, lr=0.01, weight_decay=0.1, **{implementation: implementation == "fused"}, **options)
        for weight, own in zip(weights, moments, strict=True):
            count = torch.tensor(9.0, device=weight.device if implementation == "fused" else "cpu")
            optimiser.state[weight] = {"step": count, **own}
        optimiser.step()

    return step


def optimiser_call(kind, moments, **options):
    shapes = [(64, 64), (100,)]
    tensors = [[constant(*shape, dtype=f32) for shape in shapes] for _ in range(2)]
    state = [{name: constant(*shape, dtype=f32).square() for name in moments} for shape in shapes]
    return optimiser_step(kind, "fused", **options), optimiser_step(kind, "foreach", **options), [*tensors, state]


@of_torch
def fused_adamw():
    return optimiser_call(torch.optim.AdamW, ["exp_avg", "exp_avg_sq"])


@of_torch
def fused_sgd():
    return optimiser_call(torch.optim.SGD, ["momentum_buffer"], momentum=0.9)


def against_its_copy(module, dtype, *shape):
    module = module.to(DEVICE, dtype)
    return copy.deepcopy(module).to(DEVICE), module, [randn(*shape, dtype=dtype)]


@of_torch
def lstm_module():
    return against_its_copy(nn.LSTM(64, 64, 2), f16, 12, 8, 64)


@of_torch
def gru_module():
    return against_its_copy(nn.GRU(64, 64, bidirectional=True), f32, 12, 8, 64)


@of_torch
def batch_norm_module():
    return against_its_copy(nn.BatchNorm2d(32), f32, 8, 32, 16, 16)


@of_torch
def encoder_layer_module():
    return against_its_copy(nn.TransformerEncoderLayer(128, 2, 256, dropout=0), bf16, 64, 2, 128)


@of_torch
def fft_convolution():
    def kernel(x, w):
        return torch.fft.irfft(torch.fft.rfft(x, 512) * torch.fft.rfft(w, 512))[..., :256]

    def reference(x, w):
        return F.conv1d(F.pad(x, (255, 0)), w.flip(-1)[:, None], groups=len(w))

    return kernel, reference, [randn(4, 16, 256, dtype=f32), randn(16, 256, dtype=f32)]


# Whole models


def model(name, dtype=bf16, **options):
    sizes = {"vocab_size": 512, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
    config = imported(f"transformers.{name}Config")(num_attention_heads=4, num_key_value_heads=2, **sizes, **options)
    return imported(f"transformers.{name}ForCausalLM")(config).to(DEVICE, dtype)


def eager_copy(original):
    twin = copy.deepcopy(original)
    twin.set_attn_implementation("eager")
    return twin


def prompts(length=32):
    return labels(2 * length, 512).view(2, length)


@of_transformers
def llama():
    fused = model("Llama")
    return fused, eager_copy(fused), [prompts()]


@of_transformers
def llama_decoding_with_its_cache():
    fused = model("Llama").requires_grad_(False)
    return fused, eager_copy(fused), [prompts(1), None, None, fused(prompts()).past_key_values]


@of_transformers
def mixtral():
    fused = model("Mixtral", f32, num_local_experts=4)
    return fused, eager_copy(fused), [prompts()]


@of_transformers
def mixtral_in_f16():
    fused = model("Mixtral", f16, num_local_experts=4)
    return fused, eager_copy(fused), [prompts()]


@of_liger
def llama_with_ligers_layers():
    patched = model("Llama")
    plain = eager_copy(patched)
    for layer in patched.model.layers:
        layer.mlp.forward = imported("liger_kernel.transformers.LigerSwiGLUMLP").forward.__get__(layer.mlp)
        norm = imported("liger_kernel.transformers.LigerRMSNorm")(128, in_place=False)
        layer.input_layernorm = norm.to(DEVICE, bf16)
    return patched, plain, [prompts()]

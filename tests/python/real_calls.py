"""More of other projects' kernels, as their users call them: losses, optimisers, modules, caches and whole models.

Each function makes a kernel, a reference and their arguments.
"""

import copy
import functools
import itertools

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE
from real_kernels import (
    attention,
    bf16,
    cross_entropy,
    f16,
    f32,
    imported,
    labels,
    liger,
    randn,
    rms_norm,
    rope,
    swiglu,
)
from torch import nn

import assay

CALLS = {}


def call_of(package):
    def add(function):
        CALLS[f"{package}: {function.__name__.replace('_', ' ')}"] = function
        return function

    return add


of_liger, of_torch, of_fla, of_transformers = map(call_of, ("liger_kernel", "torch", "fla", "transformers"))


def constant(*shape, **options):
    return randn(*shape, **options).detach()


def scalar(**options):
    return constant(1, dtype=f32, **options)[0].requires_grad_()


def log_probabilities(*shape):
    return torch.randn(*shape, device=DEVICE).log_softmax(-1)


def jensen_shannon(log_q, log_p):
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum() / 2 / len(log_q)


def head(rows=64, classes=512, dtype=f32):
    return randn(rows, 128, dtype=dtype), randn(classes, 128, dtype=dtype, scale=1 / 8)


# Liger's losses


@of_liger
def cross_entropy_with_every_option():
    targets = labels(128, 4096).index_fill_(0, torch.arange(0, 128, 7, device=DEVICE), -100)
    options = {"weight": torch.rand(4096, device=DEVICE), "label_smoothing": 0.1, "reduction": "sum"}
    kernel = functools.partial(liger("cross_entropy"), **options)
    return kernel, functools.partial(F.cross_entropy, **options), [randn(128, 4096, dtype=f32), targets]


@of_liger
def cross_entropy_with_its_z_loss():
    def reference(logits, targets):
        z_loss = 1e-2 * logits.logsumexp(-1).square().mean()
        return {"z_loss": z_loss.detach(), "loss": cross_entropy(logits, targets) + z_loss}

    kernel = functools.partial(liger("cross_entropy"), lse_square_scale=1e-2, return_z_loss=True)
    return kernel, reference, [randn(128, 4096, dtype=f32), labels(128, 4096)]


@of_liger
def kl_div():
    reference = functools.partial(F.kl_div, reduction="batchmean")
    arguments = [log_probabilities(64, 1024).requires_grad_(), log_probabilities(64, 1024).exp()]
    return functools.partial(liger("kl_div"), reduction="batchmean"), reference, arguments


@of_liger
def jsd():
    return liger("jsd"), jensen_shannon, [log_probabilities(64, 1024).requires_grad_(), log_probabilities(64, 1024)]


@of_liger
def tvd():
    arguments = [log_probabilities(64, 1024).exp().requires_grad_(), log_probabilities(64, 1024).exp()]
    return (
        functools.partial(liger("tvd"), reduction="batchmean"),
        lambda p, q: (p - q).abs().sum() / 2 / len(p),
        arguments,
    )


@of_liger
def linear_jsd():
    def reference(x, w, teachers_x, teachers_w):
        return jensen_shannon((x @ w.T).log_softmax(-1), (teachers_x @ teachers_w.T).log_softmax(-1))

    return liger("fused_linear_jsd"), reference, [*head(), *(each.detach() for each in head())]


@of_liger
def linear_kl_div():
    def reference(x, w, targets):
        return F.kl_div((x @ w.T).log_softmax(-1), targets, reduction="batchmean")

    return liger("fused_linear_kl_div"), reference, [*head(), assay.fixed(log_probabilities(64, 512).exp())]


@of_liger
def cross_entropy_and_tvd():
    def reference(student, teacher, targets):
        distances = (student.softmax(-1) - teacher.softmax(-1)).abs().sum(-1) / 2
        return F.cross_entropy(student, targets, reduction="none"), distances

    kernel = imported("liger_kernel.ops.fused_ce_tvd.LigerFusedCETVDFunction").apply
    return kernel, reference, [randn(64, 1024, dtype=f32), constant(64, 1024, dtype=f32), labels(64, 1024)]


@of_liger
def linear_scaled_cross_entropy():
    def reference(x, w, targets, temperature):
        return F.cross_entropy((x @ w.T).float() / temperature, targets, reduction="none")

    pytest.importorskip("cutlass", reason="on Hopper it needs the CuTe DSL")
    function = imported("liger_kernel.ops.fused_linear_scaled_cross_entropy.LigerFusedLinearScaledCrossEntropyFunction")
    return function.apply, reference, [*head(), labels(64, 512), 0.8]


def chosen_log_probabilities(logits, ids):
    return logits.float().log_softmax(-1).gather(-1, ids[..., None])[..., 0]


@of_liger
def selective_log_softmax():
    kernel = imported("liger_kernel.ops.grpo_loss.fused_selective_log_softmax")
    arguments = [constant(4, 17, 1024), labels(64, 1024).view(4, 16)]
    return kernel, lambda logits, ids: chosen_log_probabilities(logits[:, :-1].float() / 0.9, ids), arguments


@of_liger
def grpo_loss():
    def reference(logits, old, frozen, ids, advantages):
        own = chosen_log_probabilities(logits[:, :-1] / 0.9, ids)
        ratios, gains = (own - old).exp(), advantages[:, None]
        divergence = (frozen - own).exp() - (frozen - own) - 1
        return 0.04 * divergence - torch.minimum(ratios * gains, ratios.clamp(0.8, 1.4) * gains)

    loss = imported("liger_kernel.transformers.grpo_loss.triton_grpo_loss")
    earlier = [constant(4, 16, dtype=f32, scale=0.3, mean=-7.5) for _ in range(2)]
    arguments = [randn(4, 17, 1024, dtype=f32), *earlier, labels(64, 1024).view(4, 16), constant(4, dtype=f32)]
    return lambda *tensors: loss(*tensors)[0], reference, arguments


def preference_loss(name, margin, average, **options):
    def reference(w, x, targets):
        chosen, rejected = chosen_log_probabilities(x @ w.T, targets).sum(-1).chunk(2)
        return -F.logsigmoid(0.1 * (chosen - rejected) / (x.shape[1] if average else 1) - margin).mean()

    loss = imported(f"liger_kernel.chunked_loss.LigerFusedLinear{name}Loss")(
        compiled=False, compute_nll_loss=False, **options
    )
    arguments = [head()[1], randn(4, 16, 128, dtype=f32), labels(64, 512).view(4, 16)]
    return lambda *tensors: loss(*tensors)[0], reference, arguments


@of_liger
def dpo_loss():
    return preference_loss("DPO", 0, False, use_ref_model=False)


@of_liger
def cpo_loss():
    return preference_loss("CPO", 0, False)


@of_liger
def simpo_loss():
    return preference_loss("SimPO", 0.5, True)


# Liger's layers


@of_liger
def sparsemax():
    def reference(x):
        ordered = x.sort(-1, descending=True).values
        thresholds = (ordered.cumsum(-1) - 1) / torch.arange(1, x.shape[-1] + 1, device=x.device)
        return (x - thresholds.amax(-1, True)).relu()

    return liger("sparsemax"), reference, [randn(64, 256, dtype=f32)]


@of_liger
def poly_norm():
    def reference(x, w, b):
        return sum(rms_norm(x**power, weight) for power, weight in zip((3, 2, 1), w, strict=True)) + b

    return liger("poly_norm"), reference, [randn(128, 512, dtype=f32), randn(3, dtype=f32), scalar()]


@of_liger
def modulated_rms_norm():
    def reference(x, w, scale, shift):
        return (1 + scale[:, None]) * rms_norm(x, w) + shift[:, None]

    arguments = [randn(4, 32, 512), randn(512, scale=0.3, mean=1), randn(4, 512, scale=0.3), randn(4, 512)]
    return liger("modulated_rms_norm"), reference, arguments


@of_liger
def attention_over_depth():
    def reference(blocks, query, gain):
        return ((rms_norm(blocks, gain) * query).sum(-1, True).softmax(0) * blocks).sum(0)

    arguments = [randn(4, 2, 32, 256, dtype=f32), randn(256, dtype=f32, scale=0.1), randn(256, dtype=f32, mean=1)]
    return liger("attn_res"), reference, arguments


@of_liger
def multi_token_attention():
    def reference(scores, weight, bias, stride, padding):
        past = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
        weights = F.pad(scores.masked_fill(~past, -torch.inf).softmax(-1), (padding, padding, 2 * padding, 0))
        return F.conv2d(weights, weight, bias, stride) * past

    return liger("multi_token_attention"), reference, [randn(2, 4, 64, 64), randn(4, 4, 3, 3), randn(4), 1, 1]


@of_liger
def neighbourhood_attention():
    def reference(q, k, v):
        places = torch.arange(q.shape[2], device=q.device)
        return (q @ k.mT / 8).masked_fill((places[:, None] - places).abs() > 3, -torch.inf).softmax(-1) @ v

    return liger("fused_neighborhood_attention"), reference, [randn(2, 2, 64, 64) for _ in range(3)]


def angles():
    return torch.arange(64, device=DEVICE)[:, None] * 10000 ** -torch.linspace(0, 1, 32, device=DEVICE)


def by_time(*shape):
    """As a projection leaves them, so that a rotation can work in place."""
    return randn(*shape).detach().transpose(1, 2).requires_grad_()


@of_liger
def rope_in_place():
    tables = [assay.fixed(table.repeat(1, 2)[None].to(bf16)) for table in (angles().cos(), angles().sin())]
    arguments = [by_time(2, 64, 4, 64), by_time(2, 64, 2, 64), *tables]
    return liger("rope"), lambda q, k, cos, sin: (rope(q, cos, sin), rope(k, cos, sin)), arguments


@of_liger
def multimodal_rope():
    def reference(q, k, cos, sin, sections):
        cos, sin = (
            torch.cat([part[i % 3] for i, part in enumerate(table.split(sections * 2, -1))], -1)[:, None]
            for table in (cos, sin)
        )
        return rope(q, cos, sin), rope(k, cos, sin)

    turns = (angles().repeat(1, 2) * torch.rand(3, 2, 1, 1, device=DEVICE)).float()
    tables = [assay.fixed(table.to(bf16)) for table in (turns.cos(), turns.sin())]
    return liger("qwen2vl_mrope"), reference, [randn(2, 4, 64, 64), randn(2, 2, 64, 64), *tables, [8, 12, 12]]


@of_liger
def complex_rope():
    def reference(q, k, turns):
        pairs = (torch.view_as_complex(each.float().unflatten(-1, (-1, 2))) for each in (q, k))
        return [torch.view_as_real(each * turns[:, None]).flatten(-2).to(q.dtype) for each in pairs]

    kernel = imported("liger_kernel.ops.llama4_rope.LigerLlama4RopeFunction").apply
    return (
        kernel,
        reference,
        [randn(2, 64, 4, 64), randn(2, 64, 2, 64), torch.polar(torch.ones_like(angles()), angles())],
    )


@of_liger
def hyper_connections():
    def reference(x, output, read, write, mix):
        return mix @ x + write[..., None] * output[..., None, :]

    weights = [randn(2, 16, *shape, dtype=f32) for shape in ((4,), (4,), (4, 4))]
    return (
        liger("mhc_apply"),
        lambda x, *rest: reference(x.float(), *rest).to(x.dtype),
        [randn(2, 16, 4, 128), randn(2, 16, 128), *weights],
    )


@of_liger
def hyper_connections_input():
    arguments = [randn(2, 16, 4, 128), randn(2, 16, 4, dtype=f32)]
    return liger("mhc_pre"), lambda x, read: (read[..., None] * x).sum(-2), arguments


@of_liger
def hyper_connections_coefficients():
    def reference(x, phi, bias, *gains):
        mixed = (rms_norm(x.flatten(-2).float(), 1) @ phi.float()).split([4, 4, 16], -1)
        read, write, mix = (
            each * gain + own for each, gain, own in zip(mixed, gains, bias.split([4, 4, 16]), strict=True)
        )
        mix = mix.unflatten(-1, (4, 4)).softmax(-1) + 1e-6
        for axis in [-2, *[-1, -2] * 19]:
            mix = mix / (mix.sum(axis, True) + 1e-6)
        return read.sigmoid(), 2 * write.sigmoid(), mix

    gains = [scalar(scale=0.1, mean=1) for _ in range(3)]
    return (
        liger("mhc_coeffs"),
        reference,
        [randn(2, 16, 4, 64), randn(256, 24, scale=1 / 16), randn(24, dtype=f32), *gains],
    )


def mlp(x, gate, up, down):
    return swiglu(x @ gate.T, x @ up.T) @ down.T


@of_liger
def fused_mlp():
    weights = [randn(*shape, scale=1 / 16) for shape in ((512, 256), (512, 256), (256, 512))]
    return imported("liger_kernel.ops.mlp.LigerMLPFunction").apply, mlp, [randn(2, 128, 256), *weights]


@of_liger
def tiled_mlp():
    layers = nn.Sequential(nn.Linear(128, 256), nn.SiLU(), nn.Linear(256, 128)).to(DEVICE, bf16)
    tiled = imported("liger_kernel.ops.tiled_mlp.LigerTiledMLPFunction").apply
    return lambda x: tiled(lambda module, part: module(part), layers, x, 4), layers, [randn(2, 64, 128)]


@of_liger
def embedding_module():
    kernel = imported("liger_kernel.transformers.experimental.embedding.LigerEmbedding")(128, 256).to(DEVICE)
    reference = nn.Embedding.from_pretrained(kernel.weight.detach().clone(), freeze=False)
    return kernel, reference, [labels(512, 128)]


@of_liger
def rms_norm_module():
    kernel = imported("liger_kernel.transformers.LigerRMSNorm")(512).to(DEVICE, bf16)
    return kernel, nn.RMSNorm(512, 1e-6, device=DEVICE, dtype=bf16), [constant(128, 512)]


@of_liger
def ternary_product():
    def reference(a, packed):
        return (a.float() @ (torch.cat([packed >> shift & 3 for shift in (0, 2, 4, 6)]).float() - 1)).round().int()

    arguments = [labels(128 * 1024, 16).view(128, 1024).to(torch.int8), labels(256 * 256, 256).view(256, 256).byte()]
    return imported("liger_kernel.ops.experimental.mm_int8int2.matmul"), reference, arguments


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

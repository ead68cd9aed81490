"""Liger's losses and layers, as their users call them. Importing this adds them to `real_calls.CALLS`."""

import functools

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE
from real_calls import constant, of_liger
from real_kernels import bf16, cross_entropy, f32, imported, labels, liger, randn, rms_norm, rope, swiglu
from torch import nn

import assay


def scalar(**options):
    return constant(1, dtype=f32, **options)[0].requires_grad_()


def log_probabilities(*shape):
    return torch.randn(*shape, device=DEVICE).log_softmax(-1)


def jensen_shannon(log_q, log_p):
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum() / 2 / len(log_q)


def head(rows=64, classes=512, dtype=f32):
    return randn(rows, 128, dtype=dtype), randn(classes, 128, dtype=dtype, scale=1 / 8)


# Losses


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


def chunked_loss(name, **options):
    return imported(f"liger_kernel.chunked_loss.LigerFusedLinear{name}Loss")(compiled=False, **options)


def completions():
    """Hidden states, an output layer and the tokens that were sampled."""
    return randn(4, 16, 128, dtype=f32), head()[1], labels(64, 512).view(4, 16)


def preference_loss(name, margin, average, **options):
    def reference(w, x, targets):
        chosen, rejected = chosen_log_probabilities(x @ w.T, targets).sum(-1).chunk(2)
        return -F.logsigmoid(0.1 * (chosen - rejected) / (x.shape[1] if average else 1) - margin).mean()

    loss = chunked_loss(name, compute_nll_loss=False, **options)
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


@of_liger
def orpo_loss():
    def reference(x, w, targets):
        chosen, rejected = chosen_log_probabilities(x @ w.T, targets).mean(-1).exp().logit().chunk(2)
        return -0.1 * F.logsigmoid(chosen - rejected).mean()

    loss = chunked_loss("ORPO", compute_nll_loss=False)
    return lambda x, w, targets: loss(w, x, targets)[0], reference, [*completions()]


@of_liger
def kto_loss():
    def reference(x, w, targets, liked):
        rewards = 0.1 * chosen_log_probabilities(x @ w.T, targets).mean(-1)
        return torch.where(liked, -rewards, rewards).sigmoid().mean()

    loss = chunked_loss("KTO", average_log_prob=True)
    arguments = [*completions(), torch.arange(4, device=DEVICE) % 2 == 0]
    return lambda x, w, targets, liked: loss(x, w, targets, None, liked)[0], reference, arguments


def padding_mask():
    return (torch.arange(16, device=DEVICE) < torch.tensor([16, 3, 9, 12], device=DEVICE)[:, None]).int()


@of_liger
def chunked_grpo_loss():
    def reference(x, w, ids, mask, advantages, bias, frozen, old):
        own = chosen_log_probabilities(x @ w.T + bias, ids)
        ratios, gains = (own - old).exp(), advantages[:, None]
        divergence = (frozen - own).exp() - (frozen - own) - 1
        losses = 0.04 * divergence - torch.minimum(ratios * gains, ratios.clamp(0.8, 1.2) * gains)
        return (losses * mask).sum() / mask.sum()

    loss = chunked_loss("GRPO")
    earlier = [constant(4, 16, dtype=f32, scale=0.3, mean=-7) for _ in range(2)]
    arguments = [*completions(), padding_mask(), constant(4, dtype=f32), randn(512, dtype=f32), *earlier]
    return lambda *tensors: loss(*tensors)[0], reference, arguments


@of_liger
def score_centering():
    def reference(x, w, ids, mask, advantages, sampled, top_ids, top):
        own = (x @ w.T).log_softmax(-1)
        own_top = own.gather(-1, top_ids)
        entropy = -(own.exp() * own).sum(-1)
        tail_ratio = ((1 - top.exp().sum(-1)) / (1 - own_top.exp().sum(-1))).detach()
        residual = (top.exp() - tail_ratio[..., None] * own_top.exp()).detach()
        scores = own.gather(-1, ids[..., None])[..., 0] - (residual * own_top).sum(-1) + tail_ratio * entropy.detach()
        return -(advantages[:, None] * scores * mask).sum() / mask.sum()

    x, w, ids = completions()
    sampler = log_probabilities(4, 16, 512)
    top, top_ids = sampler.topk(8)
    sampled = sampler.gather(-1, ids[..., None])[..., 0]
    arguments = [x, w, ids, padding_mask(), constant(4, dtype=f32), sampled, top_ids, assay.fixed(top)]
    return lambda *tensors: liger("fused_linear_score_centering")(*tensors)[0], reference, arguments


def distillation(name, soft_loss):
    def reference(x, w, teachers_x, teachers_w, targets):
        return (F.cross_entropy(x @ w.T, targets) + soft_loss(x @ w.T, teachers_x @ teachers_w.T)) / 2

    return chunked_loss(name), reference, [*head(), *(each.detach() for each in head()), labels(64, 512)]


@of_liger
def chunked_jsd():
    return distillation("JSD", lambda *logits: jensen_shannon(*(each.log_softmax(-1) for each in logits)))


@of_liger
def chunked_cosine_similarity():
    return distillation("CosineSimilarity", lambda *logits: (1 - F.cosine_similarity(*logits)).mean() / 2)


@of_liger
def vocabulary_parallel_cross_entropy():
    def reference(logits, targets):
        return -chosen_log_probabilities(logits, targets)

    kernel = imported("liger_kernel.transformers.LigerVocabParallelCrossEntropy")()
    return kernel, reference, [randn(16, 4, 1024, dtype=f32), labels(64, 1024).view(16, 4)]


# Layers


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

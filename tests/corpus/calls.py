"""The Python side of the corpus: right and wrong kernels, each with its reference and arguments."""

import functools
import math

import numpy as np
import torch
import torch.nn.functional as F

import assay

f32, f16, bf16 = torch.float32, torch.float16, torch.bfloat16


def normal(*shape, dtype=f32, grad=False, seed=0):
    """From NumPy, whose numbers are the same on every processor."""
    values = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return torch.tensor(values).to(dtype).requires_grad_(grad)


def in_f32(function, **options):
    return lambda *tensors: function(*(each.float() for each in tensors), **options).to(tensors[0].dtype)


def truncated(x, kept_bits):
    return (x.view(torch.int32) & -(1 << (23 - kept_bits))).view(f32)


def attention(q, k, v, ahead=0, stretch=1.0):
    visible = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril(ahead)
    return (q @ k.mT * (stretch / math.sqrt(q.shape[-1]))).masked_fill(~visible, -math.inf).softmax(-1) @ v


def rms_norm(x, w, constant_scale=False):
    return x * ((x.detach() if constant_scale else x).square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w


def softmax(x):
    return x.softmax(-1)


def numpy_softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def layer_norm(x):
    return F.layer_norm(x, x.shape[-1:])


def one_pass_norm(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * (x.square().mean(-1, keepdim=True) - mean.square() + 1e-5).rsqrt()


def mlp(x, up, down, activation=F.relu):
    return activation(x @ up / 8) @ down


def scaled_product(a, b, scale):
    return (a.float() * scale) @ b.float()


def tf32_product(a, b):
    return truncated(a, 10) @ truncated(b, 10)


def calls_in(dtype):
    heads = [normal(1, 2, 64, 32, dtype=dtype, grad=True, seed=seed) for seed in range(3)]
    x, w = normal(16, 512, dtype=dtype, grad=True), normal(512, dtype=dtype, grad=True)
    a, b = normal(32, 256, dtype=dtype), normal(256, 32, dtype=dtype)
    layers = [normal(*shape, dtype=dtype) for shape in ((16, 64), (64, 128), (128, 64))]
    return {
        "attention": (in_f32(attention), attention, heads),
        "attention, wrong mask": (in_f32(attention, ahead=1), attention, heads),
        "attention, wrong scale": (in_f32(attention, stretch=1.05), attention, heads),
        "rms_norm": (rms_norm, rms_norm, [x, w]),
        "rms_norm, wrong gradient": (in_f32(rms_norm, constant_scale=True), rms_norm, [x, w]),
        "softmax": (softmax, softmax, [x]),
        "softmax, wrong factor": (lambda x: softmax(x) * 1.03, softmax, [x.detach()]),
        "product": (in_f32(torch.mm), torch.mm, [a, b]),
        "product, wrong length": (in_f32(lambda a, b: a[:, 1:] @ b[1:]), torch.mm, [a, b]),
        "mlp": (in_f32(mlp), mlp, layers),
        "mlp, wrong activation": (in_f32(mlp, activation=F.gelu), mlp, layers),
        "cumsum": (in_f32(lambda x: x.cumsum(-1)), lambda x: x.cumsum(-1), [x]),
        "transpose": (lambda x: x.T.contiguous(), lambda x: x.T.contiguous(), [x]),
    }


def other_calls():
    x, a, b = normal(16, 512), normal(32, 256), normal(256, 32)
    fp8 = [*(normal(32, 32, seed=seed).to(torch.float8_e4m3fn) for seed in range(2)), normal(32, 1).abs() + 0.5]
    tf32, in_fp8 = {"compute": "tf32"}, {"compute": "fp8"}
    return {
        "tf32 product": (tf32_product, torch.mm, [a, b], tf32),
        "tf32 product, wrong declaration": (tf32_product, torch.mm, [a, b]),
        "fp8 product": (lambda *given: scaled_product(*given).bfloat16(), scaled_product, fp8, in_fp8),
        "fp8 product, wrong factor": (lambda *given: scaled_product(*given) * 1.03, scaled_product, fp8, in_fp8),
        "exp, wrong store": (lambda x: truncated(x.float().exp(), 7).bfloat16(), torch.exp, [x.bfloat16()]),
        "gelu": (F.gelu, F.gelu, [3 * x]),
        "gelu, wrong form": (functools.partial(F.gelu, approximate="tanh"), F.gelu, [3 * x]),
        "norm at an offset": (layer_norm, layer_norm, [x + 1000]),
        "norm at an offset, wrong variance": (one_pass_norm, layer_norm, [x + 1000]),
        "numpy softmax": (numpy_softmax, numpy_softmax, [x.numpy()]),
        "numpy softmax, wrong factor": (lambda x: numpy_softmax(x) * np.float32(1.001), numpy_softmax, [x.numpy()]),
        "argmax": (lambda x: x.argmax(-1), lambda x: x.argmax(-1), [x]),
        "argmax, wrong end": (lambda x: x.argmin(-1), lambda x: x.argmax(-1), [x]),
        "update": (lambda w, g: w.sub_(g / 8), lambda w, g: w - g / 8, [assay.in_out(x), x.flip(0)]),
        "update, wrong, as it does nothing": (lambda w, g: None, lambda w, g: w - g / 8, [assay.in_out(x), x.flip(0)]),
        "cube, wrong, as it writes its input": (lambda x: x.pow_(3), lambda x: x**3, [x]),
    }


def records():
    """Each call's case as a report holds it, by its name."""
    calls = {f"{name} in {dtype}": call for dtype in (f32, f16, bf16) for name, call in calls_in(dtype).items()}
    for name, (kernel, reference, arguments, *options) in (calls | other_calls()).items():
        yield name, assay.check(kernel, reference, *arguments, edges=False, **dict(*options)).records[-1]

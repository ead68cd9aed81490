"""Kernels with a planted cause of a slowdown each, which `slow` turns on."""

import functools
import time

import cupy
import torch
import triton
import triton.language as tl

SOURCE = r"""
#define EACH(i) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
#define KERNEL(name) extern "C" __global__ void name(const float* x, float* y, int n)

KERNEL(twice) { EACH(i) y[i] = 2 * x[i]; }

KERNEL(scattered) {
  EACH(i) {
    const int at = SLOW ? i % 1024 * (n / 1024) + i / 1024 : i;
    y[at] = 2 * x[at];
  }
}

KERNEL(tiled) {
  __shared__ float tile[32][SLOW ? 32 : 33];
  EACH(i) {
    volatile float* own = &tile[threadIdx.x % 32][threadIdx.x / 32];
    *own = x[i];
    for (int k = 0; k < 4; ++k) *own = -*own;
    y[i] = 2 * *own;
  }
}

KERNEL(counted) {
  EACH(i) {
    y[i] = 2 * x[i];
    if (SLOW && i % 64 == 0) atomicAdd(y + n, 1.0f);
  }
}

KERNEL(logistic) { EACH(i) y[i] = SLOW ? 1 / (1 + exp(-log(exp(1.0 * x[i])))) : 1 / (1 + expf(-x[i])); }

KERNEL(reread) {
  EACH(i) {
    float others = 0;
    for (int k = 1; SLOW && k < 4; ++k) others += x[(i + k * (n / 5)) % n];
    y[i] = others > 1e30f ? 0 : 2 * x[i];
  }
}

__device__ float churned(float value, int steps) {
  float idle = value;
  for (int k = 0; k < steps; ++k) idle = idle * 0.5f + 0.25f;
  return idle > 1e30f ? 0 : 2 * value;
}

KERNEL(laboured) { EACH(i) y[i] = churned(x[i], SLOW ? 300 : 1); }

KERNEL(uneven) { EACH(i) y[i] = churned(x[i], (SLOW ? i : i / 32) % 31 == 0 ? 1500 + n % 2 : 1); }

extern "C" __global__ void __maxnreg__(SLOW ? 24 : 64) hoarding(const float* x, float* y, int n) {
  const volatile float* source = x + blockIdx.x * 256 * 32 + threadIdx.x;
  volatile float* target = y + blockIdx.x * 256 * 32 + threadIdx.x;
  float held[32];
#pragma unroll
  for (int k = 0; k < 32; ++k) held[k] = source[256 * k];
#pragma unroll
  for (int k = 31; k >= 0; --k) target[256 * k] = 2 * held[k];
}
"""


@functools.cache
def compiled(name, slow):
    kernel = cupy.RawKernel(SOURCE, name, options=(f"-DSLOW={int(slow)}",))
    kernel.max_dynamic_shared_size_bytes = 40_000 if name == "tiled" else 90_000
    return kernel


def launched(name, slow, x, blocks=None, shared=0, y=None):
    y = x.new_empty(len(x) + 1)[:-1] if y is None else y
    with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):
        arguments = (x.data_ptr(), y.data_ptr(), cupy.int32(len(x)))
        compiled(name, slow)((blocks or len(x) // 1024,), (256,), arguments, shared_mem=shared)
    return y


def dawdling(slow, x):
    end = time.perf_counter() + 4e-4 * slow
    while time.perf_counter() < end:
        pass
    return launched("twice", False, x)


def synchronising(slow, x):
    if slow:
        x[0].item()
    return launched("twice", False, x)


def chunked(slow, x):
    y = torch.empty_like(x)
    for part, target in zip(x.chunk(4 if slow else 1), y.chunk(4 if slow else 1), strict=True):
        launched("twice", False, part, y=target)
    return y


@triton.jit
def square_tiles(x, y, PRECISION: tl.constexpr):
    place = tl.program_id(0) * 64 * 64 + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tile = tl.load(x + place)
    tl.store(y + place, tl.dot(tile, tile, input_precision=PRECISION))


def squares(slow, x):
    y = torch.empty_like(x)
    square_tiles[(len(x) // 4096,)](x, y, "ieee" if slow else "tf32")
    return y


def twice(x):
    return 2 * x


def squared_tiles(x):
    return (x.view(-1, 64, 64) @ x.view(-1, 64, 64)).flatten()


# The kernel, its reference, the elements, and the words that name its cause.
CAUSES = {
    "copy": (lambda slow, x: launched("twice", False, x.clone() if slow else x), twice, 1 << 24, "added"),
    "host": (dawdling, twice, 1 << 22, "host"),
    "wait": (synchronising, twice, 1 << 22, "waits for the GPU"),
    "chunks": (chunked, twice, 1 << 22, "launches"),
    "grid": (lambda slow, x: launched("twice", False, x, blocks=16 if slow else None), twice, 1 << 22, "few blocks"),
    "shared": (lambda slow, x: launched("twice", False, x, shared=90_000 * slow), twice, 1 << 24, "occupancy"),
    "spills": (lambda slow, x: launched("hoarding", slow, x, blocks=len(x) // 8192), twice, 1 << 24, "spills"),
    "strides": (functools.partial(launched, "scattered"), twice, 1 << 24, "uncoalesced"),
    "banks": (functools.partial(launched, "tiled"), twice, 1 << 24, "bank conflicts"),
    "atomics": (functools.partial(launched, "counted"), twice, 1 << 24, "atomics"),
    "doubles": (functools.partial(launched, "logistic"), torch.sigmoid, 1 << 24, "f64"),
    "traffic": (functools.partial(launched, "reread"), twice, 1 << 25, "memory traffic"),
    "work": (functools.partial(launched, "laboured"), twice, 1 << 24, "instructions"),
    "branches": (functools.partial(launched, "uneven"), twice, 1 << 22, "divergent"),
    "cores": (squares, squared_tiles, 1 << 24, "tensor cores"),
}

"""The MinHash tables that minhashcuda draws for a seed."""

import ctypes

import numpy as np
from numpy.typing import NDArray

_CURAND_RNG_PSEUDO_DEFAULT = 100


def _curand() -> ctypes.CDLL:
    from cuda import pathfinder

    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("curand").abs_path)
    except pathfinder.DynamicLibNotFoundError as error:
        raise RuntimeError("minhashcuda's tables come from cuRAND: pip install nvidia-curand-cu12") from error


def _require_success(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"cuRAND failed with the status {status}")


def curand_tables(dim: int, samples: int, seed: int) -> NDArray[np.float32]:
    """r, ln(c) and beta, as [3, samples, dim]. cuRAND's generator gives the same numbers on the host as on a GPU."""
    curand, generator = _curand(), ctypes.c_void_p()

    def draw(into: NDArray[np.float32]) -> NDArray[np.float32]:
        address, count = ctypes.c_void_p(into.ctypes.data), ctypes.c_size_t(into.size)
        _require_success(curand.curandGenerateUniform(generator, address, count))
        return into

    r, ln_c, beta = tables = np.empty((3, samples, dim), np.float32)
    _require_success(curand.curandCreateGeneratorHost(ctypes.byref(generator), _CURAND_RNG_PSEUDO_DEFAULT))
    try:
        _require_success(curand.curandSetPseudoRandomGeneratorSeed(generator, ctypes.c_ulonglong(seed)))
        for gamma in r, ln_c:  # -ln(u v) is Gamma(2, 1)
            np.multiply(draw(gamma), draw(beta), out=gamma)
            np.negative(np.log(gamma, out=gamma), out=gamma)
        np.log(ln_c, out=ln_c)
        draw(beta)
    finally:
        curand.curandDestroyGenerator(generator)
    return tables

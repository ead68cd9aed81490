"""Stands in for src-d/minhashcuda: `from assay.compat import libMHCUDA`."""

import itertools
import operator
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assay import _library
from assay.compat._curand_tables import curand_tables
from assay.minhash import WeightedMinHasher


@dataclass
class _Generator:
    dim: int
    samples: int
    devices: list[int]
    verbosity: int
    hasher: WeightedMinHasher | None

    def ready(self) -> WeightedMinHasher:
        if self.hasher is None:
            raise ValueError("the generator is deferred, so call minhash_cuda_assign_vars first")
        return self.hasher


_generators: dict[int, _Generator] = {}
_handles = itertools.count(1)


def _generator(handle: int) -> _Generator:
    if operator.index(handle) not in _generators:
        raise ValueError("MinHashCuda Generator pointer is null, or minhash_cuda_fini has disposed of it.")
    return _generators[handle]


def minhash_cuda_init(
    dim: int, samples: int, seed: int | None = None, deferred: bool = False, devices: int = 0, verbosity: int = 0
) -> int:
    """Returns a generator's handle. The seed is the time by default.

    `devices` is a bit mask, in which 0 stands for all GPUs and those that don't exist are left out. With `deferred`
    no tables are drawn. A `verbosity` above 0 shows the progress of long work.
    """
    if not (0 < operator.index(dim) < 2**31 and 0 < operator.index(samples) < 2**16):
        raise ValueError(
            "Invalid arguments were passed to minhash_cuda_init: dim must be from 1 to 2^31 - 1, and samples to 65535"
        )
    try:
        present = range(_library.gpu_count())
    except RuntimeError as error:
        raise ValueError(f"No such CUDA device exists: {error}") from None
    chosen = [each for each in present if devices == 0 or devices >> each & 1]
    if not chosen:
        raise ValueError("No such CUDA device exists")
    seed = (int(time.time()) if seed is None else operator.index(seed)) % 2**32
    hasher = (
        None if deferred else WeightedMinHasher(dim, samples, tables=curand_tables(dim, samples, seed), devices=chosen)
    )
    handle = next(_handles)
    _generators[handle] = _Generator(dim, samples, chosen, verbosity, hasher)
    return handle


def minhash_cuda_retrieve_vars(gen: int) -> tuple[NDArray[np.float32], ...]:
    """The tables rs, ln_cs and betas, each [samples, dim]."""
    return tuple(_generator(gen).ready().tables())


def minhash_cuda_assign_vars(gen: int, rs: ArrayLike, ln_cs: ArrayLike, betas: ArrayLike) -> None:
    """Replaces the tables."""
    generator = _generator(gen)
    shape, tables = (generator.samples, generator.dim), []
    for name, table in ("rs", rs), ("ln_cs", ln_cs), ("betas", betas):
        if np.size(table) != generator.samples * generator.dim:
            raise ValueError(f"{name}.size must be equal to dim * samples")
        tables.append(np.reshape(table, shape))
    generator.hasher = WeightedMinHasher(generator.dim, generator.samples, tables=tables, devices=generator.devices)


def minhash_cuda_calc(gen: int, matrix: Any, row_start: int = 0, row_finish: int = 0xFFFFFFFF) -> NDArray[np.uint32]:
    """The hashes [rows, samples, 2] of those rows of a CSR matrix."""
    from scipy import sparse

    generator = _generator(gen)
    if not sparse.issparse(matrix) or matrix.format != "csr":
        raise TypeError("The second argument must be of type scipy.sparse.csr_matrix")
    if matrix.dtype.kind not in "biuf":
        raise ValueError("Failed to convert csr_matrix.data to numpy.array of float32")
    start, finish = operator.index(row_start) % 2**32, min(operator.index(row_finish) % 2**32, matrix.shape[0])
    if start >= matrix.shape[0]:
        raise ValueError("minhash_cuda_calc: row_start must be less than the total number of rows in the input matrix.")
    if finish <= start:
        raise ValueError("minhash_cuda_calc: row_finish must be greater than row_start.")
    return generator.ready()._hash_rows(matrix, start, finish, np.int32, generator.verbosity > 0).view(np.uint32)


def minhash_cuda_fini(gen: int) -> None:
    """Frees the generator's memory."""
    _generators.pop(operator.index(gen), None)

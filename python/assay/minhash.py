"""Weighted MinHash of the rows of a SciPy sparse matrix, on one or several GPUs."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from assay import _library

__all__ = ["WeightedMinHasher"]

_Arrays = Sequence[ArrayLike] | NDArray[Any]

_MAX_DIM, _MAX_SAMPLES = 2**31 - 1, 2**16 - 1
_MAX_STORED_PHILOX_ENTRIES = 1 << 27
"""Stored tables hash faster, but take 12 bytes an entry and more. Either way the hashes are the same."""
_STEP_ELEMENTS = 1 << 26
"""The non-zeros, and the hashes, between two looks at the progress bar and at Ctrl-C."""


def _within(name: str, value: int, least: int, most: int) -> int:
    if not least <= operator.index(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return operator.index(value)


class WeightedMinHasher:
    """Hashes rows of `dim` weights to `samples` pairs.

    The share of pairs that two rows have in common estimates their weighted Jaccard similarity.

    `tables` chooses the random numbers:
    - "datasketch" gives the hashes of datasketch's `WeightedMinHashGenerator(dim, samples, seed)`.
    - "philox" is ready at once and needs no memory for a large `dim`, but gives other hashes.
    - Three arrays [samples, dim] are r, ln(c) and beta, as `tables()` returns them.

    `devices` lists the GPUs that share the work, by default all.
    """

    def __init__(
        self,
        dim: int,
        samples: int = 128,
        seed: int = 1,
        *,
        tables: Literal["datasketch", "philox"] | _Arrays = "datasketch",
        devices: int | Iterable[int] | None = None,
    ) -> None:
        self.dim, self.samples = _within("dim", dim, 1, _MAX_DIM), _within("samples", samples, 1, _MAX_SAMPLES)
        self._source = self._checked(tables)
        self.seed = _within("seed", seed, 0, 2 ** (64 if self._is_philox else 32) - 1)
        count = _library.gpu_count()
        listed = range(count) if devices is None else devices if isinstance(devices, Iterable) else [devices]
        self.devices = [_within("a device", each, 0, count - 1) for each in listed]
        if not self.devices:
            raise ValueError("devices is empty")
        is_seeded = self._is_philox and self.dim * self.samples > _MAX_STORED_PHILOX_ENTRIES
        stored = None if is_seeded else self.tables() if isinstance(self._source, str) else self._source
        self._hasher = _library.kernels.Hasher(self.dim, self.samples, stored, self.seed, self.devices)

    def _checked(self, tables: str | _Arrays) -> str | NDArray[np.float32]:
        if isinstance(tables, str):
            if tables not in ("datasketch", "philox"):
                raise ValueError(f'tables must be "datasketch", "philox" or three arrays, not "{tables}"')
            return tables
        if [np.shape(each) for each in tables] != [(self.samples, self.dim)] * 3:
            raise ValueError(f"tables must be three arrays of the shape ({self.samples}, {self.dim})")
        return np.array(tables, np.float32, order="C")

    @property
    def _is_philox(self) -> bool:
        return isinstance(self._source, str) and self._source == "philox"

    def tables(self) -> NDArray[np.float32]:
        """r, ln(c) and beta, as one new array [3, samples, dim]."""
        if not isinstance(self._source, str):
            return self._source.copy()
        tables = np.empty((3, self.samples, self.dim), np.float32)
        if self._is_philox:
            _library.kernels.philox_tables(self.seed, self.devices[0], tables)
        else:
            _library.kernels.datasketch_tables(self.seed, tables)
        return tables

    def hash(self, matrix: Any, *, dtype: DTypeLike = np.int64, progress: bool | None = None) -> NDArray[Any]:
        """The hashes [rows, samples, 2] of a sparse or dense matrix [rows, dim]. A row of zeros gives (-1, 0).

        datasketch's index compares bytes, and its hashes are int64. int32 gives the same numbers in half the memory.
        Work that takes over a second shows a progress bar, on a terminal unless `progress` says otherwise.
        """
        from scipy import sparse

        if np.dtype(dtype) not in (np.int64, np.int32):
            raise TypeError(f"dtype must be int64 or int32, not {np.dtype(dtype)}")
        matrix = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if matrix.ndim != 2 or matrix.shape[1] != self.dim:
            raise ValueError(f"the matrix must have the shape (rows, {self.dim}), not {matrix.shape}")
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"the weights must be real numbers, not {matrix.dtype}")
        rows = matrix.tocsr() if sparse.issparse(matrix) else sparse.csr_array(matrix, dtype=np.float32)
        if not rows.has_canonical_format:  # SciPy adds up the entries of a repeated column
            rows = rows.copy()
            rows.sum_duplicates()
        return self._hash_rows(rows, 0, rows.shape[0], dtype, progress)

    __call__ = hash

    def _hash_rows(self, csr: Any, start: int, finish: int, dtype: DTypeLike, progress: bool | None) -> NDArray[Any]:
        from tqdm import tqdm

        hashes = np.empty((finish - start, self.samples, 2), dtype)
        offsets = csr.indptr.astype(np.int64, copy=False)
        step = _STEP_ELEMENTS * len(self.devices)
        with tqdm(total=len(hashes), unit="row", delay=1, disable=None if progress is None else not progress) as bar:
            first = start
            while first < finish:
                by_entries = int(np.searchsorted(offsets, offsets[first] + step, "right")) - 1
                end = min(max(by_entries, first + 1), first + step // (2 * self.samples), finish)
                entries, part = slice(offsets[first], offsets[end]), hashes[first - start : end - start]
                weights = np.ascontiguousarray(csr.data[entries], np.float32)
                columns = np.ascontiguousarray(csr.indices[entries], np.int32)
                self._hasher.hash(weights, columns, offsets[first : end + 1] - offsets[first], part, first)
                bar.update(end - first)
                first = end
        return hashes

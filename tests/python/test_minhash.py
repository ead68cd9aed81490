"""`assay.minhash` beside datasketch, and the stand-in for minhashcuda."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from assay import minhash
from assay.compat import libMHCUDA
from assay.compat._curand_tables import curand_tables
from assay.minhash import WeightedMinHasher

gpu = pytest.mark.gpu
DIM, SAMPLES = 300, 64
EXAMPLE = Path(__file__).parents[2] / "examples/near_duplicates/near_duplicates.py"


@pytest.fixture
def datasketch():
    return pytest.importorskip("datasketch")


@pytest.fixture
def weights():
    random = np.random.default_rng(1)
    return (random.gamma(1, 2, (50, DIM)) * (random.random((50, DIM)) < 0.2)).astype(np.float32)


def by_datasketch(generator, weights):
    return np.array([generator.minhash(row.copy()).hashvalues for row in weights])


@gpu
def test_the_hashes_are_datasketchs_and_its_index_finds_them(weights, datasketch):
    generator, hashes = (
        datasketch.WeightedMinHashGenerator(DIM, SAMPLES, 7),
        WeightedMinHasher(DIM, SAMPLES, 7)(sparse.csr_matrix(weights)),
    )
    np.testing.assert_array_equal(hashes, by_datasketch(generator, weights), strict=True)
    index = datasketch.MinHashLSH(0.8, SAMPLES)
    for key, row in enumerate(hashes):
        index.insert(key, datasketch.WeightedMinHash(7, row))
    assert index.query(generator.minhash(weights[3].copy())) == [3]


@gpu
def test_each_form_of_a_matrix_gives_the_same(weights):
    hasher = WeightedMinHasher(DIM, SAMPLES)
    csr = sparse.csr_array(weights)
    halves = sparse.csr_array((np.repeat(csr.data / 2, 2), np.repeat(csr.indices, 2), 2 * csr.indptr), csr.shape)
    for form in weights, weights.tolist(), csr.astype(float), csr.tocsc(), sparse.coo_matrix(weights), halves:
        np.testing.assert_array_equal(hasher.hash(form, dtype=np.int32), hasher.hash(csr))
    assert halves.nnz == 2 * csr.nnz
    assert hasher.hash(weights[:0]).shape == (0, SAMPLES, 2)
    assert hasher.hash(np.zeros((1, DIM))).tolist() == [[[-1, 0]] * SAMPLES]


@gpu
def test_steps_devices_and_stored_tables_change_no_hash(weights, monkeypatch):
    whole = WeightedMinHasher(DIM, SAMPLES, 5, tables="philox")
    wanted = whole.hash(weights)
    monkeypatch.setattr(minhash, "_STEP_ELEMENTS", 200)
    monkeypatch.setattr(minhash, "_MAX_STORED_PHILOX_ENTRIES", 0)
    for tables in "philox", whole.tables():
        hasher = WeightedMinHasher(DIM, SAMPLES, 5, tables=tables, devices=[0, 0])
        np.testing.assert_array_equal(hasher.hash(weights), wanted)
    weights[41, 2] = -1
    with pytest.raises(ValueError, match="row 41.*weight"):
        hasher.hash(weights)
    with pytest.raises(ValueError, match=r"shape \(rows, 300\)"):
        hasher.hash(weights.T)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"samples": 0}, "samples"),
        ({"seed": 2**32}, "seed"),
        ({"tables": "curand"}, "curand"),
        ({"tables": [[1]]}, "shape"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(ValueError, match=named):
        WeightedMinHasher(DIM, **options)


@gpu
def test_minhashcudas_calls(weights, datasketch):
    matrix, generator = sparse.csr_matrix(weights / 9), datasketch.WeightedMinHashGenerator(DIM, SAMPLES)
    first = libMHCUDA.minhash_cuda_init(DIM, SAMPLES, seed=3, devices=0b101)
    generator.rs, generator.ln_cs, generator.betas = tables = libMHCUDA.minhash_cuda_retrieve_vars(first)
    wanted = by_datasketch(generator, weights / 9).astype(np.uint32)
    np.testing.assert_array_equal(libMHCUDA.minhash_cuda_calc(first, matrix), wanted, strict=True)

    second = libMHCUDA.minhash_cuda_init(DIM, SAMPLES, deferred=True)
    with pytest.raises(ValueError, match="deferred"):
        libMHCUDA.minhash_cuda_calc(second, matrix)
    with pytest.raises(ValueError, match="ln_cs.size"):
        libMHCUDA.minhash_cuda_assign_vars(second, tables[0], tables[1][1:], tables[2])
    libMHCUDA.minhash_cuda_assign_vars(second, *(each.ravel() for each in tables))
    np.testing.assert_array_equal(libMHCUDA.minhash_cuda_calc(second, matrix, row_start=7, row_finish=20), wanted[7:20])

    for rows, message in ((50, 60), "row_start must be less"), ((5, 5), "row_finish must be greater"):
        with pytest.raises(ValueError, match=message):
            libMHCUDA.minhash_cuda_calc(first, matrix, *rows)
    with pytest.raises(TypeError, match="csr_matrix"):
        libMHCUDA.minhash_cuda_calc(first, matrix.tocsc())
    libMHCUDA.minhash_cuda_fini(first)
    with pytest.raises(ValueError, match="pointer is null"):
        libMHCUDA.minhash_cuda_calc(first, matrix)


def test_minhashcudas_tables_are_five_draws_in_a_row_from_one_stream():
    def uniform(position):
        """In tables of n entries, beta is the stream from position 4 n on."""
        return float(curand_tables(count := position // 4, 1, 9)[2, 0, position - 4 * count])

    r, ln_c, beta = curand_tables(5000, 3, 9).reshape(3, -1)[:, 100]
    draws = [uniform(100 + 15_000 * each) for each in range(5)]
    wanted = -math.log(draws[0] * draws[1]), math.log(-math.log(draws[2] * draws[3])), draws[4]
    assert (r, ln_c, beta) == pytest.approx(wanted, abs=1e-6)


def test_minhashcudas_refusals():
    with pytest.raises(ValueError, match="Invalid arguments"):
        libMHCUDA.minhash_cuda_init(0, SAMPLES)
    with pytest.raises(ValueError, match="No such CUDA device"):
        libMHCUDA.minhash_cuda_init(DIM, SAMPLES, devices=1 << 31)


def test_without_a_gpu_a_hasher_says_so(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = project.python("-c", "import assay.minhash; assay.minhash.WeightedMinHasher(9)")
    assert "RuntimeError: this needs a CUDA GPU" in done.stdout


@gpu
def test_the_example_finds_an_edited_copy(project, datasketch):
    random = np.random.default_rng(2)
    texts = [[f"word{each}" for each in random.integers(500, size=200)] for _ in range(6)]
    texts.append([*texts[2][:100], "edited", *texts[2][101:]])
    for number, words in enumerate([*texts, [], []]):
        project.write(f"{number}.txt", " ".join(words))
    done = project.python(EXAMPLE, *(f"{number}.txt" for number in range(9)))
    assert done.stdout.split()[1:] == ["2.txt", "6.txt"], done.stdout

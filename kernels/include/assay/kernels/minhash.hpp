#pragma once

// Weighted MinHash, by Ioffe's consistent weighted sampling (2010). For sample s and each entry (d, w) of a row:
//
//   t = floor(ln(w) / r[s,d] + beta[s,d]),  ln_a = ln_c[s,d] - (t - beta[s,d]) r[s,d] - r[s,d]
//
// and the hash is the (d, t) with the least ln_a. minhasher.hpp hashes matrices in host memory.
//
// Contracts
// - The lowest column wins a tie. Columns may be in any order; one that is repeated counts with its largest weight.
// - An entry is skipped unless its weight is positive and finite and its column is below `dim`. A row with nothing
//   left gives (-1, 0).
// - Arithmetic is f32, rounded at each step as NumPy does. Both algorithms give the same bits on every run.
// - If `row_ptr` decreases or leaves [0, nnz], or the tables aren't finite with r > 0, the hashes are unspecified.
//   Nothing is read or written out of bounds.
// - Calls neither allocate nor synchronise, so graphs can capture them.

#include <cstdint>

#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

inline constexpr std::int64_t max_minhash_samples = 65'535;

struct MinHashTablesArgs {
  std::int64_t dim = 0;
  std::int64_t samples = 0;
  std::uint64_t seed = 0;
  float* r = nullptr;     ///< [samples,dim], Gamma(2,1)
  float* ln_c = nullptr;  ///< [samples,dim], the logarithm of a Gamma(2,1)
  float* beta = nullptr;  ///< [samples,dim], Uniform(0,1)
};

/// The philox tables, in device memory. Each entry is a function of seed, sample and column alone, which
/// kernels/minhash/README.md defines and which will never change. Needs no workspace.
Status minhash_tables(const MinHashTablesArgs& args, Workspace workspace, Stream stream);

/// The tables of datasketch's `WeightedMinHashGenerator(dim, samples, seed)`, in host memory. The seed is below 2^32.
Status datasketch_tables(const MinHashTablesArgs& args);

enum class MinHashAlgorithm {
  tuned,
  simple,  ///< A thread for each hash, which tries every entry
};

/// Tensors are contiguous device memory.
struct MinHashArgs {
  MinHashAlgorithm algorithm = MinHashAlgorithm::tuned;
  std::int64_t rows = 0;
  std::int64_t nnz = 0;
  std::int64_t dim = 0;  ///< Below 2^31
  std::int64_t samples = 0;

  const float* weights = nullptr;         ///< [nnz]
  const std::int32_t* cols = nullptr;     ///< [nnz]
  const std::int64_t* row_ptr = nullptr;  ///< [rows + 1]
  std::int32_t* hashes = nullptr;         ///< [rows,samples,2]

  /// [samples,dim] each. Only `minhash_prepare` and the simple algorithm read them.
  const float* r = nullptr;
  const float* ln_c = nullptr;
  const float* beta = nullptr;

  Workspace prepared{};    ///< `minhash_prepared_bytes`, which serve any number of matrices
  std::uint64_t seed = 0;  ///< For `weighted_minhash_seeded`
};

/// Both are 0 for sizes that the calls refuse. The workspace is about `nnz * samples / 43` bytes.
std::size_t minhash_workspace_bytes(const MinHashArgs& args);
std::size_t minhash_prepared_bytes(const MinHashArgs& args);

/// Writes `prepared` from the tables. Needs no workspace and no matrix.
Status minhash_prepare(const MinHashArgs& args, Workspace workspace, Stream stream);

Status weighted_minhash(const MinHashArgs& args, Workspace workspace, Stream stream);

/// The hashes that the philox tables of `seed` give, with no tables in memory.
Status weighted_minhash_seeded(const MinHashArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels

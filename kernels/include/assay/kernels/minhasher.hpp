#pragma once

// Weighted MinHash from host memory to host memory, for matrices of any size. minhash.hpp defines the hashes.

#include <memory>
#include <string>
#include <vector>

#include "assay/kernels/indices.hpp"
#include "assay/kernels/minhash.hpp"

namespace assay::kernels {

/// Tables in host memory, which can be kept in a file.
struct MinHashTables {
  std::int64_t dim = 0;
  std::int64_t samples = 0;
  std::vector<float> values;  ///< [3,samples,dim]: r, ln_c and beta

  /// Each leaves the tables as they were if it fails.
  Status generate_datasketch(std::int64_t new_dim, std::int64_t new_samples, std::uint32_t seed);
  Status generate_philox(std::int64_t new_dim, std::int64_t new_samples, std::uint64_t seed, int device = 0);

  /// The file is a .npy of `values`, as `numpy.save(path, numpy.stack([r, ln_c, beta]))` writes for f32 tables.
  Status load(const std::string& path);
  Status save(const std::string& path) const;
};

/// Compressed sparse rows in host memory.
struct HostCsr {
  std::int64_t rows = 0;
  std::int64_t nnz = 0;
  const float* weights = nullptr;         ///< [nnz]
  const std::int32_t* cols = nullptr;     ///< [nnz]
  const std::int64_t* row_ptr = nullptr;  ///< [rows + 1]
};

struct MinHasherOptions {
  std::vector<int> devices{0};  ///< Each takes an equal share of the non-zeros. One may be listed twice

  /// Each lane is a thread and a stream, so that some copy while others compute.
  int lanes_per_device = 8;

  /// The entries that a stream worker, or lane, takes at once, at least twice the samples. Beside the tables, a lane
  /// holds about (13 + samples / 43) bytes of device memory for each, and 13 of pinned memory.
  std::int64_t chunk_entries = 1 << 19;
};

/// One thread uses a hasher at a time. A `create` that fails leaves it as it was.
class MinHasher {
 public:
  MinHasher();
  MinHasher(MinHasher&& other) noexcept;
  MinHasher& operator=(MinHasher&& other) noexcept;
  ~MinHasher();

  /// Prepares the tables on each device. They aren't needed afterwards.
  Status create(const MinHashTables& tables, const MinHasherOptions& options = {});

  /// Gives the hashes of the philox tables, without any.
  Status create_seeded(std::int64_t dim, std::int64_t samples, std::uint64_t seed,
                       const MinHasherOptions& options = {});

  /// Writes `hashes` [rows,samples,2] of 32 or 64 bits, and returns when they are there. A `row_ptr` that decreases or
  /// leaves [0, nnz], a column outside [0, dim), or a weight that is negative or not finite is refused; `hashes` is
  /// then unspecified.
  Status hash(const HostCsr& matrix, Indices hashes);

  /// The row for which the last `hash` was refused, or -1.
  [[nodiscard]] std::int64_t refused_row() const { return refused_row_; }

 private:
  struct Shard;
  Status create(const MinHashArgs& setting, const MinHashTables* tables, const MinHasherOptions& options);

  std::vector<Shard> shards_;
  std::int64_t refused_row_ = -1;
};

}  // namespace assay::kernels

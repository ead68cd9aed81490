#pragma once

#include "assay/kernels/context.hpp"
#include "assay/kernels/memory.hpp"
#include "assay/kernels/minhasher.hpp"

namespace assay::kernels::minhash {

struct RowStatus {
  Status status;
  std::int64_t row = -1;  ///< The one that was refused, if any
};

/// A stream with buffers of a fixed size, through which one thread hashes a chunk of rows at a time.
class StreamWorker {
 public:
  /// `setting` holds the sizes of the tables, and either `prepared` or the seed.
  Status create(int device, const MinHashArgs& setting, bool seeded, std::int64_t chunk_entries);

  /// The end of the chunk that starts at `first`: as many rows as fit, or one that doesn't.
  [[nodiscard]] std::int64_t chunk_end(const HostCsr& matrix, std::int64_t first, std::int64_t end) const;

  RowStatus hash(const HostCsr& matrix, std::int64_t first, std::int64_t end, Indices hashes);

 private:
  struct Arrays {
    std::int64_t* row_ptr;
    float* weights;
    std::int32_t* cols;
    std::int32_t* hashes;
    std::size_t bytes;
  };

  [[nodiscard]] Arrays arrays_in(void* memory) const;
  RowStatus stage(const HostCsr& matrix, std::int64_t first, std::int64_t count, std::int64_t place);
  Status hash_staged(std::int64_t rows);
  RowStatus hash_huge_row(const HostCsr& matrix, std::int64_t row);
  std::int64_t keep_winners(std::int64_t count);

  MinHashArgs largest_chunk_;
  bool seeded_ = false;
  Context context_;
  PinnedBuffer pinned_;
  DeviceBuffer device_, workspace_;
  Arrays staged_{};
};

}  // namespace assay::kernels::minhash

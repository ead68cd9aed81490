#include "kernels/minhash/stream_worker.hpp"

#include <algorithm>
#include <cfloat>
#include <map>

#include "kernels/common/arena.hpp"
#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels::minhash {

Status StreamWorker::create(int device, const MinHashArgs& setting, bool seeded, std::int64_t chunk_entries) {
  seeded_ = seeded;
  largest_chunk_ = setting;
  largest_chunk_.nnz = std::max(chunk_entries, 2 * setting.samples + 1);
  largest_chunk_.rows = std::max<std::int64_t>(1, largest_chunk_.nnz * 5 / 8 / (setting.samples + 1));
  ASSAY_TRY(context_.create(device));
  ASSAY_TRY(pinned_.allocate(arrays_in(nullptr).bytes));
  ASSAY_TRY(device_.allocate(device, pinned_.bytes()));
  staged_ = arrays_in(pinned_.data());
  return workspace_.allocate(device, minhash_workspace_bytes(largest_chunk_));
}

StreamWorker::Arrays StreamWorker::arrays_in(void* memory) const {
  Arena arena(memory);
  return {.row_ptr = arena.take<std::int64_t>(largest_chunk_.rows + 1),
          .weights = arena.take<float>(largest_chunk_.nnz),
          .cols = arena.take<std::int32_t>(largest_chunk_.nnz),
          .hashes = arena.take<std::int32_t>(2 * largest_chunk_.rows * largest_chunk_.samples),
          .bytes = arena.used()};
}

std::int64_t StreamWorker::chunk_end(const HostCsr& matrix, std::int64_t first, std::int64_t end) const {
  const std::int64_t* ends = matrix.row_ptr + first + 1;
  const std::int64_t fitting = std::upper_bound(ends, ends + std::min(largest_chunk_.rows, end - first),
                                                matrix.row_ptr[first] + largest_chunk_.nnz) -
                               ends;
  return first + std::max<std::int64_t>(fitting, 1);
}

/// Checks entries as it copies them, so that they are read from memory once.
RowStatus StreamWorker::stage(const HostCsr& matrix, std::int64_t first, std::int64_t count, std::int64_t place) {
  const float* __restrict weights = matrix.weights + first;
  const std::int32_t* __restrict cols = matrix.cols + first;
  float* __restrict staged_weights = staged_.weights + place;
  std::int32_t* __restrict staged_cols = staged_.cols + place;
  const auto column_is_bad = [dim = static_cast<std::uint32_t>(largest_chunk_.dim)](std::int32_t column) {
    return static_cast<std::uint32_t>(column) >= dim;
  };
  const auto weight_is_bad = [](float weight) {
    return static_cast<int>(!(weight >= 0)) | static_cast<int>(weight > FLT_MAX);
  };
  int any_bad = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    staged_weights[i] = weights[i];
    staged_cols[i] = cols[i];
    any_bad |= static_cast<int>(column_is_bad(cols[i])) | weight_is_bad(weights[i]);
  }
  for (std::int64_t i = 0; any_bad != 0 && i < count; ++i) {
    if (!column_is_bad(cols[i]) && !weight_is_bad(weights[i])) continue;
    const char* cause = column_is_bad(cols[i]) ? "a column is outside [0, dim)" : "a weight is negative or not finite";
    return {{Status::Code::invalid_argument, "MinHasher::hash", cause},
            std::upper_bound(matrix.row_ptr, matrix.row_ptr + matrix.rows + 1, first + i) - matrix.row_ptr - 1};
  }
  return {};
}

Status StreamWorker::hash_staged(std::int64_t rows) {
  const Arrays there = arrays_in(device_.data());
  MinHashArgs args = largest_chunk_;
  args.rows = rows;
  args.nnz = staged_.row_ptr[rows];
  args.row_ptr = there.row_ptr;
  args.weights = there.weights;
  args.cols = there.cols;
  args.hashes = there.hashes;
  Stream stream = context_.stream();
  ASSAY_TRY(context_.activate());
  ASSAY_TRY(copy_async(there.row_ptr, staged_.row_ptr, (rows + 1) * sizeof(std::int64_t), stream));
  ASSAY_TRY(copy_async(there.weights, staged_.weights, args.nnz * sizeof(float), stream));
  ASSAY_TRY(copy_async(there.cols, staged_.cols, args.nnz * sizeof(std::int32_t), stream));
  ASSAY_TRY((seeded_ ? weighted_minhash_seeded : weighted_minhash)(args, workspace_.as_workspace(), stream));
  ASSAY_TRY(copy_async(staged_.hashes, there.hashes, 2 * rows * args.samples * sizeof(std::int32_t), stream));
  return context_.synchronize();
}

/// Leaves staged only the entries that some sample picked, and says how many they are.
std::int64_t StreamWorker::keep_winners(std::int64_t count) {
  std::map<std::int32_t, float> winners;
  for (std::int64_t sample = 0; sample < largest_chunk_.samples; ++sample) winners[staged_.hashes[2 * sample]] = 0;
  winners.erase(-1);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto winner = winners.find(staged_.cols[i]);
    if (winner != winners.end()) winner->second = std::max(winner->second, staged_.weights[i]);
  }
  std::int64_t kept = 0;
  for (const auto& [column, weight] : winners) {
    staged_.cols[kept] = column;
    staged_.weights[kept++] = weight;
  }
  return kept;
}

/// A row's picks are among the picks of its parts, so each part is hashed together with the winners so far.
RowStatus StreamWorker::hash_huge_row(const HostCsr& matrix, std::int64_t row) {
  std::int64_t held = 0;
  for (std::int64_t next = matrix.row_ptr[row]; next < matrix.row_ptr[row + 1];) {
    if (held > 0) held = keep_winners(held);
    const std::int64_t count = std::min(largest_chunk_.nnz - held, matrix.row_ptr[row + 1] - next);
    if (const RowStatus staging = stage(matrix, next, count, held); !staging.status.ok()) return staging;
    next += count;
    held += count;
    staged_.row_ptr[0] = 0;
    staged_.row_ptr[1] = held;
    if (const Status status = hash_staged(1); !status.ok()) return {status};
  }
  return {};
}

RowStatus StreamWorker::hash(const HostCsr& matrix, std::int64_t first, std::int64_t end, Indices hashes) {
  const std::int64_t start = matrix.row_ptr[first];
  const std::int64_t count = matrix.row_ptr[end] - start;
  RowStatus result = count > largest_chunk_.nnz ? hash_huge_row(matrix, first) : stage(matrix, start, count, 0);
  if (result.status.ok() && count <= largest_chunk_.nnz) {
    std::transform(matrix.row_ptr + first, matrix.row_ptr + end + 1, staged_.row_ptr,
                   [=](std::int64_t offset) { return offset - start; });
    result.status = hash_staged(end - first);
  }
  if (!result.status.ok()) return result;
  const auto deliver = [&, each = 2 * largest_chunk_.samples](auto* all) {
    std::copy_n(staged_.hashes, (end - first) * each, all + first * each);
  };
  hashes.is_wide() ? deliver(hashes.wide()) : deliver(hashes.narrow());
  return result;
}

}  // namespace assay::kernels::minhash

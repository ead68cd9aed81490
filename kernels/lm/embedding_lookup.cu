// The forward pass of an embedding.

#include "assay/kernels/embedding.hpp"
#include "kernels/common/assertion.cuh"
#include "kernels/lm/embedding_sizes.hpp"
#include "kernels/tensor/mover.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;

/// Rows that are looked up many times are read from memory once if a slice of the table's columns stays in L2. Slices
/// that aren't whole, aligned multiples of 256 bytes lose more than that saves.
std::int64_t slice_slots(const EmbeddingArgs& args) {
  const std::int64_t fitting =
      device_attribute(cudaDevAttrL2CacheSize, 0) / 2 / 256 / std::max<std::int64_t>(args.vocab, 1);
  const bool whole_lines = (args.dim * element_bytes(args.type) | reinterpret_cast<std::uintptr_t>(args.y)) % 256 == 0;
  return args.batch > args.vocab && fitting > 0 && whole_lines ? 16 * fitting : INT64_MAX;
}

template <class T, class Id>
IndexedRoute<T, Id> rows_by_id(const EmbeddingArgs& args, const Id* ids) {
  return {.source = static_cast<const T*>(args.table),
          .target = static_cast<T*>(args.y),
          .source_index = ids,
          .target_index = nullptr,
          .source_rows = args.vocab,
          .target_rows = args.batch,
          .length = args.dim,
          .zeros_for_missing = true,
          .runs = args.batch,
          .max_slice_slots = slice_slots(args)};
}

template <class T, class Id>
struct AssertingRoute {
  IndexedRoute<T, Id> rows;

  __device__ Slot<T> find(std::int64_t slot) const {
    const Slot<T> found = rows.find(slot);
    if (found.source == nullptr) fail_assertion("every id is a row of the table", "embedding");
    return found;
  }
};

/// Rows of whole packs need little of the mover's arithmetic, which is its limit when the table lies in L2.
template <int each>
__global__ __launch_bounds__(threads) void whole_packs_kernel(EmbeddingArgs args, BasicDivisor<int> row_packs,
                                                              int count) {
  grid_dependency_sync();
  const int first = blockIdx.x * each * threads + threadIdx.x;
  std::int64_t ids[each];
  int columns[each];
  uint4 packs[each];
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const auto [row, column] = row_packs.divide(min(first + i * threads, count - 1));
    ids[i] = args.ids.at(row);
    columns[i] = column;
  }
  bool are_rows = true;
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const bool is_row = ids[i] >= 0 && ids[i] < args.vocab;
    packs[i] = is_row ? static_cast<const uint4*>(args.table)[ids[i] * row_packs.value() + columns[i]] : uint4{};
    are_rows &= is_row;
  }
#pragma unroll
  for (int i = 0; i < each; ++i) {
    if (first + i * threads < count) static_cast<uint4*>(args.y)[first + i * threads] = packs[i];
  }
  if (!are_rows && args.asserts_ids) fail_assertion("every id is a row of the table", "embedding");
}

/// False, with nothing queued, unless the rows are aligned and need no slicing.
bool queue_whole_packs(Launcher& launcher, const EmbeddingArgs& args) {
  constexpr int most_each = 4;
  const std::int64_t row_bytes = args.dim * element_bytes(args.type);
  const std::int64_t row_packs = row_bytes / sizeof(uint4);
  const std::int64_t count = args.batch * row_packs;
  const auto low_bits =
      reinterpret_cast<std::uintptr_t>(args.table) | reinterpret_cast<std::uintptr_t>(args.y) | row_bytes;
  if (low_bits % sizeof(uint4) != 0 || count > INT_MAX / 2 || slice_slots(args) < row_packs) return false;
  const bool is_one_wave = count <= 2048 * Launcher::multiprocessors();
  launcher.launch(is_one_wave ? whole_packs_kernel<1> : whole_packs_kernel<most_each>,
                  ceil_div(count, threads * (is_one_wave ? 1 : most_each)), threads, args, BasicDivisor<int>(row_packs),
                  static_cast<int>(count));
  return true;
}

template <class T, class Id>
void queue_lookup(Launcher& launcher, const EmbeddingArgs& args, const Id* ids) {
  const IndexedRoute<T, Id> rows = rows_by_id<T>(args, ids);
  args.asserts_ids ? move_slots<T>(launcher, AssertingRoute<T, Id>{rows}, rows.slots()) : rows.move(launcher);
}

}  // namespace

Status embedding(const EmbeddingArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE(embedding_sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(table, args.vocab * args.dim);
  ASSAY_REQUIRE_TENSOR(ids, args.batch * args.dim);
  ASSAY_REQUIRE_TENSOR(y, args.batch * args.dim);
  Launcher launcher(__func__, stream);
  if (queue_whole_packs(launcher, args)) return launcher.status();
  with_bits_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    args.ids.is_wide() ? queue_lookup<T>(launcher, args, args.ids.wide())
                       : queue_lookup<T>(launcher, args, args.ids.narrow());
  });
  return launcher.status();
}

}  // namespace assay::kernels

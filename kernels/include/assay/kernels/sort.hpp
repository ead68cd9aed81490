#pragma once

// Stable sorting and top-k along an axis shorter than 2^31. NaN ranks above +inf, all NaNs tie, and -0 ties with +0.
// Values keep their bits. See also tensor.hpp.

#include "assay/kernels/extents.hpp"
#include "assay/kernels/indices.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

/// Every method gives the same result.
enum class SortMethod {
  automatic,
  queue,         ///< A warp keeps the best so far in a sorted list. For k up to `max_queue_k`
  radix_select,  ///< A block gathers candidates past a rising bar. For k up to `max_radix_select_k`
  block_sort,    ///< A radix sort in shared memory, then merges if the axis is too long for that
  cub,           ///< CUB's radix sort
  tournament,    ///< A block looks into the groups with the best winners. For k up to `max_tournament_k`
  cluster,       ///< On Hopper, a cluster of blocks selects by digits. For k up to `max_cluster_select_k`
};

inline constexpr std::int64_t max_queue_k = 256;
inline constexpr std::int64_t max_radix_select_k = 2048;
inline constexpr std::int64_t max_tournament_k = 4096;
inline constexpr std::int64_t max_cluster_select_k = 4096;

/// How a selection cuts few long lines into pieces, each for one team: a warp of the queue, or a block of radix select.
struct PieceTuning {
  int teams_wanted;
  int min_piece;        ///< At least 16
  int min_piece_per_k;  ///< At least 2
};

/// How a tournament groups a line's elements.
struct TournamentTuning {
  int finalists;        ///< Levels are added until the last has no more winners than this. At least 16
  int finalists_per_k;  ///< The same, if that is more. At least 2
  int reread;           ///< Groups are so small that k of them hold about this many elements
};

/// Measured on an H100 SXM. `assay tune tune/topk` makes this table for another card.
struct SelectionTuning {
  PieceTuning queue{2048, 2048, 32};
  PieceTuning radix_select{128, 16384, 16};
  TournamentTuning tournament{10240, 4, 16384};
};

struct SortArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of x
  int axis = -1;
  bool descending = true;
  std::int64_t k = -1;  ///< The outputs' length along the axis. -1 stands for all of it
  SortMethod method = SortMethod::automatic;
  const void* x = nullptr;
  const std::int32_t* payload = nullptr;  ///< Optional, and shaped as x. It then takes the place of the positions
  void* values = nullptr;
  Indices indices = nullptr;
  SelectionTuning tuning{};
};

/// For the current device.
std::size_t sort_workspace_bytes(const SortArgs& args);
Status sort(const SortArgs& args, Workspace workspace, Stream stream);

struct TopkArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of x
  int axis = -1;
  std::int64_t k = 1;
  SortMethod method = SortMethod::automatic;
  const void* x = nullptr;
  void* values = nullptr;
  Indices indices = nullptr;
  SelectionTuning tuning{};
  /// If false, a line gets the same k results in an order that is unspecified, and may change from call to call.
  bool sorted = true;
};

/// For the current device.
std::size_t topk_workspace_bytes(const TopkArgs& args);

/// The first k of the descending sort.
Status topk(const TopkArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels

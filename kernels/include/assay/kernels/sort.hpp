#pragma once

// Stable sorting and top-k along an axis shorter than 2^31. NaN ranks above +inf, all NaNs tie, and -0 ties with +0.
// Values keep their bits. See also tensor.hpp.

#include "assay/kernels/extents.hpp"
#include "assay/kernels/indices.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

/// Every method gives the same result. One that the device or the axis's stride rules out counts as `automatic`.
enum class SortMethod {
  automatic,
  queue,            ///< A warp keeps the best so far in a sorted list
  radix_select,     ///< A block gathers candidates past a rising bar
  block_sort,       ///< A radix sort in shared memory, then merges if the axis is too long for that
  cub,              ///< CUB's radix sort
  tournament,       ///< A block looks into the groups with the best winners
  cluster,          ///< On Hopper, a cluster of blocks selects by digits
  counting,         ///< An element's rank is the number that come before it
  network,          ///< A few lanes merge sorted runs of k, along the last axis
  cluster_maximum,  ///< On Hopper, a cluster of blocks finds the first, along the last axis
  warp_sort,        ///< A warp's sorting network
  onesweep,         ///< A radix sort by the whole card, of one line after another
  threshold,        ///< The whole card finds the k-th by digits, and what reaches it is sorted
};

inline constexpr SortMethod last_sort_method = SortMethod::threshold;

inline constexpr std::int64_t max_queue_k = 256;
inline constexpr std::int64_t max_radix_select_k = 2048;
inline constexpr std::int64_t max_tournament_k = 4096;
inline constexpr std::int64_t max_cluster_select_k = 4096;
inline constexpr int max_counted_length = 80;
inline constexpr int max_network_select_length = 1024;
inline constexpr int max_network_select_k = 32;
inline constexpr int max_warp_sort_length = 2048;
inline constexpr int max_onesweep_length = (1 << 30) - (1 << 16);

/// Why a call refuses that method for an axis of that length, or null.
constexpr const char* objection_to(SortMethod method, std::int64_t length, std::int64_t k) {
  const auto unless = [](bool holds, const char* cause) { return holds ? nullptr : cause; };
  switch (method) {
    case SortMethod::queue:
      return unless(k <= max_queue_k, "k is too large for the queue");
    case SortMethod::radix_select:
      return unless(k <= max_radix_select_k, "k is too large for radix select");
    case SortMethod::tournament:
      return unless(k <= max_tournament_k, "k is too large for the tournament");
    case SortMethod::cluster:
      return unless(k <= max_cluster_select_k, "k is too large for a cluster");
    case SortMethod::counting:
      return unless(length <= max_counted_length, "the axis is too long for counting");
    case SortMethod::network:
      return unless(length <= max_network_select_length && k <= max_network_select_k,
                    "the axis or k is too large for a network");
    case SortMethod::cluster_maximum:
      return unless(k == 1 && length < 1 << 30, "a cluster's maximum takes a k of 1, and an axis below 2^30");
    case SortMethod::warp_sort:
      return unless(length <= max_warp_sort_length, "the axis is too long for a warp");
    case SortMethod::onesweep:
      return unless(length <= max_onesweep_length, "the axis is too long for onesweep");
    case SortMethod::threshold:
      return unless(k < length && length > max_network_select_length, "a threshold takes part of a long axis");
    default:
      return nullptr;
  }
}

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

struct IntegerSortArgs {
  int bytes = 4;  ///< Of an element: 1, 2, 4 or 8
  bool is_signed = true;
  Extents shape;
  int axis = -1;
  bool descending = true;
  std::int64_t k = -1;
  const void* x = nullptr;
  void* values = nullptr;
  Indices indices = nullptr;
};

/// As for `sort`.
std::size_t sort_integers_workspace_bytes(const IntegerSortArgs& args);
Status sort_integers(const IntegerSortArgs& args, Workspace workspace, Stream stream);

struct SortBackwardArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of x
  int axis = -1;
  std::int64_t k = -1;
  ConstIndices indices = nullptr;  ///< The positions that `sort` or `topk` gave
  const void* d_values = nullptr;
  void* d_x = nullptr;  ///< Written whole, zeros included
};

/// Needs no workspace.
Status sort_backward(const SortBackwardArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels

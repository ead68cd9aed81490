// The limits are where the times of two kernels cross on an H100 SXM or an H200. `assay run perf/grid` times the
// rivals.

#include <algorithm>
#include <map>

#include "kernels/select/ranking_choice.cuh"
#include "kernels/select/tuning.hpp"

namespace assay::kernels {
namespace {

/// The memory's peak, in GB/s. The driver is slow to give a clock rate, so the answers are kept.
double bandwidth_per_multiprocessor() {
  int device = 0;
  cudaGetDevice(&device);
  thread_local std::map<int, double> answers;
  const auto [answer, is_new] = answers.try_emplace(device);
  if (is_new) {
    const double transfers = 2e3 * device_attribute(cudaDevAttrMemoryClockRate, 0);
    const double bytes_each = device_attribute(cudaDevAttrGlobalMemoryBusWidth, 0) / 8.0;
    answer->second = transfers * bytes_each / 1e9 / Launcher::multiprocessors();
  }
  return answer->second;
}

class Choice {
 public:
  explicit Choice(const Ranking& ranking)
      : ranking_(ranking),
        length_(ranking.in.length),
        k_(ranking.k),
        is_narrow_(ranking.type != FloatType::f32),
        lines_per_sm_(static_cast<double>(ranking.lines) / Launcher::multiprocessors()) {}

  SortMethod best() const {
    if (ranking_.out.inner.value() > 1) return for_strided_lines();
    return length_ <= max_network_select_length ? for_short_lines() : for_long_lines();
  }

 private:
  SortMethod for_strided_lines() const {
    if (length_ <= (k_ > warp_lanes ? max_counted_length : 48)) return SortMethod::counting;
    if (k_ <= warp_lanes || (k_ <= max_strided_queue_k && length_ >= 8 * k_)) return SortMethod::queue;
    return length_ <= max_network_select_length ? SortMethod::warp_sort : for_large_k();
  }

  /// With few lines, what counts is how long one takes.
  SortMethod for_short_lines() const {
    const bool few = lines_per_sm_ <= 8;
    const bool many = lines_per_sm_ >= 128;
    if (length_ <= (!many || k_ > warp_lanes ? 48 : k_ > 8 ? 16 : 12)) return SortMethod::counting;
    if (lines_per_sm_ <= 24 && length_ <= (is_narrow_ && k_ <= 8 ? 64 : 128)) return SortMethod::warp_sort;
    if (few && length_ <= (is_narrow_ && k_ <= 8 ? 128 : 256)) return SortMethod::warp_sort;
    if (k_ <= 8) return is_narrow_ || length_ <= (many ? 256 : 128) ? SortMethod::network : SortMethod::queue;
    if (k_ <= max_network_select_k && (is_narrow_ ? length_ <= 512 || !many : length_ <= 64 && many))
      return SortMethod::network;
    if (k_ <= warp_lanes && length_ > 512 && !few) return SortMethod::queue;
    if (lines_per_sm_ > 1 || length_ <= 512) return SortMethod::warp_sort;
    return k_ <= 64 ? SortMethod::radix_select : SortMethod::block_sort;
  }

  SortMethod for_long_lines() const {
    const bool fits_cluster = length_ <= (1 << 19) || (lines_per_sm_ >= 0.125 && length_ < 1 << 30);
    const bool queues_find_maxima =
        is_narrow_ && (length_ <= max_warp_sort_length ? lines_per_sm_ >= 40 : lines_per_sm_ >= 12 && length_ > 20000);
    if (k_ == 1 && fits_cluster && has_clusters() && !queues_find_maxima) return SortMethod::cluster_maximum;
    return suits_queue() ? SortMethod::queue : for_large_k();
  }

  /// A line gets only a warp, so there must be many.
  bool suits_queue() const {
    if (length_ <= max_warp_sort_length) return k_ <= 64 && lines_per_sm_ >= (k_ <= 16 ? 3.5 : k_ <= 32 ? 6 : 40);
    return k_ <= 32 && lines_per_sm_ >= 12 && length_ <= longest_for_queue();
  }

  int longest_for_queue() const {
    if (is_narrow_) return k_ <= 16 || lines_per_sm_ >= 40 ? INT_MAX : 45000;
    // Radix selection reads memory more efficiently, but only a slower memory leaves it the time to compute.
    const bool memory_outruns_radix = bandwidth_per_multiprocessor() > radix_select_limits.max_gb_s_per_sm;
    return memory_outruns_radix && k_ <= 16 && lines_per_sm_ >= 20 ? 45000 : 16384;
  }

  SortMethod for_large_k() const {
    if (cluster_leads() && suits_cluster_select(ranking_)) return SortMethod::cluster;
    const SortMethod wanted = length_ <= max_warp_sort_length ? for_medium_lines() : for_lines_beyond_a_warp();
    if (wanted != SortMethod::tournament || suits_tournament(ranking_)) return wanted;
    return k_ <= max_radix_select_k && length_ >= 4 * k_ ? SortMethod::radix_select : whole_sort();
  }

  SortMethod for_medium_lines() const {
    const bool few = lines_per_sm_ <= 1;
    if (k_ <= 32 && !few) return SortMethod::radix_select;
    if (k_ <= 256) return lines_per_sm_ >= 12 && length_ <= 1536 ? SortMethod::warp_sort : SortMethod::tournament;
    if (lines_per_sm_ > (is_narrow_ ? 6 : 2.5)) return SortMethod::warp_sort;
    const bool sorts = is_narrow_ ? k_ > 512 || lines_per_sm_ > 2.5 : k_ > 1024 && !few;
    return sorts ? SortMethod::block_sort : SortMethod::tournament;
  }

  SortMethod for_lines_beyond_a_warp() const {
    if (length_ / 4 < k_) {
      const bool plays = length_ / 5 > k_ / 2 || (!is_narrow_ && k_ <= 2048);
      return plays ? SortMethod::tournament : whole_sort();
    }
    // Radix selection can't guess its bar where so much of a line is wanted.
    const bool is_dense = length_ / 8 < k_ && k_ > (lines_per_sm_ <= 2 ? 400 : lines_per_sm_ <= 6 ? 512 : 1024);
    const bool plays = k_ > max_radix_select_k || is_dense || length_ > longest_for_one_block();
    return plays ? SortMethod::tournament : SortMethod::radix_select;
  }

  SortMethod whole_sort() const {
    if (length_ <= max_warp_sort_length && lines_per_sm_ > 2) return SortMethod::warp_sort;
    const auto lines = static_cast<double>(ranking_.lines);
    if (length_ <= std::min(49152 * lines * lines, 0x1p20)) return SortMethod::block_sort;
    return length_ <= max_onesweep_length ? SortMethod::onesweep : SortMethod::cub;
  }

  template <class Bound, std::size_t count>
  static std::ptrdiff_t place(const Bound (&bounds)[count], Bound value) {
    return std::lower_bound(bounds, bounds + count, value) - bounds;
  }

  bool cluster_leads() const {
    const auto& limits = cluster_select_limits;
    const auto [above, up_to] = limits.lengths[place(limits.lines_per_sm, lines_per_sm_)][place(limits.k, k_)];
    return length_ > 1024 * above && length_ <= 1024 * up_to;
  }

  std::int64_t longest_for_one_block() const {
    const auto& limits = radix_select_limits;
    const auto& lengths = is_narrow_ ? limits.narrow_lengths : limits.wide_lengths;
    return std::int64_t{1024} * lengths[place(limits.lines_per_sm, lines_per_sm_)][place(limits.k, k_)];
  }

  const Ranking& ranking_;
  int length_, k_;
  bool is_narrow_;
  double lines_per_sm_;
};

bool can_run(SortMethod method, const Ranking& ranking) {
  if (objection_to(method, ranking.in.length, ranking.k) != nullptr) return false;
  const bool is_contiguous = ranking.in.inner.value() == 1 && ranking.out.inner.value() == 1;
  if (method == SortMethod::network) return is_contiguous;
  if (method == SortMethod::cluster_maximum) return is_contiguous && has_clusters();
  if (method == SortMethod::tournament) return suits_tournament(ranking);
  return method == SortMethod::cluster ? suits_cluster_select(ranking) : method != SortMethod::automatic;
}

}  // namespace

SortMethod choose_method(const Ranking& ranking, SortMethod asked) {
  return can_run(asked, ranking) ? asked : Choice(ranking).best();
}

int runs_to_fill_device(const Ranking& ranking) {
  const int shortest_run = ranking.in.length <= 32768 ? 2048 : 8192;
  const std::int64_t most =
      std::min<std::int64_t>(Launcher::multiprocessors() / ranking.lines, ranking.in.length / shortest_run);
  return power_of_two_for(most / 2 + 1, 64);
}

}  // namespace assay::kernels

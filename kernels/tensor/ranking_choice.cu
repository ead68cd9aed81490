// The limits are where the times of two kernels cross on an H100 SXM. `assay run perf/grid` times the rivals.

#include <algorithm>

#include "kernels/tensor/ranking_choice.cuh"

namespace assay::kernels {
namespace {

class Choice {
 public:
  explicit Choice(const Ranking& ranking)
      : ranking_(ranking),
        length_(ranking.in.length),
        k_(ranking.k),
        is_narrow_(ranking.type != FloatType::f32),
        lines_per_sm_(static_cast<double>(ranking.lines) / Launcher::multiprocessors()) {}

  Step best() const {
    if (ranking_.in.inner.value() > 1) return for_strided_lines();
    return length_ <= max_network_select_length ? for_short_lines() : for_long_lines();
  }

 private:
  Step for_strided_lines() const {
    if (length_ <= (k_ > warp_lanes ? max_counted_length : 48)) return Step::counting_sort;
    if (k_ <= warp_lanes || (k_ <= max_strided_queue_k && length_ >= 8 * k_)) return Step::queue;
    return length_ <= max_network_select_length ? Step::warp_sort : for_large_k();
  }

  /// With few lines, what counts is how long one takes.
  Step for_short_lines() const {
    const bool few = lines_per_sm_ <= 8;
    const bool many = lines_per_sm_ >= 128;
    if (length_ <= (many ? 12 : 48) || (length_ <= 48 && k_ > warp_lanes)) return Step::counting_sort;
    if (few && length_ <= (is_narrow_ && k_ <= 8 ? 128 : 256)) return Step::warp_sort;
    if (k_ <= 8) return is_narrow_ || length_ <= (many ? 256 : 128) ? Step::network_select : Step::queue;
    if (k_ <= max_network_select_k && (is_narrow_ ? length_ <= 512 || !many : length_ <= 64 && many))
      return Step::network_select;
    if (k_ <= warp_lanes && length_ > 512 && !few) return Step::queue;
    return lines_per_sm_ <= 1 && length_ > 512 ? Step::block_sort : Step::warp_sort;
  }

  Step for_long_lines() const {
    const bool fits_cluster = length_ <= (1 << 19) || (lines_per_sm_ >= 0.125 && length_ < 1 << 30);
    if (k_ == 1 && fits_cluster && has_clusters()) return Step::cluster_maximum;
    const bool fills_warps = lines_per_sm_ >= 12;
    if (k_ <= 16 && (fills_warps ? is_narrow_ || length_ <= 8192 : lines_per_sm_ >= 1.5 && length_ <= 2048))
      return Step::queue;
    if (k_ <= 64 && fills_warps && length_ <= 2048) return Step::queue;
    if (k_ <= 64 && fills_warps && is_narrow_ && length_ >= 65536) return Step::queue;
    return for_large_k();
  }

  Step for_large_k() const {
    const bool few = lines_per_sm_ <= 1;
    if (length_ <= max_warp_sort_length && k_ >= 128 && lines_per_sm_ > (k_ >= 512 ? 2 : 3)) return Step::warp_sort;
    const bool can_play = suits_tournament(ranking_);
    if (few && can_play && length_ <= max_warp_sort_length && k_ >= 128 && 2 * k_ <= length_) return Step::tournament;
    if (k_ <= most_radix_select_k && length_ >= 4 * k_ && !(can_play && length_ > longest_for_one_block()))
      return Step::radix_select;
    if (can_play && length_ >= (few ? 4 : is_narrow_ ? 8 : 4) * k_) return Step::tournament;
    if (length_ <= max_warp_sort_length && lines_per_sm_ > 2) return Step::warp_sort;
    const auto lines = static_cast<double>(ranking_.lines);
    if (length_ < std::min(49152 * lines * lines, 0x1p20)) return Step::block_sort;
    return length_ <= max_onesweep_length ? Step::onesweep : Step::cub_sort;
  }

  /// Beyond it a tournament wins, whose passes use the whole card however few the lines.
  int longest_for_one_block() const {
    if (lines_per_sm_ <= 0.5) return 24576;
    if (lines_per_sm_ <= 1.5) return is_narrow_ ? 32768 : 49152;
    const int for_large_k = k_ > 256 ? 4 : k_ > 64 ? 2 : 1;
    if (lines_per_sm_ <= 3) return (is_narrow_ ? 32768 : 98304) * for_large_k;
    if (is_narrow_ && k_ <= 256) return 65536 * for_large_k;
    return lines_per_sm_ <= 6 ? (1 << 18) * for_large_k : INT_MAX;
  }

  const Ranking& ranking_;
  int length_, k_;
  bool is_narrow_;
  double lines_per_sm_;
};

}  // namespace

Step choose_step(const Ranking& ranking, SortMethod method) {
  if (method == SortMethod::queue) return Step::queue;
  if (method == SortMethod::radix_select) return Step::radix_select;
  if (method == SortMethod::block_sort) return Step::block_sort;
  if (method == SortMethod::cub) return Step::cub_sort;
  if (method == SortMethod::tournament && suits_tournament(ranking)) return Step::tournament;
  return Choice(ranking).best();
}

int runs_to_fill_device(const Ranking& ranking) {
  const int shortest_run = ranking.in.length <= 32768 ? 2048 : 8192;
  const std::int64_t most =
      std::min<std::int64_t>(Launcher::multiprocessors() / ranking.lines, ranking.in.length / shortest_run);
  return power_of_two_for(most / 2 + 1, 64);
}

}  // namespace assay::kernels

#include <algorithm>
#include <map>

#include "kernels/select/choice_tree.hpp"
#include "kernels/select/ranking_choice.cuh"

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
  if (can_run(asked, ranking)) return asked;
  const choice::Lines lines(ranking.type, ranking.lines, ranking.in.length, ranking.k, ranking.in.inner.value() > 1,
                            Launcher::multiprocessors(), bandwidth_per_multiprocessor());
  for (const SortMethod method : choice::preferences_for(lines, choice::tree)) {
    // Nothing that long was measured, and merging such a line would take over a dozen passes.
    if (method == SortMethod::block_sort && ranking.in.length > max_onesweep_length) break;
    if (can_run(method, ranking)) return method;
  }
  return SortMethod::cub;
}

int runs_to_fill_device(const Ranking& ranking) {
  const int shortest_run = ranking.in.length <= 32768 ? 2048 : 8192;
  const std::int64_t most =
      std::min<std::int64_t>(Launcher::multiprocessors() / ranking.lines, ranking.in.length / shortest_run);
  return power_of_two_for(most / 2 + 1, 64);
}

}  // namespace assay::kernels

#pragma once

// Which kernel sorts or selects the fastest, by the lines' number, length, type and stride, and by k.

#include "kernels/select/ranking.cuh"

namespace assay::kernels {

enum class Step {
  counting_sort,
  network_select,
  cluster_maximum,
  cluster_select,
  queue,
  radix_select,
  tournament,
  warp_sort,
  block_sort,
  onesweep,
  cub_sort
};

/// On the current device.
Step choose_step(const Ranking& ranking, SortMethod method);

/// How many runs to cut each of a few lines into, before they are sorted and merged.
int runs_to_fill_device(const Ranking& ranking);

}  // namespace assay::kernels

#pragma once

// Which kernel sorts or selects the fastest, by the lines' number, length, type and stride, and by k.

#include "kernels/select/ranking.cuh"

namespace assay::kernels {

/// On the current device, and never `automatic`.
SortMethod choose_method(const Ranking& ranking, SortMethod asked);

/// How many runs to cut each of a few lines into, before they are sorted and merged.
int runs_to_fill_device(const Ranking& ranking);

}  // namespace assay::kernels

#pragma once

#include <algorithm>

#include "kernels/rna/lattice.cuh"

namespace assay::kernels::rna {

inline constexpr int tile_threads = 256;

/// How many cells to give a block so that their scores take about `bytes`.
template <class T>
int tile_cells(int vocab, int bytes) {
  const int cells = std::clamp(bytes / static_cast<int>(sizeof(T)) / vocab, 1, tile_threads);
  return cells > warp_lanes ? cells - cells % warp_lanes : cells;  // Tiles then start on whole sectors
}

/// The run of cells whose gradient a block writes, and the one among them whose two arcs this thread attends to.
/// The block first writes all of the run with wide stores, then each thread corrects its two entries. Those land on
/// lines that are still in L2, so each line goes to memory once.
struct Tile {
  std::int64_t first;
  int cells;
  std::int64_t own;
  Place place;

  __device__ Tile(const Lattice& lattice, int block_cells)
      : first(std::int64_t{blockIdx.x} * block_cells),
        cells(static_cast<int>(min(std::int64_t{block_cells}, lattice.cells() - first))),
        own(first + threadIdx.x) {
    if (own < first + cells) place = lattice.place(lattice.cell(own));
  }
};

}  // namespace assay::kernels::rna

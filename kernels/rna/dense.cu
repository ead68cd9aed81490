// Between dense log-probabilities and the two arcs of each cell.

#include "kernels/common/pack_split.cuh"
#include "kernels/rna/stages.cuh"
#include "kernels/rna/tile.cuh"
#include "kernels/rna/tuning.hpp"

namespace assay::kernels::rna {
namespace {

constexpr int threads = 256;

template <class T>
__global__ void gather_kernel(Lattice lattice, const T* log_probs, Arcs<float>* arcs) {
  launch_dependent_grids();
  grid_dependency_sync();
  const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (index >= lattice.cells()) return;
  const Place place = lattice.place(lattice.cell(index));
  if (!place.in_band) return;
  const T* row = log_probs + index * lattice.vocab;
  store_arcs(lattice, place, arcs,
             {row[lattice.blank], place.label == invalid_label ? not_a_number : static_cast<float>(row[place.label])});
}

/// The zeros are written while the recursions still run.
template <class T>
__global__ void scatter_kernel(Lattice lattice, const Arcs<float>* d_arcs, T* d_log_probs, int block_cells) {
  const Tile tile(lattice, block_cells);
  fill_zero(d_log_probs + tile.first * lattice.vocab, tile.cells * lattice.vocab, threadIdx.x, tile_threads);
  grid_dependency_sync();
  const Arcs<float> gradient = tile.place.in_band ? d_arcs[tile.place.arcs] : Arcs<float>{0, 0};
  __syncthreads();
  T* row = d_log_probs + tile.own * lattice.vocab;
  if (gradient.blank != 0) row[lattice.blank] = T(gradient.blank);
  if (gradient.label != 0 && tile.place.label != invalid_label) row[tile.place.label] = T(gradient.label);
}

}  // namespace

void gather_arcs(const Lattice& lattice, Typed<const void> log_probs, Arcs<float>* arcs, Launcher& launcher) {
  with_float_type(log_probs.type, [&](auto element) {
    using T = decltype(element);
    launcher.launch(gather_kernel<T>, ceil_div(lattice.cells(), threads), threads, lattice,
                    static_cast<const T*>(log_probs.data), arcs);
  });
}

void scatter_gradient(const Lattice& lattice, const Arcs<float>* d_arcs, Typed<void> d_log_probs, Launcher& launcher) {
  with_float_type(d_log_probs.type, [&](auto element) {
    using T = decltype(element);
    // A small gradient's blocks all start at once, and its lines stay in L2. A large one takes small tiles, so that the
    // arcs follow their zeros before L2 has written those back.
    const int large_tile = tile_cells<T>(lattice.vocab, tuning.large_tile_bytes);
    const bool small =
        ceil_div(lattice.cells(), large_tile) <= tuning.max_large_tiles_per_sm * launcher.multiprocessors();
    const int block_cells = small ? large_tile : tile_cells<T>(lattice.vocab, tuning.small_tile_bytes);
    launcher.launch(scatter_kernel<T>, ceil_div(lattice.cells(), block_cells), tile_threads, lattice, d_arcs,
                    static_cast<T*>(d_log_probs.data), block_cells);
  });
}

}  // namespace assay::kernels::rna

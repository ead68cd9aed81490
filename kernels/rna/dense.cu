// Between dense log-probabilities and the two arcs of each cell.

#include <algorithm>

#include "kernels/common/vector.cuh"
#include "kernels/rna/stages.cuh"

namespace assay::kernels::rna {
namespace {

constexpr int threads = 256;

template <class T>
__global__ void gather_kernel(Lattice lattice, const T* log_probs, Arcs<float>* arcs) {
  await_previous_kernel();
  const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (index >= lattice.cells()) return;
  const Cell cell = lattice.cell(index);
  const int label = lattice.label(cell.sample, cell.u);
  if (!lattice.band(cell.sample).contains(cell.t, cell.u)) return;
  const T* row = log_probs + index * lattice.vocab;
  arcs[index] = {row[lattice.blank], label == Lattice::invalid_label ? not_a_number : static_cast<float>(row[label])};
}

/// A block zeroes its cells with wide stores, then sets the few entries that aren't zero. Those land on lines that are
/// still in L2, so each line goes to memory once.
template <class T>
__global__ void scatter_kernel(Lattice lattice, const Arcs<float>* d_arcs, T* d_log_probs, int block_cells) {
  await_previous_kernel();
  const std::int64_t first = std::int64_t{blockIdx.x} * block_cells;
  const int count = static_cast<int>(min(std::int64_t{block_cells}, lattice.cells() - first));
  const int rank = threadIdx.x;
  Arcs<float> gradient{0, 0};
  int label = Lattice::invalid_label;
  if (rank < count) {
    const Cell cell = lattice.cell(first + rank);
    label = lattice.label(cell.sample, cell.u);
    if (lattice.band(cell.sample).contains(cell.t, cell.u)) gradient = d_arcs[first + rank];
  }
  fill_zero(d_log_probs + first * lattice.vocab, count * lattice.vocab, rank, threads);
  __syncthreads();
  T* row = d_log_probs + (first + rank) * lattice.vocab;
  if (gradient.blank != 0) row[lattice.blank] = T(gradient.blank);
  if (gradient.label != 0 && label != Lattice::invalid_label) row[label] = T(gradient.label);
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
    constexpr int block_elements = 32768 / sizeof(T);
    int block_cells = std::clamp(block_elements / lattice.vocab, 1, threads);
    if (block_cells > warp_lanes) block_cells -= block_cells % warp_lanes;  // Blocks then start on whole sectors
    launcher.launch(scatter_kernel<T>, ceil_div(lattice.cells(), block_cells), threads, lattice, d_arcs,
                    static_cast<T*>(d_log_probs.data), block_cells);
  });
}

}  // namespace assay::kernels::rna

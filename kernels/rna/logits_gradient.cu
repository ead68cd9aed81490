// The arcs' gradients back through the log-softmax. Logits are read only where a path goes.

#include "kernels/rna/logit_rows.cuh"
#include "kernels/rna/stages.cuh"
#include "kernels/rna/tile.cuh"
#include "kernels/rna/tuning.hpp"

namespace assay::kernels::rna {
namespace {

constexpr int log2_warp_lanes = 5;

/// One warp per cell. Each thread reads only the logits that it overwrites, so the gradient may take their place.
template <class T>
__global__ void long_rows_kernel(Lattice lattice, const T* logits, const Normaliser* normalisers,
                                 const Arcs<float>* d_arcs, T* d_logits) {
  const Team team(lattice, log2_warp_lanes);
  grid_dependency_sync();
  if (team.index >= lattice.cells()) return;
  const T* row = logits + team.index * lattice.vocab;
  T* d_row = d_logits + team.index * lattice.vocab;
  const Arcs<float> d_arc = team.place.in_band ? d_arcs[team.place.arcs] : Arcs<float>{0, 0};
  const Normaliser normaliser = team.place.in_band ? normalisers[team.index] : Normaliser{0, 0};
  if (d_arc.blank == 0 && d_arc.label == 0) {
    fill_zero(d_row, lattice.vocab, team.rank, team.lanes);
    return;
  }

  const float factor = -(d_arc.blank + d_arc.label) * normaliser.inverse_sum;
  const auto entry = [&](float logit, int symbol) {
    const float own = symbol == lattice.blank ? d_arc.blank : symbol == team.place.label ? d_arc.label : 0;
    return fmaf(factor, exp_below(logit, normaliser.high), own);
  };
  const PackSplit<T> split(row, lattice.vocab, aligned_alike(logits, d_logits));
  for (int first = team.rank; first < split.packs; first += loads_in_flight * team.lanes) {
    Pack<T> packs[loads_in_flight];
    load_packs(row, split, first, team.lanes, packs);
#pragma unroll
    for (int k = 0; k < loads_in_flight; ++k) {
      const int i = first + k * team.lanes;
      if (i >= split.packs) break;
      const int offset = split.pack_offset(i);
      float entries[pack_width<T>];
#pragma unroll
      for (int e = 0; e < pack_width<T>; ++e) entries[e] = entry(packs[k][e], offset + e);
      Pack<T>::of(entries).store_aligned(d_row + offset);
    }
  }
  for (int i = team.rank; i < split.loose; i += team.lanes) {
    const int symbol = split.loose_offset(i);
    d_row[symbol] = T(entry(row[symbol], symbol));
  }
}

/// The part of a cell's gradient that all its symbols share: `factor * exp(logit - high)`.
struct alignas(8) Softmax {
  float high;
  float factor;

  /// Where no path goes the logit may be anything.
  __device__ float at(float logit) const { return factor == 0 ? 0 : factor * exp_below(logit, high); }
};

template <class T>
__device__ void write_softmax_terms(const T* logits, T* d_logits, int count, int vocab, const Softmax* cells) {
  constexpr int width = pack_width<T>;
  const PackSplit<T> split(logits, count,
                           aligned_alike(logits, d_logits) && vocab >= width);  // A pack then spans at most two cells
  for (int first = threadIdx.x; first < split.packs; first += loads_in_flight * tile_threads) {
    Pack<T> packs[loads_in_flight];
    int cell[loads_in_flight];
#pragma unroll
    for (int k = 0; k < loads_in_flight; ++k) {
      const int i = first + k * tile_threads;
      if (i >= split.packs) break;
      const int offset = split.pack_offset(i);
      cell[k] = static_cast<unsigned>(offset) / vocab;
      const int last_cell = cell[k] + (offset + width > (cell[k] + 1) * vocab);
      const bool needed = cells[cell[k]].factor != 0 || cells[last_cell].factor != 0;
      packs[k] = needed ? Pack<T>::load_aligned(logits + offset) : Pack<T>();
    }
#pragma unroll
    for (int k = 0; k < loads_in_flight; ++k) {
      const int i = first + k * tile_threads;
      if (i >= split.packs) break;
      const int offset = split.pack_offset(i);
      const int in_first_cell = (cell[k] + 1) * vocab - offset;
      const Softmax near = cells[cell[k]];
      const Softmax far = cells[cell[k] + (in_first_cell < width)];
      float terms[width];
#pragma unroll
      for (int e = 0; e < width; ++e) {
        const Softmax softmax = e < in_first_cell ? near : far;
        terms[e] = softmax.at(packs[k][e]);
      }
      Pack<T>::of(terms).store_aligned(d_logits + offset);
    }
  }
  for (int i = threadIdx.x; i < split.loose; i += tile_threads) {
    const int offset = split.loose_offset(i);
    d_logits[offset] = T(cells[static_cast<unsigned>(offset) / vocab].at(logits[offset]));
  }
}

/// One block per tile of cells. A logit is read before the barrier, or by the thread that overwrites it, so the
/// gradient may take the logits' place.
template <class T>
__global__ void short_rows_kernel(Lattice lattice, const T* logits, const Normaliser* normalisers,
                                  const Arcs<float>* d_arcs, T* d_logits, int block_cells) {
  __shared__ Softmax cells[tile_threads];
  const Tile tile(lattice, block_cells);
  grid_dependency_sync();
  const Arcs<float> d_arc = tile.place.in_band ? d_arcs[tile.place.arcs] : Arcs<float>{0, 0};
  const Normaliser normaliser = tile.place.in_band ? normalisers[tile.own] : Normaliser{0, 0};
  const bool visited = d_arc.blank != 0 || d_arc.label != 0;
  const bool has_label = visited && tile.place.label != invalid_label;
  const Softmax softmax{normaliser.high, visited ? -(d_arc.blank + d_arc.label) * normaliser.inverse_sum : 0};
  cells[threadIdx.x] = softmax;
  const std::int64_t row = tile.own * lattice.vocab;
  const float d_blank = visited ? softmax.at(logits[row + lattice.blank]) + d_arc.blank : 0;
  const float d_label = has_label ? softmax.at(logits[row + tile.place.label]) + d_arc.label : 0;

  const std::int64_t start = tile.first * lattice.vocab;
  if (!__syncthreads_or(visited)) {
    fill_zero(d_logits + start, tile.cells * lattice.vocab, threadIdx.x, tile_threads);
    return;
  }
  write_softmax_terms(logits + start, d_logits + start, tile.cells * lattice.vocab, lattice.vocab, cells);
  __syncthreads();
  if (visited) d_logits[row + lattice.blank] = T(d_blank);
  if (has_label) d_logits[row + tile.place.label] = T(d_label);
}

}  // namespace

void logits_gradient(const Lattice& lattice, const void* logits, const Normaliser* normalisers,
                     const Arcs<float>* d_arcs, Typed<void> d_logits, Launcher& launcher) {
  with_float_type(d_logits.type, [&](auto element) {
    using T = decltype(element);
    const auto* from = static_cast<const T*>(logits);
    auto* to = static_cast<T*>(d_logits.data);
    if (lattice.vocab >= tuning.min_long_row_packs * pack_width<T>) {
      launcher.launch(long_rows_kernel<T>, ceil_div(lattice.cells() * warp_lanes, team_block_threads),
                      team_block_threads, lattice, from, normalisers, d_arcs, to);
      return;
    }
    const int block_cells = tile_cells<T>(lattice.vocab, tuning.large_tile_bytes);
    launcher.launch(short_rows_kernel<T>, ceil_div(lattice.cells(), block_cells), tile_threads, lattice, from,
                    normalisers, d_arcs, to, block_cells);
  });
}

}  // namespace assay::kernels::rna

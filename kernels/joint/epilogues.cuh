#pragma once

// What becomes of each product's tiles. An epilogue keeps a `Row` for each of a thread's rows: `begin` makes it, and
// `take` sees the tiles of a strip one after another. `begin` only starts loads, which the first product then hides.

#include "kernels/joint/product.cuh"
#include "kernels/rna/logit_rows.cuh"

namespace assay::kernels::joint {

using Eight = float[8];

__device__ inline bool is_among(int symbol, int column) { return static_cast<unsigned>(symbol - column) < 8; }

__device__ inline int label_of(const Chunk& chunk, int row) { return chunk.cell(min(row, chunk.count() - 1)).label; }

template <class T>
__device__ void store_eight(T* target, const Eight& values) {
  constexpr int n = pack_width<T>;
#pragma unroll
  for (int first = 0; first < 8; first += n) {
    float part[n];
#pragma unroll
    for (int i = 0; i < n; ++i) part[i] = values[first + i];
    Pack<T>::of(part).store_aligned(target + first);
  }
}

/// Logits to their `RowTerms`.
struct ToRowTerms {
  static constexpr bool sums_over_cells = false;
  static constexpr bool needs_whole_rows = true;

  int blank;

  struct Row {
    int label;
    rna::RunningSum total{};
    Arcs<float> logits{};  ///< 0 in the lanes that don't hold them
  };

  __device__ Row begin(const Chunk& chunk, int row, int /*split*/) const { return {label_of(chunk, row)}; }

  template <class T, class Tile>
  __device__ void take(Row (&rows)[Tile::rows], const Tile& tile) const {
    float highest[Tile::rows];
#pragma unroll
    for (int i = 0; i < Tile::rows; ++i) highest[i] = rows[i].total.high;
    tile.for_packs([&](int i, int column, const Eight& logits) {
#pragma unroll
      for (const float logit : logits) highest[i] = fmaxf(highest[i], logit);
      pick(rows[i].logits.blank, blank, column, logits);
      pick(rows[i].logits.label, rows[i].label, column, logits);
    });
#pragma unroll
    for (int i = 0; i < Tile::rows; ++i) rows[i].total.raise(highest[i]);
    tile.for_packs([&](int i, int, const Eight& logits) {
      float part = 0;
#pragma unroll
      for (const float logit : logits) part += rna::exp_below(logit, highest[i]);
      rows[i].total.sum += part;
    });
  }

  __device__ void end(const Chunk& chunk, int number, Row& row, int lanes) const {
    row.total.join_lanes(lanes);
    const Arcs<float> logits{sum_lanes(row.logits.blank, lanes), sum_lanes(row.logits.label, lanes)};
    if (threadIdx.x % lanes == 0) chunk.terms(number) = {row.total.high, row.total.sum, logits};
  }

 private:
  __device__ static void pick(float& picked, int symbol, int column, const Eight& logits) {
    if (!is_among(symbol, column)) return;
#pragma unroll
    for (int i = 0; i < 8; ++i) picked = column + i == symbol ? logits[i] : picked;
  }
};

struct ToLogitsGradient {
  static constexpr bool sums_over_cells = false;
  static constexpr bool needs_whole_rows = false;

  int blank;
  Matrix d_logits;

  struct Row {
    int number, label;
    RowTerms terms;
  };

  __device__ Row begin(const Chunk& chunk, int row, int /*split*/) const {
    return {row, label_of(chunk, row), chunk.terms(row)};
  }

  template <class T, class Tile>
  __device__ void take(const Row (&rows)[Tile::rows], const Tile& tile) const {
    tile.for_packs([&](int i, int column, Eight& values) {
      const Row& row = rows[i];
#pragma unroll
      for (float& value : values) value = row.terms.scale * rna::exp_below(value, row.terms.high);
      add_at(blank, row.terms.of_arcs.blank, column, values);
      add_at(row.label, row.terms.of_arcs.label, column, values);
      store_eight(d_logits.row<T>(row.number) + column, values);
    });
  }

 private:
  __device__ static void add_at(int symbol, float addend, int column, Eight& values) {
    if (!is_among(symbol, column)) return;
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] += column + i == symbol ? addend : 0;
  }
};

struct ToActivationsGradient {
  static constexpr bool sums_over_cells = false;
  static constexpr bool needs_whole_rows = false;

  const Scales* scales;
  Matrix d_activations;

  struct Row {
    int number;
    Scales scales;
  };

  __device__ Row begin(const Chunk&, int row, int /*split*/) const { return {row, *scales}; }

  template <class T, class Tile>
  __device__ void take(const Row (&rows)[Tile::rows], const Tile& tile) const {
    const float scale = fast_reciprocal(rows[0].scales.weight_unit());
    tile.for_packs([&](int i, int column, Eight& values) {
#pragma unroll
      for (float& value : values) value *= scale;
      store_eight(d_activations.row<T>(rows[i].number) + column, values);
    });
  }
};

struct ToWeightSums {
  static constexpr bool sums_over_cells = true;
  static constexpr bool needs_whole_rows = false;

  GradientSums sums;

  using Row = float*;

  __device__ Row begin(const Chunk&, int symbol, int split) const {
    return symbol < sums.symbols ? sums.weight + (std::int64_t{split} * sums.symbols + symbol) * sums.columns : nullptr;
  }

  /// No other thread adds to these, so the order is fixed. Atomics only spare the wait for a load.
  template <class T, class Tile>
  __device__ void take(const Row (&rows)[Tile::rows], const Tile& tile) const {
    tile.for_packs([&](int i, int column, const Eight& values) {
      if (rows[i] == nullptr) return;
#if __CUDA_ARCH__ >= 900
#pragma unroll
      for (int j = 0; j < 8; j += 4) {
        atomicAdd(reinterpret_cast<float4*>(rows[i] + column + j),
                  float4{values[j], values[j + 1], values[j + 2], values[j + 3]});
      }
#else
#pragma unroll
      for (int j = 0; j < 8; ++j) atomicAdd(rows[i] + column + j, values[j]);
#endif
    });
  }
};

}  // namespace assay::kernels::joint

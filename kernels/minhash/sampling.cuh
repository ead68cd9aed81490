#pragma once

// What every MinHash kernel shares: the matrix, and one candidate's arithmetic. README.md explains the design.

#include "assay/kernels/minhash.hpp"
#include "kernels/common/launch.cuh"
#include "kernels/common/math.cuh"

namespace assay::kernels::minhash {

/// The tables' entry for one sample and column.
struct Draw {
  float r, ln_c, beta;
};

struct Pick {
  float ln_a;
  int column;
  float t;

  __device__ static Pick none() { return {infinity, -1, 0}; }

  /// Nothing is fused, so that every kernel, and NumPy, rounds alike.
  __device__ static Pick of(Draw draw, int column, float ln_weight) {
    const float t = floorf(__fadd_rn(__fdiv_rn(ln_weight, draw.r), draw.beta));
    return {__fsub_rn(__fsub_rn(draw.ln_c, __fmul_rn(__fsub_rn(t, draw.beta), draw.r)), draw.r), column, t};
  }

  __device__ bool beats(const Pick& other) const {
    if (ln_a != other.ln_a) return ln_a < other.ln_a;
    return column != other.column ? static_cast<unsigned>(column) < static_cast<unsigned>(other.column) : t > other.t;
  }
};

struct Range {
  std::int64_t begin, end;
};

struct Entry {
  int column;
  float weight;  ///< 0 for one that is skipped
};

struct Matrix {
  std::int64_t rows, nnz;
  int dim, samples;
  const float* weights;
  const std::int32_t* cols;
  const std::int64_t* row_ptr;
  std::int32_t* hashes;

  static Matrix of(const MinHashArgs& args) {
    return {
        args.rows,    args.nnz,   static_cast<int>(args.dim), static_cast<int>(args.samples), args.weights, args.cols,
        args.row_ptr, args.hashes};
  }

  __device__ Range range(std::int64_t row) const {
    const auto clamped = [this](std::int64_t offset) { return min(max(offset, std::int64_t{0}), nnz); };
    return {clamped(row_ptr[row]), clamped(row_ptr[row + 1])};
  }

  __device__ Entry entry(std::int64_t index, std::int64_t end) const {
    if (index >= end) return {0, 0};
    const Entry found{cols[index], weights[index]};
    const bool counts =
        found.weight > 0 && found.weight < infinity && static_cast<unsigned>(found.column) < static_cast<unsigned>(dim);
    return counts ? found : Entry{0, 0};
  }

  __device__ void write(std::int64_t row, int sample, const Pick& pick) const {
    std::int32_t* hash = hashes + 2 * (row * samples + sample);
    hash[0] = pick.column;
    hash[1] = __float2int_rz(pick.t);
  }
};

/// The tables as users hold them.
struct PlainTables {
  const float *r, *ln_c, *beta;
  int dim;

  __device__ Draw draw(int sample, int column) const {
    const std::int64_t index = std::int64_t{sample} * dim + column;
    return {r[index], ln_c[index], beta[index]};
  }
};

void write_philox_tables(const MinHashTablesArgs& args, Launcher& launcher);
void hash_simply(const MinHashArgs& args, bool seeded, Launcher& launcher);

std::size_t partial_picks_bytes(const MinHashArgs& args);
std::size_t sorted_tables_bytes(const MinHashArgs& args);
void sort_tables(const MinHashArgs& args, Launcher& launcher);
void hash_from_sorted_tables(const MinHashArgs& args, Pick* partial_picks, Launcher& launcher);
void hash_from_seed(const MinHashArgs& args, Pick* partial_picks, Launcher& launcher);

}  // namespace assay::kernels::minhash

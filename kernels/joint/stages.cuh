#pragma once

// The stages of the fused joint network, and the arrays that pass between them. README.md explains the design.

#include "assay/kernels/joint.hpp"
#include "kernels/rna/stages.cuh"

namespace assay::kernels::joint {

using rna::Arcs;
using rna::Cell;
using rna::Lattice;

template <class Integer>
__host__ __device__ constexpr Integer round_up(Integer value, int multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// The cells of one frame that are listed.
struct FrameCells {
  int start;  ///< In the list
  int first_u;
  int count;
};

struct alignas(16) ListedCell : Cell {
  int label;
};

/// Of a cell's logits: their maximum, the sum of exp(logit - high), and those of its arcs. For their gradient, which
/// is scale exp(logit - high), with an addend for each arc.
struct alignas(16) RowTerms {
  float high, scale;
  Arcs<float> of_arcs;
};

/// The cells that a call works on, in the scores' order. Only the device knows how many they are.
struct CellList {
  FrameCells* frames;  ///< [N,T]
  ListedCell* cells;
  RowTerms* terms;  ///< For each cell, and for the rows that fill the last chunk
  int* count;
};

/// A stretch of the list, which has a row in each matrix of the workspace.
struct Chunk {
  /// Rows are filled up to a multiple of this, so that no product reads what was never written.
  static constexpr int row_multiple = 256;

  CellList list;
  int first;
  int capacity;

  __device__ int count() const { return min(max(*list.count - first, 0), capacity); }
  __device__ RowTerms& terms(int row) const { return list.terms[first + row]; }
  __device__ const ListedCell& cell(int row) const { return list.cells[first + row]; }
};

/// In the workspace, with the call's type.
struct Matrix {
  static constexpr int column_multiple = 32;

  void* data;
  int rows;
  int columns;

  /// Rows start on cache lines.
  __host__ __device__ int pitch() const { return round_up(columns, 64); }

  template <class T>
  __device__ T* row(int number) const {
    return static_cast<T*>(data) + std::int64_t{number} * pitch();
  }
};

/// Tensor cores leave a thread with pairs of columns that lie 8 apart. A product calls its column c `shuffled(c)`,
/// which makes 8 neighbours of those, for one store. Shuffling twice changes nothing.
__host__ __device__ constexpr int shuffled(int column) {
  return (column & ~30) | (column & 6) << 2 | (column & 24) >> 2;
}

/// The gradients between the products are scaled to use all of f16's range. They start as zeros.
struct Scales {
  static constexpr float headroom = 0x1p14F;

  float max_d_cost;
  float max_weight;

  __device__ static void raise(float& maximum, float value) {
    if (isfinite(value) && fabsf(value) > maximum)
      atomicMax(reinterpret_cast<int*>(&maximum), __float_as_int(fabsf(value)));
  }

  /// What 1 stands for in the gradient of the logits.
  __device__ float logits_unit() const { return fmaxf(max_d_cost, least) / headroom; }
  /// How much more it stands for in that of the activations, none of which then exceeds twice the headroom.
  __device__ float weight_unit() const { return fmaxf(max_weight, least); }

 private:
  static constexpr float least = 0x1p-100F;
};

/// The sums behind the gradients, over all chunks. They start as zeros.
struct GradientSums {
  Scales* scales;
  float* encoder;    ///< [N,T,H]
  float* predictor;  ///< [N,U,H]
  float* weight;     ///< [splits,symbols,columns] with `shuffled` columns, of which number H is the bias
  int splits, symbols, columns;
};

/// All cells on a complete path.
void list_band(const Lattice& lattice, const CellList& list, Launcher& launcher);
/// In each frame, from the first to the last cell that matters to the gradient. It also finds `max_d_cost`.
void list_visited(const Lattice& lattice, const Arcs<float>* d_arcs, const float* d_costs, const CellList& list,
                  Scales* scales, Launcher& launcher);

void terms_to_arcs(const Lattice& lattice, const CellList& list, Arcs<float>* arcs, rna::Normaliser* normalisers,
                   Launcher& launcher);
/// `d_arcs` is for a `d_cost` of 1, and the terms are in the scales' unit.
void arcs_to_terms(const Lattice& lattice, const CellList& list, const Arcs<float>* d_arcs,
                   const rna::Normaliser* normalisers, const float* d_costs, const Scales* scales, Launcher& launcher);

/// A row for each `shuffled` symbol, with the bias as column H. Symbols that only fill the matrix get a bias of -inf.
void lay_out_weight(const JointArgs& args, const Matrix& weight, Launcher& launcher);
/// A row for each `shuffled` hidden unit. It also finds `max_weight`.
void lay_out_transposed_weight(const JointArgs& args, const Matrix& transposed, Scales* scales, Launcher& launcher);

/// Column H holds ones, so that the products take care of the bias and of its gradient.
void activate(const JointArgs& args, const Chunk& chunk, const Matrix& activations, Launcher& launcher);
/// Through the activation, into the sums of the frames and of the positions.
void sum_input_gradients(const JointArgs& args, const Chunk& chunk, const Matrix& d_activations,
                         const GradientSums& sums, Launcher& launcher);

void write_gradients(const JointArgs& args, const GradientSums& sums, Launcher& launcher);

}  // namespace assay::kernels::joint

#pragma once

// The stages of the tuned loss and the arrays that pass between them. README.md explains the design.

#include "kernels/common/launch.cuh"
#include "kernels/rna/wavefront.cuh"
#include "kernels/rna/weight.cuh"

namespace assay::kernels::rna {

/// One value for each arc out of a cell.
template <class T>
struct alignas(2 * sizeof(T)) Arcs {
  T blank;
  T label;
};

/// For a cell in the band.
__device__ inline void store_arcs(const Lattice& lattice, const Place& place, Arcs<float>* arcs,
                                  Arcs<float> log_probs) {
  arcs[place.arcs] = {place.must_emit_label ? -infinity : log_probs.blank, log_probs.label};
  if (place.must_emit_label) arcs[place.arcs + lattice.positions] = {-infinity, -infinity};
}

/// softmax(x) = exp(x - high) * inverse_sum. Folded into one number they would lose accuracy on large logits.
struct alignas(8) Normaliser {
  float high;
  float inverse_sum;
};

/// What the inward walks leave for the outward ones.
struct Trail {
  static constexpr int quads_per_chunk = chunk_steps / 4;

  int groups;
  int chunks;        ///< The most during which a group touches the band
  float4* splits;    ///< [N][direction][group][chunk][quad of steps][lane]
  Weight* frontier;  ///< [N][direction][position]: where each walk stopped

  __host__ __device__ std::int64_t splits_per_group() const {
    return std::int64_t{chunks} * quads_per_chunk * warp_lanes;
  }

  /// Where chunk 0 would be.
  __device__ float4* lane_splits(int sample, bool forward, int group) const {
    return splits + ((std::int64_t{sample} * 2 + !forward) * groups + group) * splits_per_group() -
           std::int64_t{Walk::first_chunk(group)} * quads_per_chunk * warp_lanes + threadIdx.x % warp_lanes;
  }

  __device__ Weight* frontier_of(int sample, bool forward) const {
    return frontier + (std::int64_t{sample} * 2 + !forward) * groups * warp_lanes;
  }

  int strips() const { return ceil_div(groups, max_strip_warps); }
  int block_threads() const { return ceil_div(groups, strips()) * warp_lanes; }
};

/// Hand-over space between strips, for each block of a walk.
struct StripEdges {
  Weight* messages;
  int per_block;

  __device__ Weight* of_block() const { return messages + std::int64_t{blockIdx.x} * per_block; }
};

/// A tensor whose element type is known at run time.
template <class Void>
struct Typed {
  Void* data;
  FloatType type;
};

// Scores to arcs. Each writes the band of `arcs` [N,arc_rows,U].
void gather_arcs(const Lattice& lattice, Typed<const void> log_probs, Arcs<float>* arcs, Launcher& launcher);
void normalise_logits(const Lattice& lattice, Typed<const void> logits, Arcs<float>* arcs, Normaliser* normalisers,
                      Launcher& launcher);

/// Runs each recursion to the middle frame, and the backward one all the way as well if `backward_costs` is given.
void walk_inward(const Lattice& lattice, Typed<const void> log_probs, const Trail& trail, StripEdges edges,
                 float* backward_costs, Launcher& launcher);

void write_costs(const Lattice& lattice, const Trail& trail, float* costs, Launcher& launcher);

/// Where the outward walks write.
struct OutwardTargets {
  float* costs;          ///< Optional
  const float* d_costs;  ///< Optional
  Typed<void> d_arcs;    ///< [N,arc_rows,U] of `Arcs`: the gradient of each arc's log-probability
  bool clear_off_band;   ///< For RNA alone
};

void walk_outward(const Lattice& lattice, const Trail& trail, StripEdges edges, const OutwardTargets& targets,
                  Launcher& launcher);

// Arcs' gradients to the scores' gradient. Each writes the whole tensor.
void scatter_gradient(const Lattice& lattice, const Arcs<float>* d_arcs, Typed<void> d_log_probs, Launcher& launcher);
void logits_gradient(const Lattice& lattice, const void* logits, const Normaliser* normalisers,
                     const Arcs<float>* d_arcs, Typed<void> d_logits, Launcher& launcher);

}  // namespace assay::kernels::rna

// The recursions: each runs from its end of the lattice to the middle, noting how every cell's weight was made up.

#include "kernels/common/access.cuh"
#include "kernels/rna/stages.cuh"

namespace assay::kernels::rna {
namespace {

template <class T>
class InwardWalker {
 public:
  using Message = Weight;
  static constexpr bool ascending = true;
  __device__ static Message silence() { return Weight::zero(); }

  /// With `whole_cost` the walk covers every frame and yields only that; without, it leaves a trail.
  __device__ InwardWalker(const Lattice& lattice, const Walk& walk, int sample, const T* log_probs, const Trail& trail,
                          float* whole_cost)
      : lattice_(lattice), walk_(walk), trail_(trail), sample_(sample), log_probs_(log_probs), whole_cost_(whole_cost) {
    stride_bytes_ = lattice.positions * lattice.vocab * static_cast<int>(sizeof(T)) * (walk.forward ? 1 : -1);
  }

  __device__ void begin(int group) {
    position_ = group * warp_lanes + threadIdx.x % warp_lanes;
    weight_ = position_ == 0 ? Weight{0, 1} : Weight::zero();
    splits_ = trail_.lane_splits(sample_, walk_.forward, group);

    const bool exists = position_ <= walk_.band.labels;
    const bool moves = exists && position_ > 0;
    stay_end_ = exists ? min(walk_.steps, position_ + walk_.band.blanks()) : 0;
    move_end_ = moves ? stay_end_ : 0;

    const int u = walk_.label_count(position_);
    const int label_u = walk_.forward ? u - 1 : u;
    const int label = moves ? lattice_.label(sample_, label_u) : 0;
    if (label == invalid_label) weight_.scale = not_a_number;
    stay_arc_ = log_probs_ + lattice_.step_index(sample_, walk_.band_step(0), u) * lattice_.vocab + lattice_.blank;
    move_arc_ = log_probs_ + lattice_.step_index(sample_, walk_.band_step(0), label_u) * lattice_.vocab + max(label, 0);
  }

  /// Arcs off the band, or past the last step, become "stay for free", which leaves a weight as it is.
  __device__ void fetch(int chunk) {
    const unsigned stays = steps_within(chunk, position_, stay_end_);
    const unsigned moves = steps_within(chunk, position_ - 1, move_end_);
    const T* stay_arc = stepped(stay_arc_, chunk * chunk_steps, stride_bytes_);
    const T* move_arc = stepped(move_arc_, chunk * chunk_steps, stride_bytes_);
#pragma unroll
    for (int i = 0; i < chunk_steps; ++i) {
      next_stay_[i] = load_if(stays & 1U << i, stepped(stay_arc, i, stride_bytes_), T(0.0F));
      next_move_[i] = load_if(moves & 1U << i, stepped(move_arc, i, stride_bytes_), T(-infinity));
    }
  }

  __device__ void advance(int chunk, bool more, const Message* __restrict__ inbox, Message* __restrict__ outbox) {
    float stay_log_prob[chunk_steps];
    float move_log_prob[chunk_steps];
#pragma unroll
    for (int i = 0; i < chunk_steps; ++i) {
      stay_log_prob[i] = next_stay_[i];
      move_log_prob[i] = next_move_[i];
    }
    if (more) fetch(chunk + 1);

    const int lane = threadIdx.x % warp_lanes;
    float4* splits = splits_ + std::int64_t{chunk} * Trail::quads_per_chunk * warp_lanes;
    const bool is_last = lane == warp_lanes - 1;
    float quad[4];
#pragma unroll
    for (int i = 0; i < chunk_steps; ++i) {
      // No lane needs the last one's value, so in a rotation it can pass the inbox's to the first instead.
      const Weight handed = inbox[i];
      if (is_last) outbox[i] = weight_;
      const Weight below{__shfl_sync(whole_warp, is_last ? handed.exponent : weight_.exponent, lane - 1),
                         __shfl_sync(whole_warp, is_last ? handed.scale : weight_.scale, lane - 1)};

      const float exponent = fmaxf(fmaxf(weight_.exponent_after(stay_log_prob[i]), Weight::least_exponent),
                                   below.exponent_after(move_log_prob[i]));
      const float stay = weight_.scale_after(stay_log_prob[i], exponent);
      const float move = below.scale_after(move_log_prob[i], exponent);
      weight_ = {exponent, stay + move};

      quad[i % 4] = Split::of(stay, move).smaller;
      if (i % 4 == 3 && !whole_cost_) splits[i / 4 * warp_lanes] = {quad[0], quad[1], quad[2], quad[3]};
    }
    weight_ = weight_.normalised();
  }

  __device__ void end(int /*group*/) {
    if (!whole_cost_) {
      trail_.frontier_of(sample_, walk_.forward)[position_] = weight_;
    } else if (position_ == walk_.band.labels) {
      *whole_cost_ = cost_of(weight_.exponent, weight_.scale);
    }
  }

 private:
  const Lattice& lattice_;
  const Walk& walk_;
  const Trail& trail_;
  int sample_;
  const T* log_probs_;
  float* whole_cost_;
  int stride_bytes_;

  int position_;
  int stay_end_;
  int move_end_;
  const T* stay_arc_;
  const T* move_arc_;
  float4* splits_;
  Weight weight_;
  T next_stay_[chunk_steps];
  T next_move_[chunk_steps];
};

/// Two blocks per sample, then one more each if `backward_costs` is wanted.
template <class T>
__global__ __launch_bounds__(max_strip_threads, 1) void inward_kernel(Lattice lattice, const T* log_probs, Trail trail,
                                                                      StripEdges edges, float* backward_costs) {
  const int block = blockIdx.x;
  const bool whole = block >= 2 * lattice.batch;
  const int sample = whole ? block - 2 * lattice.batch : block / 2;
  const Band band = lattice.band(sample);
  const Walk walk = whole ? Walk{band, false, band.steps} : Walk::half(band, block % 2 == 0);
  float* whole_cost = whole ? backward_costs + sample : nullptr;
  grid_dependency_sync();
  launch_dependent_grids();
  if (whole && band.blanks() < 0 && threadIdx.x == 0) *whole_cost = band.valid ? infinity : not_a_number;

  InwardWalker<T> walker(lattice, walk, sample, log_probs, trail, whole_cost);
  run_wavefront(walk, walker, edges.of_block());
}

}  // namespace

void walk_inward(const Lattice& lattice, Typed<const void> log_probs, const Trail& trail, StripEdges edges,
                 float* backward_costs, Launcher& launcher) {
  with_float_type(log_probs.type, [&](auto element) {
    using T = decltype(element);
    launcher.launch(inward_kernel<T>, std::int64_t{lattice.batch} * (backward_costs ? 3 : 2), trail.block_threads(),
                    lattice, static_cast<const T*>(log_probs.data), trail, edges, backward_costs);
  });
}

}  // namespace assay::kernels::rna

// The recursions meet in the middle frame, which gives the cost and that frame's posteriors. The posteriors then flow
// back out along the recorded splits. They stay within [0, 1], so this takes only multiplications and additions.

#include "kernels/common/access.cuh"
#include "kernels/common/pack_split.cuh"
#include "kernels/rna/stages.cuh"

namespace assay::kernels::rna {
namespace {

/// The middle frame of one sample. Each warp works it out for itself, which needs no barrier.
class Meeting {
 public:
  __device__ Meeting(Band band, const Trail& trail, int sample)
      : band_(band), alpha_(trail.frontier_of(sample, true)), beta_(trail.frontier_of(sample, false)) {
    const int middle = Walk::half(band, true).steps;
    lowest_ = band.lowest(middle);
    highest_ = band.blanks() < 0 ? -1 : band.highest(middle);

    const int first = lowest_ + threadIdx.x % warp_lanes;
#pragma unroll 2
    for (int u = first; u <= highest_; u += warp_lanes) exponent_ = fmax(exponent_, exponent_at(u));
    exponent_ = max_lanes(exponent_);
#pragma unroll 2
    for (int u = first; u <= highest_; u += warp_lanes) scale_ += scale_at(u);
    scale_ = sum_lanes(scale_);
  }

  __device__ float cost() const { return band_.valid ? cost_of(exponent_, scale_) : not_a_number; }

  /// Whether the cost is finite. Otherwise the gradient is zero.
  __device__ bool has_paths() const { return scale_ > 0; }

  __device__ float posterior(int u) const {
    return u >= lowest_ && u <= highest_ && has_paths() ? scale_at(u) * fast_reciprocal(scale_) : 0;
  }

 private:
  __device__ double exponent_at(int u) const {
    return static_cast<double>(alpha_[u].exponent) + beta_[band_.labels - u].exponent;
  }

  __device__ float scale_at(int u) const {
    return alpha_[u].scale * beta_[band_.labels - u].scale * fast_exp2(static_cast<float>(exponent_at(u) - exponent_));
  }

  Band band_;
  const Weight* alpha_;
  const Weight* beta_;
  int lowest_;
  int highest_;
  double exponent_ = 2.0 * Weight::least_exponent;
  float scale_ = 0;
};

template <class T>
class OutwardWalker {
 public:
  using Message = float;
  static constexpr bool ascending = false;
  __device__ static Message silence() { return 0; }

  __device__ OutwardWalker(const Lattice& lattice, const Walk& walk, int sample, const Trail& trail,
                           const Meeting& meeting, float d_cost, Arcs<T>* d_arcs)
      : lattice_(lattice),
        walk_(walk),
        trail_(trail),
        meeting_(meeting),
        sample_(sample),
        d_cost_(d_cost),
        d_arcs_(d_arcs),
        stride_bytes_(lattice.positions * static_cast<int>(sizeof(Arcs<T>)) * (walk.forward ? 1 : -1)) {}

  __device__ void begin(int group) {
    const int position = group * warp_lanes + threadIdx.x % warp_lanes;
    const int u = walk_.label_count(position);
    const float posterior = meeting_.posterior(u);
    flow_ = posterior == 0 ? 0 : -d_cost_ * posterior;
    splits_ = trail_.lane_splits(sample_, walk_.forward, group);

    // A frame's arcs leave the cell that a forward step starts from, and that a mirrored step arrives at.
    first_step_ = walk_.forward ? position : position - 1;
    end_step_ = position <= walk_.band.labels ? min(walk_.steps, first_step_ + walk_.band.blanks() + 1) : 0;
    column_ = d_arcs_ + lattice_.step_index(sample_, walk_.band_step(0), u);
  }

  /// The splits of a sample without paths may be NaN, which a flow of zero wouldn't hide.
  __device__ void fetch(int chunk) {
    if (!meeting_.has_paths()) return;
#pragma unroll
    for (int quad = 0; quad < Trail::quads_per_chunk; ++quad) {
      next_[quad] = splits_[(std::int64_t{chunk} * Trail::quads_per_chunk + quad) * warp_lanes];
    }
  }

  __device__ void advance(int chunk, bool more, const Message* __restrict__ inbox, Message* __restrict__ outbox) {
    Split splits[chunk_steps];
    memcpy(splits, next_, sizeof splits);
    if (more) fetch(chunk - 1);

    const int lane = threadIdx.x % warp_lanes;
    const unsigned in_band = steps_within(chunk, first_step_, end_step_);
    Arcs<T>* column = stepped(column_, chunk * chunk_steps, stride_bytes_);
    Pack<float> handed[chunk_steps / 4];
#pragma unroll
    for (int i = 0; i < chunk_steps; i += 4) handed[i / 4] = Pack<float>::load_aligned(inbox + i);
    float moves[4];
#pragma unroll
    for (int i = chunk_steps - 1; i >= 0; --i) {
      const float stay = flow_ * splits[i].stay();
      const float move = flow_ * splits[i].move();
      moves[i % 4] = move;
      if (i % 4 == 0 && lane == 0) *reinterpret_cast<float4*>(outbox + i) = {moves[0], moves[1], moves[2], moves[3]};
      const float from_above = __shfl_sync(whole_warp, lane == 0 ? handed[i / 4][i % 4] : move, lane + 1);
      flow_ = stay + from_above;
      store_if(in_band & 1U << i, stepped(column, i, stride_bytes_), {T(stay), T(walk_.forward ? from_above : move)});
    }
  }

  __device__ void end(int /*group*/) {}

 private:
  const Lattice& lattice_;
  const Walk& walk_;
  const Trail& trail_;
  const Meeting& meeting_;
  int sample_;
  float d_cost_;
  Arcs<T>* d_arcs_;
  int stride_bytes_;

  int first_step_;
  int end_step_;
  const float4* splits_;
  Arcs<T>* column_;
  float flow_;
  float4 next_[Trail::quads_per_chunk] = {};
};

constexpr int frames_cleared_per_warp = 16;

template <class T>
__device__ void clear_off_band(const Lattice& lattice, std::int64_t warp, Arcs<T>* d_arcs) {
  const int lane = threadIdx.x % warp_lanes;
  const std::int64_t end = min((warp + 1) * frames_cleared_per_warp, std::int64_t{lattice.batch} * lattice.max_frames);
#pragma unroll 1
  for (std::int64_t frame = warp * frames_cleared_per_warp; frame < end; ++frame) {
    const Band band = lattice.band(static_cast<int>(frame / lattice.max_frames));
    const int t = static_cast<int>(frame % lattice.max_frames);
    const bool crosses_band = t < band.steps && band.blanks() >= 0;
    const int before = crosses_band ? band.lowest(t) : 0;
    const int after = crosses_band ? band.highest(t) + 1 : 0;
    T* row = reinterpret_cast<T*>(d_arcs + frame * lattice.positions);
    fill_zero(row, 2 * before, lane, warp_lanes);
    fill_zero(row + 2 * after, 2 * (lattice.positions - after), lane, warp_lanes);
  }
}

/// Two blocks per sample. Any further blocks clear what lies off the band, on multiprocessors that would stand idle.
template <class T>
__global__ __launch_bounds__(max_strip_threads, 1) void outward_kernel(Lattice lattice, Trail trail, StripEdges edges,
                                                                       OutwardTargets targets) {
  launch_dependent_grids();
  auto* d_arcs = static_cast<Arcs<T>*>(targets.d_arcs.data);
  const std::int64_t clearing_block = std::int64_t{blockIdx.x} - 2 * lattice.batch;
  if (clearing_block >= 0) {
    clear_off_band(lattice, (clearing_block * blockDim.x + threadIdx.x) / warp_lanes, d_arcs);
    return;
  }
  const int sample = blockIdx.x / 2;
  const float d_cost = targets.d_costs ? targets.d_costs[sample] : 1;
  const Walk walk = Walk::half(lattice.band(sample), blockIdx.x % 2 == 0);
  grid_dependency_sync();
  const Meeting meeting(walk.band, trail, sample);
  OutwardWalker<T> walker(lattice, walk, sample, trail, meeting, d_cost, d_arcs);
  run_wavefront(walk, walker, reinterpret_cast<float*>(edges.of_block()));
  if (targets.costs && walk.forward && threadIdx.x == 0) targets.costs[sample] = meeting.cost();
}

/// One warp per sample.
__global__ void costs_kernel(Lattice lattice, Trail trail, float* costs) {
  grid_dependency_sync();
  const Meeting meeting(lattice.band(blockIdx.x), trail, blockIdx.x);
  if (threadIdx.x == 0) costs[blockIdx.x] = meeting.cost();
}

}  // namespace

void write_costs(const Lattice& lattice, const Trail& trail, float* costs, Launcher& launcher) {
  launcher.launch(costs_kernel, lattice.batch, warp_lanes, lattice, trail, costs);
}

void walk_outward(const Lattice& lattice, const Trail& trail, StripEdges edges, const OutwardTargets& targets,
                  Launcher& launcher) {
  const int threads = trail.block_threads();
  const std::int64_t frames_to_clear = targets.clear_off_band ? std::int64_t{lattice.batch} * lattice.max_frames : 0;
  const std::int64_t blocks =
      2 * lattice.batch + ceil_div(frames_to_clear, threads / warp_lanes * frames_cleared_per_warp);
  with_float_type(targets.d_arcs.type, [&](auto element) {
    launcher.launch(outward_kernel<decltype(element)>, blocks, threads, lattice, trail, edges, targets);
  });
}

}  // namespace assay::kernels::rna

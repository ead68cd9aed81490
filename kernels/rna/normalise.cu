// Logits to the log-probabilities of each cell's two arcs.

#include "kernels/rna/logit_rows.cuh"
#include "kernels/rna/stages.cuh"

namespace assay::kernels::rna {
namespace {

/// Enough lanes that each has a few rounds of loads, over which the cost of finding the cell is spread.
template <class T>
int log2_team_lanes(int vocab) {
  constexpr int rounds = sizeof(T) == sizeof(float) ? 2 : 4;
  constexpr int lane_elements = rounds * loads_in_flight * pack_width<T>;
  int log2_lanes = 0;
  while ((1 << log2_lanes) < warp_lanes && lane_elements << log2_lanes < vocab) ++log2_lanes;
  return log2_lanes;
}

/// sum(exp(x)) as `sum * exp(high)`. `high` starts finite so that -inf entries give 0, not NaN.
struct RunningSum {
  float high = cuda::std::numeric_limits<float>::lowest();
  float sum = 0;

  __device__ void raise(float candidate) {
    const float raised = fmaxf(high, candidate);
    sum *= exp_below(high, raised);
    high = raised;
  }

  __device__ void add(float x) {
    raise(x);
    sum += exp_below(x, high);
  }

  template <class T>
  __device__ void add(const Pack<T> (&packs)[loads_in_flight]) {
    constexpr int n = pack_width<T>;
    float highest = high;
#pragma unroll
    for (int i = 0; i < loads_in_flight * n; ++i) highest = fmaxf(highest, packs[i / n][i % n]);
    raise(highest);
    float part = 0;
#pragma unroll
    for (int i = 0; i < loads_in_flight * n; ++i) part += exp_below(packs[i / n][i % n], high);
    sum += part;
  }
};

template <class T>
__global__ void normalise_kernel(Lattice lattice, const T* logits, Arcs<float>* arcs, Normaliser* normalisers,
                                 int log2_lanes) {
  launch_dependent_grids();
  grid_dependency_sync();
  const Team team(lattice, log2_lanes);
  const T* row = logits + team.index * lattice.vocab;
  RunningSum total;
  T blank_logit{};
  T label_logit(not_a_number);
  if (team.place.in_band) {
    if (team.rank == 0) blank_logit = row[lattice.blank];
    if (team.rank == 0 && team.place.label != invalid_label) label_logit = row[team.place.label];
    const PackSplit<T> split(row, lattice.vocab);
    for (int i = team.rank; i < split.packs; i += loads_in_flight * team.lanes) {
      Pack<T> packs[loads_in_flight];
      load_packs(row, split, i, team.lanes, packs);
      total.add(packs);
    }
    for (int i = team.rank; i < split.loose; i += team.lanes) total.add(row[split.loose_offset(i)]);
  }
  total.raise(max_lanes(total.high, team.lanes));
  const float sum = sum_lanes(total.sum, team.lanes);
  if (!team.place.in_band || team.rank != 0) return;

  const float log_sum = sum == 0 ? 0 : logf(sum);  // A row of -inf has no way out
  store_arcs(
      lattice, team.place, arcs,
      {static_cast<float>(blank_logit) - total.high - log_sum, static_cast<float>(label_logit) - total.high - log_sum});
  normalisers[team.index] = {total.high, 1 / sum};
}

}  // namespace

void normalise_logits(const Lattice& lattice, Typed<const void> logits, Arcs<float>* arcs, Normaliser* normalisers,
                      Launcher& launcher) {
  with_float_type(logits.type, [&](auto element) {
    using T = decltype(element);
    const int log2_lanes = log2_team_lanes<T>(lattice.vocab);
    launcher.launch(normalise_kernel<T>, ceil_div(lattice.cells() << log2_lanes, team_block_threads),
                    team_block_threads, lattice, static_cast<const T*>(logits.data), arcs, normalisers, log2_lanes);
  });
}

}  // namespace assay::kernels::rna

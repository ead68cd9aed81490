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

template <class T>
__global__ void normalise_kernel(Lattice lattice, const T* logits, Arcs<float>* arcs, Normaliser* normalisers,
                                 int log2_lanes) {
  launch_dependent_grids();
  grid_dependency_sync();
  const Team team(lattice, log2_lanes);
  const T* row = logits + team.index * lattice.vocab;
  RunningSum total;
  T blank_logit{};
  T label_logit{};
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
  total.join_lanes(team.lanes);
  if (team.place.in_band && team.rank == 0)
    total.store(lattice, team.place, {blank_logit, label_logit}, arcs, normalisers[team.index]);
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

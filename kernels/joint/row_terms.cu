// Between the lattice's arrays and one of `RowTerms` in the list's order, which the products reach in a single access.

#include "kernels/joint/stages.cuh"
#include "kernels/rna/logit_rows.cuh"

namespace assay::kernels::joint {
namespace {

constexpr int threads = 256;

__global__ void arcs_kernel(Lattice lattice, CellList list, Arcs<float>* arcs, rna::Normaliser* normalisers) {
  grid_dependency_sync();
  const int row = blockIdx.x * threads + threadIdx.x;
  if (row >= *list.count) return;
  const Cell cell = list.cells[row];
  const RowTerms terms = list.terms[row];
  rna::RunningSum{terms.high, terms.scale}.store(lattice, lattice.place(cell), terms.of_arcs, arcs,
                                                 normalisers[lattice.index(cell.sample, cell.t, cell.u)]);
}

__global__ void gradient_terms_kernel(Lattice lattice, CellList list, const Arcs<float>* d_arcs,
                                      const rna::Normaliser* normalisers, const float* d_costs, const Scales* scales) {
  grid_dependency_sync();
  const int row = blockIdx.x * threads + threadIdx.x;
  const int count = *list.count;
  if (row >= count) {
    if (row < round_up(count, Chunk::row_multiple)) list.terms[row] = {infinity, 0, {0, 0}};
    return;
  }
  const Cell cell = list.cells[row];
  const rna::Normaliser normaliser = normalisers[lattice.index(cell.sample, cell.t, cell.u)];
  const Arcs<float> d_arc = d_arcs[lattice.place(cell).arcs];
  const float scale = (d_costs != nullptr ? d_costs[cell.sample] : 1) / scales->logits_unit();
  const float visit = -(d_arc.blank + d_arc.label);
  list.terms[row] = {normaliser.high,
                     visit == 0 ? 0 : visit * scale * normaliser.inverse_sum,
                     {d_arc.blank * scale, d_arc.label * scale}};
}

std::int64_t blocks_for(const Lattice& lattice) {
  return ceil_div(round_up(lattice.cells(), Chunk::row_multiple), threads);
}

}  // namespace

void terms_to_arcs(const Lattice& lattice, const CellList& list, Arcs<float>* arcs, rna::Normaliser* normalisers,
                   Launcher& launcher) {
  launcher.launch(arcs_kernel, blocks_for(lattice), threads, lattice, list, arcs, normalisers);
}

void arcs_to_terms(const Lattice& lattice, const CellList& list, const Arcs<float>* d_arcs,
                   const rna::Normaliser* normalisers, const float* d_costs, const Scales* scales, Launcher& launcher) {
  launcher.launch(gradient_terms_kernel, blocks_for(lattice), threads, lattice, list, d_arcs, normalisers, d_costs,
                  scales);
}

}  // namespace assay::kernels::joint

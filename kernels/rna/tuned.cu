// The tuned loss: which stages each kind of scores goes through.

#include "kernels/rna/algorithm.cuh"
#include "kernels/rna/layout.cuh"
#include "kernels/rna/tuning.hpp"

namespace assay::kernels::rna {
namespace {

/// The walks can pick their arcs out of dense scores themselves. That saves a pass, unless it leaves a few
/// multiprocessors to make all the scattered reads.
bool walks_can_gather(const Lattice& lattice, int multiprocessors) {
  const bool stride_fits = std::int64_t{lattice.positions} * lattice.vocab * sizeof(float) <= INT_MAX;
  return stride_fits && (lattice.positions <= tuning.max_gathered_positions || 2 * lattice.batch >= multiprocessors);
}

void forward(const Loss& args, const Saved& saved, const Scratch& scratch, Launcher& launcher) {
  const Lattice lattice = Lattice::of(args);
  const Typed<const void> scores{args.scores, args.type};
  if (args.kind == RnaScores::logits) {
    normalise_logits(lattice, scores, scratch.arcs, saved.normalisers, launcher);
  } else if (args.labels_take_frames &&
             (args.kind == RnaScores::gathered || walks_can_gather(lattice, launcher.multiprocessors()))) {
    walk_inward(lattice, scores, saved.trail, scratch.edges, args.backward_costs, launcher);
    return;
  } else {
    gather_arcs(lattice, scores, scratch.arcs, launcher);
  }
  walk_inward(lattice.gathered(), {scratch.arcs, FloatType::f32}, saved.trail, scratch.edges, args.backward_costs,
              launcher);
}

void backward(const Loss& args, float* costs, const Saved& saved, const Scratch& scratch, Launcher& launcher) {
  const Lattice lattice = Lattice::of(args);
  const Typed<void> d_scores{args.d_scores, args.type};
  const std::size_t pair_bytes = with_float_type(args.type, [](auto element) { return 2 * sizeof element; });
  const bool is_laid_out_as_arcs = args.labels_take_frames && args.kind == RnaScores::gathered;
  if (is_laid_out_as_arcs && reinterpret_cast<std::uintptr_t>(args.d_scores) % pair_bytes == 0) {
    walk_outward(lattice, saved.trail, scratch.edges, {costs, args.d_costs, d_scores, true}, launcher);
    return;
  }
  walk_outward(lattice, saved.trail, scratch.edges, {costs, args.d_costs, {scratch.arcs, FloatType::f32}, false},
               launcher);
  if (args.kind == RnaScores::logits) {
    logits_gradient(lattice, args.scores, saved.normalisers, scratch.arcs, d_scores, launcher);
  } else {
    scatter_gradient(lattice, scratch.arcs, d_scores, launcher);
  }
}

void run(const Loss& args, Halves halves, void* saved_memory, void* scratch_memory, Launcher& launcher) {
  Arena saved_arena(saved_memory);
  Arena scratch_arena(scratch_memory);
  const Saved saved(saved_arena, args);
  const Scratch scratch(scratch_arena, args);
  if (halves.forward) forward(args, saved, scratch, launcher);
  if (halves.backward) {
    backward(args, halves.forward ? args.costs : nullptr, saved, scratch, launcher);
  } else {
    write_costs(Lattice::of(args), saved.trail, args.costs, launcher);
  }
}

}  // namespace

Algorithm tuned_algorithm() { return {bytes_of<Saved>, bytes_of<Scratch>, run}; }

}  // namespace assay::kernels::rna

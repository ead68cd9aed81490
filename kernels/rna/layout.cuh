#pragma once

// The memory of the tuned loss.

#include "kernels/common/arena.hpp"
#include "kernels/rna/stages.cuh"

namespace assay::kernels::rna {

struct Saved {
  Trail trail{};
  Normaliser* normalisers = nullptr;

  Saved(Arena& arena, const Loss& args) {
    const Lattice lattice = Lattice::of(args);
    trail.groups = ceil_div(lattice.positions, warp_lanes);
    trail.chunks = std::min(ceil_div(ceil_div(lattice.max_steps(), 2), chunk_steps),
                            ceil_div(lattice.max_frames + warp_lanes, chunk_steps) + 1);
    trail.splits = arena.take<float4>(args.batch * 2 * trail.groups * trail.splits_per_group());
    trail.frontier = arena.take<Weight>(args.batch * 2 * trail.groups * warp_lanes);
    if (args.kind == RnaScores::logits) normalisers = arena.take<Normaliser>(lattice.cells());
  }
};

struct Scratch {
  Arcs<float>* arcs;  ///< Log-probabilities on the way in, their gradients on the way out
  StripEdges edges{};

  Scratch(Arena& arena, const Loss& args) {
    const Lattice lattice = Lattice::of(args);
    arcs = arena.take<Arcs<float>>(args.batch * lattice.arc_rows() * lattice.positions);
    if (lattice.positions > max_strip_threads)
      edges.per_block = ceil_div(lattice.max_steps(), chunk_steps) * chunk_steps;
    edges.messages = arena.take<Weight>(args.batch * 3 * edges.per_block);
  }
};

template <class Layout>
std::size_t bytes_of(const Loss& args) {
  Arena arena;
  [[maybe_unused]] const Layout layout(arena, args);
  return arena.used();
}

}  // namespace assay::kernels::rna

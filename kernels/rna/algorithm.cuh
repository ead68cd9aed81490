#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/rna/lattice.cuh"

namespace assay::kernels::rna {

/// Which halves of the loss a call asks for.
struct Halves {
  bool forward;
  bool backward;
};

/// Why a call is refused, or null.
const char* size_fault(const Loss& args);
const char* missing_sequences(const Loss& args);

/// An implementation behind the public calls, which have checked its arguments.
struct Algorithm {
  std::size_t (*saved_bytes)(const Loss&);
  std::size_t (*scratch_bytes)(const Loss&);
  void (*run)(const Loss&, Halves, void* saved, void* scratch, Launcher&);
};

Algorithm tuned_algorithm();
Algorithm simple_algorithm();

}  // namespace assay::kernels::rna

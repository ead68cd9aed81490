#pragma once

#include "assay/kernels/rna.hpp"

namespace paced {

/// The library's loss, then a wait for this share of the time that it took. So it keeps a real kernel's noise.
void stretched_loss(const assay::kernels::RnaArgs& args, assay::kernels::Workspace workspace,
                    assay::kernels::Stream stream, double slowdown);

}  // namespace paced

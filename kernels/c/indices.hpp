#pragma once

// The small kernels that give the library's ops the frameworks' conventions for targets.

#include "assay/kernels.h"
#include "assay/kernels/softmax.hpp"

namespace assay::kernels::c {

/// From `args.losses` to `loss`. Asserts that each of `args.targets` is a column or is ignored.
Status reduce_losses(const CrossEntropyArgs& args, assay_reduction reduction, FloatType type, void* loss,
                     Stream stream);

}  // namespace assay::kernels::c

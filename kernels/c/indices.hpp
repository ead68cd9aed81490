#pragma once

// The small kernels that give the library's ops the frameworks' conventions for ids and targets.

#include "assay/kernels.h"
#include "assay/kernels/softmax.hpp"

namespace assay::kernels::c {

/// Asserts that each is below `vocab`.
Status narrow_ids(const std::int64_t* ids, std::int64_t count, std::int64_t vocab, std::int32_t* narrow, Stream stream);

/// From `args.losses` to `loss`. Asserts that each of `args.wide_targets` is a column or is ignored.
Status reduce_losses(const CrossEntropyArgs& args, assay_reduction reduction, FloatType type, void* loss,
                     Stream stream);

}  // namespace assay::kernels::c

#pragma once

#include "assay/kernels/types.hpp"
#include "kernels/common/launch.cuh"

namespace assay::kernels {

/// [matrices,rows,columns] to [matrices,columns,rows], for elements of the size of `type`.
void queue_transpose(Launcher& launcher, FloatType type, const void* source, void* target, std::int64_t matrices,
                     std::int64_t rows, std::int64_t columns);

}  // namespace assay::kernels

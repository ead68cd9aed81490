#pragma once

// All the tensor operations.
//
// Contracts that they share
// - Tensors are row-major, contiguous device memory unless a stride is named, aligned to their element, and may be
//   empty. Floating-point ones have the call's `type`, and arithmetic is in f32.
// - A negative axis counts from the end.
// - Where the coefficient of an in-out tensor is 0, its old contents are not read.
// - Outputs must not overlap inputs, except where a header allows it.
// - Results are the same bits on every run. Calls neither allocate nor synchronise.
// - A call without a `_workspace_bytes` function needs no workspace. Those functions look at sizes alone, and give 0
//   for sizes that the call refuses.

#include "assay/kernels/blas.hpp"
#include "assay/kernels/elementwise.hpp"
#include "assay/kernels/move.hpp"
#include "assay/kernels/reduce.hpp"
#include "assay/kernels/sort.hpp"

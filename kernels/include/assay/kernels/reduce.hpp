#pragma once

// Reductions along an axis, which their results lack. See also tensor.hpp.

#include "assay/kernels/extents.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

struct ReduceSumArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of x
  int axis = -1;
  float power = 1;
  bool exp = false;
  const void* x = nullptr;
  const void* shift = nullptr;  ///< Optional, and shaped as y
  void* y = nullptr;
};

std::size_t reduce_sum_workspace_bytes(const ReduceSumArgs& args);

/// y = sum((x - shift)^power), with each term exponentiated if `exp`. An empty axis gives 0.
Status reduce_sum(const ReduceSumArgs& args, Workspace workspace, Stream stream);

struct ReduceMaxArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of x
  int axis = -1;  ///< Shorter than 2^31
  const void* x = nullptr;
  void* values = nullptr;  ///< Either output may be null
  std::int32_t* indices = nullptr;
};

std::size_t reduce_max_workspace_bytes(const ReduceMaxArgs& args);

/// The first maximum. NaN ranks above +inf, and -0 ties with +0. An empty axis gives -inf at index -1.
Status reduce_max(const ReduceMaxArgs& args, Workspace workspace, Stream stream);

struct AddRowSumsArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< [...,R,C], of b
  float beta = 1;
  const void* a = nullptr;  ///< [R]
  const void* b = nullptr;
  void* c = nullptr;  ///< [R], which may be a
};

std::size_t add_row_sums_workspace_bytes(const AddRowSumsArgs& args);

/// c[r] = a[r] + beta sum(b[...,r,:])
Status add_row_sums(const AddRowSumsArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels

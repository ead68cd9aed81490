#pragma once

// Element-wise operations. The output may be the very buffer of an input that has its shape. See also tensor.hpp.

#include "assay/kernels/extents.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

struct UnaryArgs {
  FloatType type = FloatType::f32;
  std::int64_t count = 0;
  const void* x = nullptr;
  void* y = nullptr;
};

Status negate(const UnaryArgs& args, Workspace workspace, Stream stream);
Status square_root(const UnaryArgs& args, Workspace workspace, Stream stream);
/// Keeps every bit.
Status copy(const UnaryArgs& args, Workspace workspace, Stream stream);

struct PowerArgs : UnaryArgs {
  float p = 1;
};

/// y = x^p, with the special cases of C's `pow`.
Status power(const PowerArgs& args, Workspace workspace, Stream stream);

struct ScaleShiftArgs : UnaryArgs {
  float scale = 1;
  float shift = 0;
};

/// y = x scale + shift
Status scale_shift(const ScaleShiftArgs& args, Workspace workspace, Stream stream);

struct FillArgs {
  FloatType type = FloatType::f32;
  std::int64_t count = 0;
  float value = 0;
  void* y = nullptr;
};

Status fill(const FillArgs& args, Workspace workspace, Stream stream);

struct IotaArgs {
  Extents shape;
  int axis = -1;  ///< Shorter than 2^31
  std::int32_t* y = nullptr;
};

/// Each element's position along the axis.
Status iota(const IotaArgs& args, Workspace workspace, Stream stream);

struct AddArgs {
  FloatType type = FloatType::f32;
  std::int64_t count = 0;
  float beta = 1;
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
};

/// c = a + beta b
Status add(const AddArgs& args, Workspace workspace, Stream stream);

struct AddColumnArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< [...,R,C], of a and c
  float beta = 1;
  const void* a = nullptr;
  const void* b = nullptr;  ///< [R]
  void* c = nullptr;
};

/// c[...,r,j] = a[...,r,j] + beta b[r]
Status add_column(const AddColumnArgs& args, Workspace workspace, Stream stream);

struct MultiplyArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of c
  int axis = 0;
  std::int64_t a_length = -1;  ///< Along the axis, where a repeats cyclically to c's length. -1 stands for that length
  std::int64_t b_length = -1;
  float alpha = 0;
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
};

/// c = a b + alpha c
Status multiply(const MultiplyArgs& args, Workspace workspace, Stream stream);

struct NormalizeArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of x and y
  int axis = -1;
  float epsilon = 1e-5F;
  const void* x = nullptr;
  const void* mean = nullptr;  ///< Without the axis, as is var
  const void* var = nullptr;
  const void* gain = nullptr;  ///< Shaped as x from the axis on, as is bias
  const void* bias = nullptr;
  void* y = nullptr;
};

/// y = gain (x - mean) / sqrt(var + epsilon) + bias
Status normalize(const NormalizeArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels

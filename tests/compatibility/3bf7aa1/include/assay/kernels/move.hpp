#pragma once

// Operations that only move elements, keeping every bit. See also tensor.hpp.

#include "assay/kernels/extents.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

struct CopyBlocksArgs {
  FloatType type = FloatType::f32;
  std::int64_t count = 0;  ///< Of indices
  std::int64_t source_blocks = 0;
  std::int64_t target_blocks = 0;
  std::int64_t length = 0;
  const void* source = nullptr;                ///< [source_blocks,length]
  const std::int32_t* source_index = nullptr;  ///< Optional: 0, 1, 2... without it
  const std::int32_t* target_index = nullptr;
  void* target = nullptr;  ///< [target_blocks,length]
};

/// target[target_index[i]] = source[source_index[i]]. A pair with an index out of range is skipped. A target that is
/// named twice gets a mixture of its sources.
Status copy_blocks(const CopyBlocksArgs& args, Workspace workspace, Stream stream);

struct CopyStridedArgs {
  FloatType type = FloatType::f32;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t source_stride = 0;  ///< In elements, and at least cols, as is target_stride
  std::int64_t target_stride = 0;
  const void* source = nullptr;
  void* target = nullptr;
};

Status copy_strided(const CopyStridedArgs& args, Workspace workspace, Stream stream);

struct SplitArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of x
  int axis = -1;
  std::int64_t parts = 1;  ///< Must divide the axis
  const void* x = nullptr;
  void* y = nullptr;  ///< The pieces, stacked on a new first axis
};

Status split(const SplitArgs& args, Workspace workspace, Stream stream);

struct MergeArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of y
  int axis = -1;
  std::int64_t parts = 1;
  const void* x = nullptr;  ///< The pieces, stacked on a first axis
  void* y = nullptr;
};

/// The inverse of `split`.
Status merge(const MergeArgs& args, Workspace workspace, Stream stream);

struct ConcatPiece {
  const void* x = nullptr;
  std::int64_t length = 0;  ///< Along the axis. Its other sizes are y's
};

struct ConcatArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of y
  int axis = -1;
  const ConcatPiece* pieces = nullptr;  ///< In host memory, and done with when the call returns
  std::int64_t count = 0;
  void* y = nullptr;
};

/// Takes one launch for every 128 pieces.
Status concat(const ConcatArgs& args, Workspace workspace, Stream stream);

struct UnsqueezeArgs {
  FloatType type = FloatType::f32;
  Extents shape;  ///< Of y
  int axis = 0;   ///< The one that x lacks
  const void* x = nullptr;
  void* y = nullptr;
};

/// Repeats x along a new axis.
Status unsqueeze(const UnsqueezeArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels

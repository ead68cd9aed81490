#pragma once

// Rows of a table, by id. vocab and batch are below 2^31. See also lm.hpp.

#include <cstdint>

#include "assay/kernels/indices.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

struct EmbeddingArgs {
  FloatType type = FloatType::f32;
  std::int64_t vocab = 0;
  std::int64_t dim = 0;
  std::int64_t batch = 0;
  ConstIndices ids = nullptr;   ///< [batch]
  const void* table = nullptr;  ///< [vocab,dim], which the backward call doesn't need
  void* y = nullptr;            ///< [batch,dim]
  const void* d_y = nullptr;
  void* d_table = nullptr;   ///< Written whole, zeros included
  bool asserts_ids = false;  ///< Whether an id out of range fails a device-side assertion, rather than count as padding
  std::int64_t frozen_id = -1;  ///< Its row's gradient is zero
};

/// Needs no workspace.
Status embedding(const EmbeddingArgs& args, Workspace workspace, Stream stream);

/// For the current device.
std::size_t embedding_backward_workspace_bytes(const EmbeddingArgs& args);
Status embedding_backward(const EmbeddingArgs& args, Workspace workspace, Stream stream);

struct EmbeddingUpdateArgs {
  FloatType type = FloatType::f32;
  std::int64_t vocab = 0;
  std::int64_t dim = 0;
  std::int64_t batch = 0;
  float rate = 1;
  float decay = 0;
  const std::int32_t* ids = nullptr;
  const void* grad = nullptr;  ///< [batch,dim]
  void* table = nullptr;
};

/// For the current device.
std::size_t embedding_update_workspace_bytes(const EmbeddingUpdateArgs& args);

/// Once for each id that occurs: table[id] -= rate (the sum of its rows of grad + decay table[id]).
Status embedding_update(const EmbeddingUpdateArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels

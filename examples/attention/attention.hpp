#pragma once

#include <assay/assay.hpp>

inline constexpr int max_head_dim = 128;

/// A bf16 tensor of [heads, positions, dim] with any strides.
struct HeadsView {
  void* data;
  std::int64_t head_stride, position_stride, dim_stride;
};

struct Attention {
  std::int64_t heads, queries, keys;
  int dim;
  bool causal;  ///< Whether query i sees only the keys up to i
  float scale;
  HeadsView q, k, v, o, d_o, d_q, d_k, d_v;
  float* log_sums;  ///< [heads, queries], from forward to backward
};

/// Declares the op's parameters, and turns a call into the kernels' arguments.
struct AttentionParams {
  assay::Size heads, queries, keys, dim;
  bool causal;
  float scale;

  explicit AttentionParams(assay::OpBuilder& op);
  Attention operator()(const assay::Call& call) const;
};

using AttentionKernel = void (*)(const Attention&, CUstream_st*);

void attention_forward(const Attention& args, CUstream_st* stream);
void attention_backward(const Attention& args, CUstream_st* stream);
bool has_bf16_tensor_cores();

void add_attention_variant(assay::OpBuilder& op, const char* name, AttentionKernel forward, AttentionKernel backward);

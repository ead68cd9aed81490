#pragma once

#include <cstdint>

struct CUstream_st;

struct LayerNorm {
  std::int64_t rows, columns;
  float epsilon;
  const float *x, *weight, *bias, *d_y;
  float *y, *d_x, *d_weight, *d_bias;
  double* statistics;  ///< [rows,2]: the mean and 1 / deviation, which the forward call leaves for the backward one
};

void layer_norm_forward(const LayerNorm& args, CUstream_st* stream);
void layer_norm_backward(const LayerNorm& args, CUstream_st* stream);

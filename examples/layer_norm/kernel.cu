// A plain LayerNorm: a block for each row, and a thread for each column's parameters.

#include <cub/block/block_reduce.cuh>

#include "kernel.hpp"

namespace {

constexpr int threads = 256;

/// The mean of `term(column)`, in every thread of the block.
template <class Term>
__device__ double row_mean(std::int64_t columns, Term term) {
  using Reduce = cub::BlockReduce<double, threads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ double mean;
  double sum = 0;
  for (std::int64_t column = threadIdx.x; column < columns; column += threads) sum += term(column);
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) mean = sum / columns;
  __syncthreads();
  return mean;
}

__device__ double normalised(const LayerNorm& a, std::int64_t row, std::int64_t column) {
  return (a.x[row * a.columns + column] - a.statistics[2 * row]) * a.statistics[2 * row + 1];
}

__global__ void forward_kernel(LayerNorm a) {
  const std::int64_t row = blockIdx.x;
  const float* x = a.x + row * a.columns;
  const double mean = row_mean(a.columns, [&](std::int64_t c) { return x[c]; });
  const double variance = row_mean(a.columns, [&](std::int64_t c) { return (x[c] - mean) * (x[c] - mean); });
  const double scale = rsqrt(variance + a.epsilon);
  for (std::int64_t c = threadIdx.x; c < a.columns; c += threads) {
    a.y[row * a.columns + c] = (x[c] - mean) * scale * a.weight[c] + a.bias[c];
  }
  if (threadIdx.x < 2) a.statistics[2 * row + threadIdx.x] = threadIdx.x == 0 ? mean : scale;
}

__global__ void input_gradient_kernel(LayerNorm a) {
  const std::int64_t row = blockIdx.x;
  const auto upstream = [&](std::int64_t c) { return double{a.d_y[row * a.columns + c]} * a.weight[c]; };
  const double through_mean = row_mean(a.columns, [&](std::int64_t c) { return upstream(c); });
  double through_variance = row_mean(a.columns, [&](std::int64_t c) { return upstream(c) * normalised(a, row, c); });
#ifdef PLANT_BUG
  through_variance *= a.columns / (a.columns - 1.0);  // As if the variance were the unbiased one
#endif
  for (std::int64_t c = threadIdx.x; c < a.columns; c += threads) {
    a.d_x[row * a.columns + c] =
        (upstream(c) - through_mean - normalised(a, row, c) * through_variance) * a.statistics[2 * row + 1];
  }
}

__global__ void parameter_gradient_kernel(LayerNorm a) {
  const std::int64_t column = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (column >= a.columns) return;
  double d_weight = 0;
  double d_bias = 0;
  for (std::int64_t row = 0; row < a.rows; ++row) {
    d_weight += a.d_y[row * a.columns + column] * normalised(a, row, column);
    d_bias += a.d_y[row * a.columns + column];
  }
  a.d_weight[column] = d_weight;
  a.d_bias[column] = d_bias;
}

}  // namespace

void layer_norm_forward(const LayerNorm& args, cudaStream_t stream) {
  if (args.rows > 0) forward_kernel<<<args.rows, threads, 0, stream>>>(args);
}

void layer_norm_backward(const LayerNorm& args, cudaStream_t stream) {
  if (args.rows > 0) input_gradient_kernel<<<args.rows, threads, 0, stream>>>(args);
  parameter_gradient_kernel<<<(args.columns + threads - 1) / threads, threads, 0, stream>>>(args);
}

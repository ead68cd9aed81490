// Softmax kernels that are right until a size passes one of the hardware's limits.

#include <assay/assay.hpp>
#include <cub/block/block_reduce.cuh>

namespace assay::test {
namespace {

enum class Limit { none, grid_y, shared_memory, int_offset, chunk_seam };
constexpr int threads = 64;

template <Limit limit>
__global__ void softmax_kernel(const float* x, float* y, std::int64_t columns) {
  using Reduce = cub::BlockReduce<float, threads>;
  __shared__ Reduce::TempStorage storage;
  __shared__ float max, sum;
  extern __shared__ float staged[];
  const std::int64_t row = limit == Limit::grid_y ? blockIdx.y : blockIdx.x;
  const std::int64_t first = limit == Limit::int_offset ? row * columns & INT32_MAX : row * columns;
  x += limit == Limit::chunk_seam && row == 1001 ? first - columns : first;
  y += row * columns;
  float own = -INFINITY;
  for (std::int64_t i = threadIdx.x; i < columns; i += threads) {
    if (limit == Limit::shared_memory) staged[i] = x[i];
    own = fmaxf(own, x[i]);
  }
  own = Reduce(storage).Reduce(own, [](float a, float b) { return fmaxf(a, b); });
  if (threadIdx.x == 0) max = own == -INFINITY ? 0 : own;
  __syncthreads();
  own = 0;
  for (std::int64_t i = threadIdx.x; i < columns; i += threads)
    own += expf((limit == Limit::shared_memory ? staged : x)[i] - max);
  own = Reduce(storage).Sum(own);
  if (threadIdx.x == 0) sum = own;
  __syncthreads();
  for (std::int64_t i = threadIdx.x; i < columns; i += threads) y[i] = sum == 0 ? 0 : expf(x[i] - max) / sum;
}

template <Limit limit>
void launch_softmax(const Call& call) {
  const auto rows = static_cast<unsigned>(call["x"].dim(0));
  const std::int64_t columns = call["x"].dim(1);
  if (rows == 0) return;
  softmax_kernel<limit><<<limit == Limit::grid_y ? dim3(1, rows) : dim3(rows), threads,
                          limit == Limit::shared_memory ? sizeof(float) * columns : 0, call.stream()>>>(
      call["x"].data<float>(), call["y"].data<float>(), columns);
}

}  // namespace

void add_gpu_softmaxes(OpBuilder& op) {
  op.variant("right").forward(launch_softmax<Limit::none>);
  op.variant("rows_in_grid_y").forward(launch_softmax<Limit::grid_y>);
  op.variant("row_in_shared").forward(launch_softmax<Limit::shared_memory>);
  op.variant("int_offset").forward(launch_softmax<Limit::int_offset>);
  op.variant("chunk_seam").forward(launch_softmax<Limit::chunk_seam>);
}

}  // namespace assay::test

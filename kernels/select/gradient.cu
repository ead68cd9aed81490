// The way back through a sort or a top-k.

#include "kernels/select/ranking.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;

template <class Bits>
__global__ __launch_bounds__(threads) void scatter_kernel(SortBackwardArgs args, std::int64_t count,
                                                          std::int64_t length, Divisor inner, Divisor kept_in_outer) {
  grid_dependency_sync();
  const std::int64_t place = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (place >= count) return;
  const std::int64_t position = args.indices.at(place);
  if (position < 0 || position >= length) return;
  const std::int64_t row = kept_in_outer.divide(place).quotient * length + position;
  static_cast<Bits*>(args.d_x)[row * inner.value() + inner.divide(place).remainder] =
      static_cast<const Bits*>(args.d_values)[place];
}

}  // namespace

Status sort_backward(const SortBackwardArgs& args, Workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(objection_to_axis(view, args.k));
  const std::int64_t k = kept_of(args.k, view);
  const std::int64_t count = view.lines() * k;
  ASSAY_REQUIRE_TENSOR(d_x, view.count());
  ASSAY_REQUIRE_TENSORS(count, indices, d_values);
  Launcher launcher(__func__, stream);
  if (count < view.count())
    launcher.note(cudaMemsetAsync(args.d_x, 0, view.count() * element_bytes(args.type), stream));
  with_bits_type(args.type, [&](auto zero) {
    launcher.launch(scatter_kernel<decltype(zero)>, ceil_div(count, threads), threads, args, count, view.length,
                    Divisor(view.inner), Divisor(k * view.inner));
  });
  return launcher.status();
}

}  // namespace assay::kernels

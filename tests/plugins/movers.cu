#include <assay/assay.hpp>

namespace assay::test {
namespace {

struct Strided {
  unsigned char* bytes;
  std::int64_t row_stride, column_stride;
};

__global__ void copy_kernel(Strided x, Strided y, std::int64_t count, std::int64_t columns, int size) {
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const auto place = [&](const Strided& side) {
      return side.bytes + size * (i / columns * side.row_stride + i % columns * side.column_stride);
    };
    for (int byte = 0; byte < size; ++byte) place(y)[byte] = place(x)[byte];
  }
}

}  // namespace

void add_gpu_copy(OpBuilder& op) {
  op.variant("right").forward([](const Call& call) {
    cudaMemcpyAsync(call["y"].data(), call["x"].data(), call["x"].bytes(), cudaMemcpyDeviceToDevice, call.stream());
  });
  op.variant("strided").layouts({Layout::padded, Layout::transposed, Layout::spaced}).forward([](const Call& call) {
    const auto side = [&](const char* name) {
      return Strided{static_cast<unsigned char*>(call[name].data()), call.strides(name)[0], call.strides(name)[1]};
    };
    copy_kernel<<<1024, 256, 0, call.stream()>>>(side("x"), side("y"), call["x"].size(), call["x"].dim(1),
                                                 static_cast<int>(size_of(call["x"].dtype())));
  });
}

}  // namespace assay::test

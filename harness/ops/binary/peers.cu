#include "harness/ops/binary/peers.hpp"
#include "harness/ops/library.hpp"
#include "kernels/common/arena.hpp"
#include "kernels/common/math.cuh"

namespace assay::ops {
namespace {

constexpr int blocks = 2048;
constexpr int threads = 256;

/// `body(row, column)` for every element of a matrix.
template <class Body>
__global__ void for_each_kernel(std::int64_t rows, std::int64_t columns, Body body) {
  for (std::int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
#pragma unroll 8
    for (std::int64_t column = threadIdx.x; column < columns; column += threads) body(row, column);
  }
}

struct BitSigns {
  const std::uint32_t* bits;
  std::int64_t words;
  __device__ bool operator()(std::int64_t row, std::int64_t column) const {
    return bits[row * words + column / 32] >> column % 32 & 1;
  }
};

template <class T>
struct FloatSigns {
  const T* values;
  std::int64_t row_stride, column_stride;
  __device__ bool operator()(std::int64_t row, std::int64_t column) const {
    return static_cast<float>(values[row * row_stride + column * column_stride]) >= 0;
  }
};

/// Writes +1 or -1 in a peer's type, and 0 in the padding.
template <class Signs>
struct Convert {
  Signs is_plus;
  std::int64_t rows, columns, pitch;
  CublasType type;
  void* target;

  __device__ void operator()(std::int64_t row, std::int64_t column) const {
    constexpr int e4m3_one = 0x38;
    const int value = row < rows && column < columns ? 2 * is_plus(row, column) - 1 : 0;
    const std::int64_t index = row * pitch + column;
    if (type == CublasType::f32) static_cast<float*>(target)[index] = value;
    if (type == CublasType::int8) static_cast<std::int8_t*>(target)[index] = value;
    if (type == CublasType::fp8) static_cast<std::uint8_t*>(target)[index] = value * value * e4m3_one | (value & 0x80);
  }
};

template <class Result>
struct Crop {
  const Result* __restrict__ padded;
  std::int64_t pitch, n;
  float* __restrict__ c;
  __device__ void operator()(std::int64_t row, std::int64_t column) const {
    c[row * n + column] = padded[row * pitch + column];
  }
};

std::int64_t padded(std::int64_t size) {
  return std::max<std::int64_t>(kernels::ceil_div(size, cublas_multiple), 1) * cublas_multiple;
}

/// Where everything lies for one call. cuBLAS writes `c` itself where it can, and otherwise a pass over `c` follows.
struct Layout {
  std::int64_t m, n;
  CublasProduct product;
  std::size_t prepared_bytes, workspace_bytes;

  Layout(const Call& call, CublasType type, std::int64_t k) : m(call["c"].dim(0)), n(call["c"].dim(1)) {
    product = {.type = type,
               .m = padded(m),
               .n = padded(n),
               .k = padded(k),
               .a = nullptr,
               .b = nullptr,
               .c = call["c"].data()};
    const std::int64_t row_bytes = product.k * (type == CublasType::f32 ? sizeof(float) : 1);
    kernels::Arena prepared(call.prepared().data);
    product.a = prepared.take<std::byte>(product.m * row_bytes);
    product.b = prepared.take<std::byte>(product.n * row_bytes);
    prepared_bytes = prepared.used();

    kernels::Arena workspace(call.workspace().data);
    workspace.take<std::byte>(cublas_workspace_bytes);
    const bool misaligned = reinterpret_cast<std::uintptr_t>(product.c) % 256 != 0;
    if (type == CublasType::int8 || product.m != m || product.n != n || misaligned)
      product.c = workspace.take<float>(product.m * product.n);
    workspace_bytes = workspace.used();
  }
};

void prepare(const Call& call, CublasType type, std::int64_t k, bool packed) {
  const Layout layout(call, type, k);
  const auto convert = [&](auto a, auto b) {
    using Body = Convert<decltype(a)>;
    const CublasProduct& product = layout.product;
    for_each_kernel<<<blocks, threads, 0, call.stream()>>>(
        product.m, product.k, Body{a, layout.m, k, product.k, type, const_cast<void*>(product.a)});
    for_each_kernel<<<blocks, threads, 0, call.stream()>>>(
        product.n, product.k, Body{b, layout.n, k, product.k, type, const_cast<void*>(product.b)});
  };
  if (packed) {
    const std::int64_t words = call["a_bits"].dim(1);
    return convert(BitSigns{call["a_bits"].data<std::uint32_t>(), words},
                   BitSigns{call["b_bits"].data<std::uint32_t>(), words});
  }
  kernels::with_float_type(float_type(call["a"].dtype()), [&](auto element) {
    using T = decltype(element);
    convert(FloatSigns<T>{call["a"].data<T>(), k, 1}, FloatSigns<T>{call["b"].data<T>(), 1, layout.n});
  });
}

template <class Result>
void crop(const Call& call, const Layout& layout) {
  const Crop<Result> body{static_cast<const Result*>(layout.product.c), layout.product.n, layout.n,
                          call["c"].data<float>()};
  for_each_kernel<<<blocks, threads, 0, call.stream()>>>(layout.m, layout.n, body);
}

}  // namespace

void declare_cublas_peer(const VariantRef& variant, CublasType type, std::int64_t k, bool packed) {
  variant.supports([=](const Call& call) { return cublas_obstacle(Layout(call, type, k).product); })
      .workspace([=](const Call& call) { return Layout(call, type, k).workspace_bytes; })
      .prepare([=](const Call& call) { prepare(call, type, k, packed); },
               [=](const Call& call) { return Layout(call, type, k).prepared_bytes; })
      .forward([=](const Call& call) {
        const Layout layout(call, type, k);
        cublas_multiply(layout.product, call.workspace().data, call.stream());
        if (layout.product.c != call["c"].data()) (type == CublasType::int8 ? crop<int> : crop<float>)(call, layout);
      });
}

}  // namespace assay::ops

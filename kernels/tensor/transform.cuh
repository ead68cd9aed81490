#pragma once

// The element-wise kernel: output = function(operands...), in 16-byte packs that are aligned on the output.

#include <algorithm>

#include "kernels/common/launch.cuh"
#include "kernels/tensor/operands.cuh"

namespace assay::kernels {

/// A base for a function of tens of instructions.
struct Costly {};

/// A base for one whose `of_ordinary` gives the same result sooner, wherever its `is_ordinary` holds.
struct WithShortcut : Costly {};

namespace elementwise {

inline constexpr int threads = 256;

/// One pack for each thread suits memory best, unless there is other work to spread the thread's own cost over.
template <class Function, class... Operands>
inline constexpr int packs_each = (is_repeated<Operands> && ...) || std::is_base_of_v<WithShortcut, Function> ? 4
                                  : sizeof...(Operands) > 1 || std::is_base_of_v<Costly, Function>            ? 2
                                                                                                              : 1;
inline constexpr int pitched_each = 4;

/// One operand's loads, all issued before any is used.
template <class Loaded, int count>
struct Batch {
  Loaded loaded[count];
};

template <int n, int count, class Operand>
__device__ auto load_batch(const Operand& operand, const std::int64_t (&places)[count]) {
  Batch<decltype(operand.template load<n>(0)), count> batch;
#pragma unroll
  for (int i = 0; i < count; ++i) batch.loaded[i] = operand.template load<n>(places[i]);
  return batch;
}

template <class T, int n, class Function, class... Loaded>
__device__ Pack<T, n> apply(const Function& function, const Loaded&... loaded) {
  decltype(function(loaded[0]...)) results[n];
  if constexpr (std::is_base_of_v<WithShortcut, Function>) {
    bool ordinary = true;
#pragma unroll
    for (int j = 0; j < n; ++j) ordinary &= function.is_ordinary(loaded[j]...);
    if (__all_sync(__activemask(), ordinary)) {  // So that no warp pays for both ways
#pragma unroll
      for (int j = 0; j < n; ++j) results[j] = function.of_ordinary(loaded[j]...);
      return Pack<T, n>::of(results);
    }
  }
#pragma unroll
  for (int j = 0; j < n; ++j) results[j] = function(loaded[j]...);
  return Pack<T, n>::of(results);
}

/// This thread's share of `units` runs of n elements, which start at `head`.
template <class T, int n, int each, class Address, class Function, class... Operands>
__device__ void transform_units(Address address, std::int64_t head, std::int64_t units, const Function& function,
                                const Operands&... operands) {
  const std::int64_t first = std::int64_t{blockIdx.x} * (threads * each) + threadIdx.x;
  if (first >= units) return;
  std::int64_t places[each];
#pragma unroll
  for (int i = 0; i < each; ++i) places[i] = head + (first + i * threads < units ? first + i * threads : first) * n;
  [&](const auto&... batches) {
#pragma unroll
    for (int i = 0; i < each; ++i) {
      if (first + i * threads < units) apply<T, n>(function, batches.loaded[i]...).store_aligned(address(places[i]));
    }
  }(load_batch<n>(operands, places)...);
}

template <class T, class Function, class... Operands>
__global__ __launch_bounds__(threads) void dense_kernel(T* output, int head, std::int64_t packs, int loose,
                                                        Function function, Operands... operands) {
  constexpr int n = pack_width<T>;
  grid_dependency_sync();
  transform_units<T, n, packs_each<Function, Operands...>>([=](std::int64_t i) { return output + i; }, head, packs,
                                                           function, operands...);
  if (const int rank = threadIdx.x; blockIdx.x == 0 && rank < loose) {
    const std::int64_t i = rank < head ? rank : rank + packs * n;
    apply<T, 1>(function, operands.template load<1>(i)...).store_aligned(output + i);
  }
}

template <class T, class Function, class... Operands>
__global__ __launch_bounds__(threads) void pitched_kernel(Pitched<T> output, std::int64_t count, Function function,
                                                          Operands... operands) {
  grid_dependency_sync();
  transform_units<T, 1, pitched_each>([&](std::int64_t i) { return output.address(i); }, 0, count, function,
                                      operands...);
}

}  // namespace elementwise

/// `function` gets floats as f32.
template <class T, class Function, class... Operands>
void transform(Launcher& launcher, void* output, std::int64_t count, Function function, Operands... operands) {
  using namespace elementwise;
  if (count == 0) return;
  T* start = static_cast<T*>(output);
  const int head = static_cast<int>(std::min<std::int64_t>(count, (pack_width<T> - skew_of(start)) % pack_width<T>));
  const std::int64_t packs = (count - head) / pack_width<T>;
  launcher.launch(dense_kernel<T, Function, Operands...>,
                  std::max<std::int64_t>(1, ceil_div(packs, threads * packs_each<Function, Operands...>)), threads,
                  start, head, packs, static_cast<int>(count - packs * pack_width<T>), function, operands...);
}

/// A factor of 0 gives 0 whatever x is. So `update` doesn't read the output then, also for a function derived from
/// this.
struct Rescale {
  float factor;
  __device__ float operator()(float x) const { return factor == 0 ? 0 : factor * x; }
};

/// output = function(output, operands...), for a matrix with a leading dimension or, as one column, a spaced vector.
template <class T, class Function, class... Operands>
void update(Launcher& launcher, T* output, std::int64_t rows, std::int64_t columns, std::int64_t pitch,
            Function function, Operands... operands) {
  using namespace elementwise;
  const auto old = [&](auto contents) {
    if constexpr (std::is_base_of_v<Rescale, Function>) {
      return OrZeros<decltype(contents)>{function.factor != 0, contents};
    } else {
      return contents;
    }
  };
  const std::int64_t count = rows * columns;
  if (pitch == columns) return transform<T>(launcher, output, count, function, old(Plain<T>(output)), operands...);
  const Pitched<T> pitched{output, columns, pitch};
  launcher.launch(pitched_kernel<T, Function, decltype(old(pitched)), Operands...>,
                  ceil_div(count, threads * pitched_each), threads, pitched, count, function, old(pitched),
                  operands...);
}

struct Identity {
  template <class T>
  __device__ T operator()(T x) const {
    return x;
  }
};

struct AddScaled {
  float factor;
  __device__ float operator()(float a, float b) const { return fmaf(factor, b, a); }
};

}  // namespace assay::kernels

#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <tuple>

#include "assay/kernels/status.hpp"

namespace assay::kernels {

// On Hopper a call's kernels overlap, by programmatic dependent launch: the next one starts once every block of this
// one has called `launch_dependent_grids`. So every kernel that a `Launcher` starts must call `grid_dependency_sync`,
// and until then may touch only the call's inputs, and outputs that no earlier kernel of the call uses.

__device__ inline void launch_dependent_grids() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void grid_dependency_sync() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// For `__launch_bounds__`. Only the data-centre cards hold 32 blocks and 2,048 threads, and others refuse to be asked.
__host__ __device__ constexpr int min_blocks_per_sm([[maybe_unused]] int wanted) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return wanted;
#else
  return 1;
#endif
}

/// Of the current device.
inline int device_attribute(cudaDeviceAttr attribute, int without_device) {
  int device = 0;
  int value = without_device;
  if (cudaGetDevice(&device) == cudaSuccess) cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

/// The most that a block can ask for. ASSAY_MAX_SHARED_BYTES lowers it, to try a smaller card's paths on a larger one.
inline int shared_memory_limit() {
  static constexpr int smallest_card = 64 << 10;
  static const int forced = [] {
    const char* text = std::getenv("ASSAY_MAX_SHARED_BYTES");
    return text != nullptr && *text != 0 ? std::max(std::atoi(text), smallest_card) : INT_MAX;
  }();
  return std::min(forced, device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, smallest_card));
}

/// Whether L2 should drop an input that is read once before anything else. That spares writing back what L2 held, which
/// is worth more than the 4% that such loads cost until the input is several times as large.
inline bool suits_evicting_first(std::int64_t bytes) {
  return bytes <= 4 * std::int64_t{device_attribute(cudaDevAttrL2CacheSize, 0)};
}

/// 90 for 9.0, and 0 if there is no device.
inline int compute_capability() {
  return 10 * device_attribute(cudaDevAttrComputeCapabilityMajor, 0) +
         device_attribute(cudaDevAttrComputeCapabilityMinor, 0);
}

/// Of the code that the current device runs for a kernel.
struct CompiledKernel {
  bool is_hoppers = false;  ///< Or later
  int static_shared_bytes = 0;

  /// Asking the runtime would add to the host's time for every launch, so recent answers are kept.
  template <class Kernel>
  static CompiledKernel of(Kernel kernel) {
    return look_up(reinterpret_cast<const void*>(kernel));
  }

 private:
  static CompiledKernel look_up(const void* kernel) {
    struct Answer {
      const void* kernel;
      int device;
      CompiledKernel compiled;
    };
    constexpr std::size_t places = 251;
    thread_local Answer recent[places]{};
    int device = 0;
    cudaGetDevice(&device);
    Answer& answer = recent[(reinterpret_cast<std::uintptr_t>(kernel) + device) % places];
    if (answer.kernel == kernel && answer.device == device) return answer.compiled;
    cudaFuncAttributes attributes{};
    if (cudaFuncGetAttributes(&attributes, kernel) != cudaSuccess) return {};  // The launch reports it
    answer = {kernel, device, {attributes.ptxVersion >= 90, static_cast<int>(attributes.sharedSizeBytes)}};
    return answer.compiled;
  }
};

/// What a kernel's own `__shared__` variables leave of `shared_memory_limit`.
template <class Kernel>
int dynamic_shared_memory_limit(Kernel kernel) {
  return shared_memory_limit() - CompiledKernel::of(kernel).static_shared_bytes;
}

/// Raises the kernel's limit all the way, so that no thread can lower it under another's launch.
template <class Kernel>
cudaError_t allow_shared(Kernel kernel, int shared_bytes) {
  constexpr int without_asking = 48 << 10;
  if (shared_bytes == 0 || shared_bytes + CompiledKernel::of(kernel).static_shared_bytes <= without_asking)
    return cudaSuccess;
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic_shared_memory_limit(kernel));
}

template <class Kernel>
int blocks_in_multiprocessor(Kernel kernel, int threads, int shared_bytes) {
  int blocks = 0;
  if (allow_shared(kernel, shared_bytes) == cudaSuccess)
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes);
  return blocks;
}

inline constexpr int max_cluster_blocks = 16;

inline cudaLaunchAttribute cluster_of(int blocks) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {static_cast<unsigned>(blocks), 1, 1};
  return attribute;
}

template <class Kernel>
cudaError_t allow_cluster(Kernel kernel, int cluster_blocks) {
  constexpr int without_asking = 8;
  if (cluster_blocks <= without_asking) return cudaSuccess;
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
}

/// How many clusters of this kernel the current device holds at once. None, if it or its code is older than Hopper.
template <class Kernel>
int max_active_clusters(Kernel kernel, int cluster_blocks, int threads, int shared_bytes) {
  if (cluster_blocks > max_cluster_blocks || !CompiledKernel::of(kernel).is_hoppers) return 0;
  int device = 0;
  cudaGetDevice(&device);
  // Asking would add to the host's time for every launch, so the answers are kept.
  thread_local std::map<std::tuple<const void*, int, int, int, int>, int> answers;
  const auto [answer, is_new] =
      answers.try_emplace({reinterpret_cast<const void*>(kernel), device, cluster_blocks, threads, shared_bytes}, 0);
  if (!is_new || shared_bytes > dynamic_shared_memory_limit(kernel)) return answer->second;
  cudaLaunchAttribute attribute = cluster_of(cluster_blocks);
  const cudaLaunchConfig_t config{.gridDim = dim3(cluster_blocks),
                                  .blockDim = dim3(threads),
                                  .dynamicSmemBytes = static_cast<std::size_t>(shared_bytes),
                                  .stream = nullptr,
                                  .attrs = &attribute,
                                  .numAttrs = 1};
  if (allow_shared(kernel, shared_bytes) != cudaSuccess || allow_cluster(kernel, cluster_blocks) != cudaSuccess ||
      cudaOccupancyMaxActiveClusters(&answer->second, kernel, &config) != cudaSuccess) {
    cudaGetLastError();
  }
  return answer->second;
}

/// Queues one call's kernels on its stream. After a failure it queues nothing more and keeps the cause.
class Launcher {
 public:
  Launcher(const char* call, cudaStream_t stream) : call_(call), stream_(stream) {}

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), std::int64_t blocks, int threads, const Arguments&... arguments) {
    launch_with_shared(kernel, blocks, threads, 0, arguments...);
  }

  template <class... Parameters, class... Arguments>
  void launch_with_shared(void (*kernel)(Parameters...), std::int64_t blocks, int threads, int shared_bytes,
                          const Arguments&... arguments) {
    launch_in_clusters(kernel, blocks, threads, shared_bytes, 0, arguments...);
  }

  template <class... Parameters, class... Arguments>
  void launch_in_clusters(void (*kernel)(Parameters...), std::int64_t blocks, int threads, int shared_bytes,
                          int cluster_blocks, const Arguments&... arguments) {
    if (blocks == 0 || error_ != cudaSuccess) return;
    if (blocks > INT_MAX) error_ = cudaErrorInvalidConfiguration;
    note(allow_shared(kernel, shared_bytes));
    note(allow_cluster(kernel, cluster_blocks));
    if (error_ != cudaSuccess) return;

    // The first kernel waits for the caller's work in the usual way. Ask the code, not the card, about the rest: code
    // built for an older card lacks the wait even when it runs on Hopper.
    cudaLaunchAttribute attributes[2]{};
    cudaLaunchConfig_t config{};
    if (cluster_blocks > 0) attributes[config.numAttrs++] = cluster_of(cluster_blocks);
    if (launched_++ > 0 && CompiledKernel::of(kernel).is_hoppers) {
      attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
      attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(threads);
    config.dynamicSmemBytes = shared_bytes;
    config.stream = stream_;
    config.attrs = attributes;
    error_ = cudaLaunchKernelEx(&config, kernel, arguments...);
  }

  static int multiprocessors() { return device_attribute(cudaDevAttrMultiProcessorCount, 1); }

  cudaStream_t stream() const { return stream_; }

  void note(cudaError_t error) {
    if (error_ == cudaSuccess) error_ = error;
  }

  Status status() const {
    return error_ == cudaSuccess ? Status() : Status(Status::Code::cuda_error, call_, cudaGetErrorString(error_));
  }

 private:
  const char* call_;
  cudaStream_t stream_;
  cudaError_t error_ = cudaSuccess;
  int launched_ = 0;
};

}  // namespace assay::kernels

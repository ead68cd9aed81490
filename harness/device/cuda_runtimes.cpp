#include "harness/device/cuda_runtimes.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <vector>

#include "harness/support/load_log.hpp"

namespace assay::gpu {
namespace {

using ErrorTaker = decltype(&cudaGetLastError);

/// The libraries are never closed, so these stay valid.
std::vector<ErrorTaker> find_error_takers() {
  std::vector<ErrorTaker> takers;
  for (const std::string& path : shared_objects()) {
    if (!std::filesystem::path(path).filename().string().starts_with("libcudart")) continue;
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (void* function = library != nullptr ? dlsym(library, "cudaGetLastError") : nullptr)
      takers.push_back(reinterpret_cast<ErrorTaker>(function));
  }
  return takers;
}

}  // namespace

cudaError_t take_last_error() {
  thread_local std::uint64_t loads = 0;
  thread_local std::vector<ErrorTaker> takers;
  if (const std::uint64_t now = count_library_loads(); now != loads) {
    loads = now;
    takers = find_error_takers();
  }
  cudaError_t found = cudaGetLastError();
  for (const ErrorTaker take : takers) {
    // A runtime that is too new for the driver always says so, whether or not anything uses it.
    if (const cudaError_t error = take(); found == cudaSuccess && error != cudaErrorInsufficientDriver) found = error;
  }
  return found;
}

}  // namespace assay::gpu

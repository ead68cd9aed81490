#include "harness/device/gpu_trace.hpp"

#if __has_include(<cupti.h>)

#include <cupti.h>
#include <fmt/format.h>

#include <boost/core/demangle.hpp>
#include <mutex>

#include "kernels/runtime/vendor.hpp"

// CUPTI is loaded only when it is wanted, since it slows launches and shuts out other profilers.
#define ASSAY_CUPTI(name) ASSAY_VENDOR(cupti, ASSAY_CUDA_MAJOR, cupti##name)
#define ASSAY_DRIVER(name) ASSAY_VENDOR(cuda, 1, cu##name)

namespace assay::gpu {
namespace {

constexpr std::array activities{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                CUPTI_ACTIVITY_KIND_MEMSET};

/// CUPTI calls back from threads of its own.
struct Recording {
  std::mutex mutex;
  std::multimap<std::uint64_t, KernelTime> by_start;
  std::map<std::string, CUfunction> functions;  ///< By mangled name
};

Recording& recording() {
  static Recording shared;
  return shared;
}

void require_traced(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) throw Untraceable("another profiler is using CUPTI");
  const char* text = "unknown error";
  ASSAY_CUPTI(GetResultString)(result, &text);
  throw Untraceable(text);
}

template <class Activity>
void add(const Activity& activity, KernelTime launch) {
  launch.median_ns = static_cast<double>(activity.end - activity.start);
  const std::lock_guard lock(recording().mutex);
  recording().by_start.emplace(std::uint64_t{activity.start}, std::move(launch));
}

/// Later versions of these records only add to their ends.
void add_record(const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
    add(*reinterpret_cast<const CUpti_ActivityMemcpy5*>(record), {.name = "memcpy"});
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
    add(*reinterpret_cast<const CUpti_ActivityMemset4*>(record), {.name = "memset"});
  if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return;
  const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
  add(kernel, {.name = kernel.name != nullptr ? kernel.name : "",
               .grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
               .block = {kernel.blockX, kernel.blockY, kernel.blockZ},
               .registers = std::int64_t{kernel.registersPerThread},
               .shared_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory});
}

void give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* max_records) {
  *bytes = 1 << 20;
  *buffer = new std::uint8_t[*bytes];
  *max_records = 0;
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*bytes*/,
                 std::size_t valid_bytes) {
  CUpti_Activity* record = nullptr;
  while (ASSAY_CUPTI(ActivityGetNextRecord)(buffer, valid_bytes, &record) == CUPTI_SUCCESS) add_record(record);
  delete[] buffer;
}

/// A record of activity doesn't count spills. Only the function's handle leads to them.
void note_function(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId launcher, const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite != CUPTI_API_ENTER || call.symbolName == nullptr) return;
  const bool has_config =
      launcher == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx || launcher == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz;
  const std::lock_guard lock(recording().mutex);
  recording().functions[call.symbolName] = has_config
                                               ? static_cast<const cuLaunchKernelEx_params*>(call.functionParams)->f
                                               : *static_cast<const CUfunction*>(call.functionParams);
}

std::optional<std::int64_t> local_bytes_of(CUfunction function) {
  constexpr CUfunction_attribute local_size = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
  int bytes = 0;
  CUdevice device = 0;
  // A launch takes a function, or a kernel that belongs to no context.
  const bool known = ASSAY_DRIVER(FuncGetAttribute)(&bytes, local_size, function) == CUDA_SUCCESS ||
                     (ASSAY_DRIVER(CtxGetDevice)(&device) == CUDA_SUCCESS &&
                      ASSAY_DRIVER(KernelGetAttribute)(&bytes, local_size, reinterpret_cast<CUkernel>(function),
                                                       device) == CUDA_SUCCESS);
  return known ? std::optional(bytes) : std::nullopt;
}

void stop_recording(CUpti_SubscriberHandle subscriber) {
  for (const CUpti_ActivityKind kind : activities) ASSAY_CUPTI(ActivityDisable)(kind);
  ASSAY_CUPTI(ActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  ASSAY_CUPTI(Unsubscribe)(subscriber);
}

void record(const Action& work) {
  if (!ASSAY_CUPTI(Subscribe))
    throw Untraceable(fmt::format("libcupti.so.{} is not on the library path", ASSAY_CUDA_MAJOR));
  CUpti_SubscriberHandle subscriber = nullptr;
  require_traced(ASSAY_CUPTI(Subscribe)(&subscriber, note_function, nullptr));
  const std::unique_ptr<CUpti_Subscriber_st, decltype(&stop_recording)> stopper(subscriber, stop_recording);
  for (const CUpti_CallbackId launcher :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz}) {
    require_traced(ASSAY_CUPTI(EnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launcher));
  }
  require_traced(ASSAY_CUPTI(ActivityRegisterCallbacks)(give_buffer, take_buffer));
  for (const CUpti_ActivityKind kind : activities) require_traced(ASSAY_CUPTI(ActivityEnable)(kind));
  work();
}

}  // namespace

std::vector<KernelTime> trace(const Action& work) {
  recording().by_start.clear();
  recording().functions.clear();
  record(work);
  std::vector<KernelTime> launches;
  for (auto& [start, launch] : recording().by_start) {
    const auto function = recording().functions.find(launch.name);
    if (function != recording().functions.end()) launch.local_bytes = local_bytes_of(function->second);
    // The demangler would take a plain name such as "f" for a type.
    if (launch.name.starts_with("_Z")) launch.name = boost::core::demangle(launch.name.c_str());
    launches.push_back(std::move(launch));
  }
  return launches;
}

}  // namespace assay::gpu

#else

std::vector<assay::KernelTime> assay::gpu::trace(const Action& /*work*/) {
  throw Untraceable("this build's CUDA toolkit has no cupti.h");
}

#endif

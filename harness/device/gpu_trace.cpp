#include "harness/device/gpu_trace.hpp"

#if __has_include(<cupti.h>)

#include <cupti.h>
#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include "harness/device/cubin.hpp"
#include "harness/device/stream_order.hpp"
#include "harness/support/hash.hpp"
#include "kernels/runtime/vendor.hpp"

// CUPTI is loaded only when it is wanted, since it slows launches and shuts out other profilers.
#define ASSAY_CUPTI(name) ASSAY_VENDOR(cupti, ASSAY_CUDA_MAJOR, cupti##name)
#define ASSAY_DRIVER(name) ASSAY_VENDOR(cuda, 1, cu##name)

namespace assay::gpu {
namespace {

constexpr std::array activities{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                CUPTI_ACTIVITY_KIND_MEMSET};

/// Parts of the names of other calls that can wait for a stream, or after which its launches no longer count. They are
/// taken to join everything, so that no right program is blamed.
constexpr std::array joiners{"Synchronize", "Query",   "Wait",       "Record",       "Memcpy",
                             "MemOp",       "MemFree", "EndCapture", "StreamDestroy"};

struct Launch {
  KernelTime kernel;
  std::size_t dynamic_shared_bytes = 0;
};

/// CUPTI calls back from threads of its own.
struct Recording {
  std::mutex mutex;
  CUpti_SubscriberHandle lasting_subscriber = nullptr;
  std::map<std::string, std::vector<std::uint64_t>> code_by_name;  ///< In the order of loading
  std::map<CUfunction, std::uint64_t> code_by_function;  ///< Triton gives one name to all versions of a kernel

  // Of one trace.
  std::multimap<std::uint64_t, Launch> by_start;
  std::map<std::string, CUfunction> functions;  ///< By mangled name
  std::set<std::string> untaken_names;
  StreamOrder order;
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
void add(const Activity& activity, KernelTime launch, std::size_t dynamic_shared_bytes = 0) {
  launch.median_ns = static_cast<double>(activity.end - activity.start);
  const std::lock_guard lock(recording().mutex);
  recording().by_start.emplace(std::uint64_t{activity.start}, Launch{std::move(launch), dynamic_shared_bytes});
}

/// Later versions of these records only add to their ends.
void add_record(const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
    add(*reinterpret_cast<const CUpti_ActivityMemcpy5*>(record), {.name = "memcpy"});
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
    add(*reinterpret_cast<const CUpti_ActivityMemset4*>(record), {.name = "memset"});
  if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return;
  const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
  add(kernel,
      {.name = kernel.name != nullptr ? kernel.name : "",
       .grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
       .block = {kernel.blockX, kernel.blockY, kernel.blockZ},
       .registers = std::int64_t{kernel.registersPerThread},
       .shared_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory},
      kernel.dynamicSharedMemory);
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

/// The forms of one call, such as `_ptsz`, begin with the same parameters.
template <class Parameters>
const Parameters* parameters_if(const CUpti_CallbackData& call, std::string_view name) {
  return std::string_view(call.functionName).starts_with(name) ? static_cast<const Parameters*>(call.functionParams)
                                                               : nullptr;
}

/// A record of activity doesn't count spills. Only the function's handle leads to them.
void note_launch(const char* name, CUfunction function, CUstream stream) {
  recording().order.launch(stream);
  if (name == nullptr) return;
  recording().untaken_names.insert(name);
  recording().functions[name] = function;
}

void note_call(const CUpti_CallbackData& call) {
  if (call.callbackSite != CUPTI_API_ENTER || call.functionName == nullptr) return;
  const std::lock_guard lock(recording().mutex);
  StreamOrder& order = recording().order;
  if (const auto* launch = parameters_if<cuLaunchKernelEx_params>(call, "cuLaunchKernelEx"))
    return note_launch(call.symbolName, launch->f, launch->config->hStream);
  if (const auto* launch = parameters_if<cuLaunchKernel_params>(call, "cuLaunchKernel"))
    return note_launch(call.symbolName, launch->f, launch->hStream);
  const std::string_view name = call.functionName;
  if (const auto* launch = parameters_if<cuLaunchCooperativeKernel_params>(call, "cuLaunchCooperativeKernel");
      launch != nullptr && !name.ends_with("MultiDevice"))
    return note_launch(call.symbolName, launch->f, launch->hStream);
  if (const auto* graph = parameters_if<cuGraphLaunch_params>(call, "cuGraphLaunch"))
    return order.launch(graph->hStream);
  if (const auto* record = parameters_if<cuEventRecord_params>(call, "cuEventRecord"))
    return order.record(record->hEvent, record->hStream);
  if (const auto* wait = parameters_if<cuStreamWaitEvent_params>(call, "cuStreamWaitEvent"))
    return order.wait(wait->hStream, wait->hEvent);
  if (std::ranges::any_of(joiners, [&](const char* part) { return name.find(part) != std::string_view::npos; }))
    order = {};
}

void note_module(const CUpti_ModuleResourceData& module) {
  const auto hashes = code_hashes_in({module.pCubin, module.cubinSize});
  const std::lock_guard lock(recording().mutex);
  for (const auto& [name, hash] : hashes) recording().code_by_name[name].push_back(hash);
}

void note_lookup(const CUpti_CallbackData& call) {
  if (call.callbackSite != CUPTI_API_EXIT || *static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS)
    return;
  const auto& lookup = *static_cast<const cuModuleGetFunction_params*>(call.functionParams);
  const std::lock_guard lock(recording().mutex);
  const auto versions = recording().code_by_name.find(lookup.name);
  if (versions != recording().code_by_name.end()) recording().code_by_function[*lookup.hfunc] = versions->second.back();
}

void on_event(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId event, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    const void* module = static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor;
    return note_module(*static_cast<const CUpti_ModuleResourceData*>(module));
  }
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  event == CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction ? note_lookup(call) : note_call(call);
}

std::string code_of(const std::string& name, CUfunction function) {
  if (recording().code_by_function.contains(function)) return hash_text(recording().code_by_function[function]);
  const std::vector<std::uint64_t>& versions = recording().code_by_name[name];
  return std::set(versions.begin(), versions.end()).size() == 1 ? hash_text(versions.front()) : "";
}

std::optional<double> occupancy_of(const Launch& launch, CUfunction function) {
  constexpr int warp = 32;
  const std::vector<std::int64_t>& block = launch.kernel.block;
  const auto threads = static_cast<int>(block[0] * block[1] * block[2]);
  int blocks = 0;
  int most_threads = 0;
  CUdevice device = 0;
  const bool known = ASSAY_DRIVER(OccupancyMaxActiveBlocksPerMultiprocessor)(
                         &blocks, function, threads, launch.dynamic_shared_bytes) == CUDA_SUCCESS &&
                     ASSAY_DRIVER(CtxGetDevice)(&device) == CUDA_SUCCESS &&
                     ASSAY_DRIVER(DeviceGetAttribute)(&most_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                                                      device) == CUDA_SUCCESS;
  const int resident = blocks * ((threads + warp - 1) / warp * warp);
  return known && blocks > 0 ? std::optional(100.0 * resident / most_threads) : std::nullopt;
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

void watch_lookups(CUpti_SubscriberHandle subscriber) {
  ASSAY_CUPTI(EnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction);
}

void stop_recording(CUpti_SubscriberHandle subscriber) {
  for (const CUpti_ActivityKind kind : activities) ASSAY_CUPTI(ActivityDisable)(kind);
  ASSAY_CUPTI(ActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  ASSAY_CUPTI(EnableDomain)(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
  if (subscriber == recording().lasting_subscriber) return watch_lookups(subscriber);
  ASSAY_CUPTI(Unsubscribe)(subscriber);
}

void record(const Action& work) {
  if (!ASSAY_CUPTI(Subscribe)) throw Untraceable("libcupti.so is not on the library path");
  CUpti_SubscriberHandle subscriber = recording().lasting_subscriber;
  if (subscriber == nullptr) require_traced(ASSAY_CUPTI(Subscribe)(&subscriber, on_event, nullptr));
  const std::unique_ptr<CUpti_Subscriber_st, decltype(&stop_recording)> stopper(subscriber, stop_recording);
  require_traced(ASSAY_CUPTI(EnableDomain)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
  require_traced(ASSAY_CUPTI(ActivityRegisterCallbacks)(give_buffer, take_buffer));
  for (const CUpti_ActivityKind kind : activities) require_traced(ASSAY_CUPTI(ActivityEnable)(kind));
  work();
}

}  // namespace

std::vector<KernelTime> trace(const Action& work) {
  recording().by_start.clear();
  recording().functions.clear();
  recording().untaken_names.clear();
  recording().order = {};
  record(work);
  std::vector<KernelTime> launches;
  for (auto& [start, traced] : recording().by_start) {
    KernelTime& launch = traced.kernel;
    const auto function = recording().functions.find(launch.name);
    if (function != recording().functions.end() && !launch.block.empty()) {
      launch.local_bytes = local_bytes_of(function->second);
      launch.occupancy_percent = occupancy_of(traced, function->second);
      launch.code = code_of(launch.name, function->second);
    }
    launch.name = kernel_name(launch.name);
    launches.push_back(std::move(launch));
  }
  return launches;
}

std::vector<std::string> take_launched_names() {
  const std::lock_guard lock(recording().mutex);
  std::vector<std::string> names;
  for (const std::string& mangled : std::exchange(recording().untaken_names, {})) names.push_back(kernel_name(mangled));
  return names;
}

bool has_unjoined_launch() {
  std::unique_lock lock(recording().mutex);
  const StreamOrder order = recording().order;
  lock.unlock();  // Asking for a stream's flags calls back too
  return order.has_unjoined_launch([](StreamOrder::Stream stream) {
    unsigned flags = 0;
    // The default stream waits for every blocking one.
    return ASSAY_DRIVER(StreamGetFlags)(static_cast<CUstream>(stream), &flags) != CUDA_SUCCESS ||
           (flags & CU_STREAM_NON_BLOCKING) == 0;
  });
}

void watch_machine_code() {
  CUpti_SubscriberHandle subscriber = nullptr;
  if (recording().lasting_subscriber != nullptr ||
      ASSAY_CUPTI(Subscribe)(&subscriber, on_event, nullptr) != CUPTI_SUCCESS)
    return;
  recording().lasting_subscriber = subscriber;
  ASSAY_CUPTI(EnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
  watch_lookups(subscriber);
}

}  // namespace assay::gpu

#else

std::vector<assay::KernelTime> assay::gpu::trace(const Action& /*work*/) {
  throw Untraceable("this build's CUDA toolkit has no cupti.h");
}

std::vector<std::string> assay::gpu::take_launched_names() { return {}; }
bool assay::gpu::has_unjoined_launch() { return false; }
void assay::gpu::watch_machine_code() {}

#endif

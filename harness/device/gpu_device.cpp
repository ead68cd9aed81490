#include <cuda_runtime_api.h>

#include <map>
#include <thread>

#include "assay/kernels/context.hpp"
#include "assay/kernels/devices.hpp"
#include "assay/kernels/memory.hpp"
#include "harness/device/cublas.hpp"
#include "harness/device/cuda_runtimes.hpp"
#include "harness/device/gpu_kernels.hpp"
#include "harness/device/gpu_trace.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/floating_point_mode.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

using kernels::Status;

std::optional<int> current_gpu;

void require(const Status& status) {
  if (status.ok()) return;
  if (status.code() == Status::Code::out_of_memory) throw OutOfMemory(status.message());
  throw Failure(Exit::wrong, status.message());
}

void require(cudaError_t error) {
  if (error == cudaSuccess) return;
  throw Failure(Exit::wrong, fmt::format("CUDA error: {} ({})", cudaGetErrorString(error), cudaGetErrorName(error)));
}

std::shared_ptr<CUevent_st> make_event() {
  cudaEvent_t event = nullptr;
  require(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

/// The oldest PTX among a graph's kernels that is of an earlier generation than the device. The runtime knows only the
/// kernels that were launched through it, which leaves out those of the vendor's libraries.
std::optional<int> older_ptx_in(cudaGraph_t graph, int device_major) {
  std::size_t count = 0;
  cudaGraphGetNodes(graph, nullptr, &count);
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) cudaGraphGetNodes(graph, nodes.data(), &count);
  std::optional<int> oldest;
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    cudaKernelNodeParams launch{};
    cudaFuncAttributes kernel{};
    const bool known = cudaGraphNodeGetType(node, &type) == cudaSuccess && type == cudaGraphNodeTypeKernel &&
                       cudaGraphKernelNodeGetParams(node, &launch) == cudaSuccess &&
                       cudaFuncGetAttributes(&kernel, launch.func) == cudaSuccess;
    if (known && kernel.ptxVersion > 0 && kernel.ptxVersion / 10 < device_major)
      oldest = std::min(oldest.value_or(kernel.ptxVersion), kernel.ptxVersion);
  }
  return oldest;
}

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(const ChosenGpu& chosen) : Device(chosen.sharing), crowding_(chosen.crowding) {
    const int index = chosen.index;
    require(kernels::device_properties(index, properties_));
    make_current(index);
    require(context_.create(index));
    require(totals_.allocate(index, sizeof(gpu::Totals)));
    require(hold_flags_.allocate(sizeof(gpu::HoldFlags)));
    require(cudaDeviceGetAttribute(&persisting_bytes_, cudaDevAttrMaxPersistingL2CacheSize, index));
    queue_ = {context_.stream(), properties_.multiprocessors};
    start_ = make_event();
    stop_ = make_event();
    gpu::spin(queue_, 0);  // Fails now, not in the first case, if the build has no code for this card
    finish();
  }

  [[nodiscard]] std::string label() const override { return fmt::format("cuda:{}", context_.device()); }
  [[nodiscard]] CUstream_st* stream() const override { return queue_.stream; }

  [[nodiscard]] DeviceInfo describe() const override {
    const kernels::DeviceActivity activity = kernels::device_activity(properties_);
    int driver = 0;
    int runtime = 0;
    require(cudaDriverGetVersion(&driver));
    require(cudaRuntimeGetVersion(&runtime));
    const auto& milliwatts = activity.power_limit_milliwatts;
    return {.kind = "cuda",
            .name = properties_.name,
            .memory_bytes = properties_.memory_bytes,
            .multiprocessors = properties_.multiprocessors,
            .l2_bytes = properties_.l2_bytes,
            .max_sm_clock_mhz = activity.max_sm_clock_mhz,
            .memory_clock_mhz = activity.memory_clock_mhz,
            .compute_capability = fmt::format("{}.{}", properties_.major, properties_.minor),
            .driver = activity.driver_version,
            .driver_cuda = version_text(driver),
            .toolkit = version_text(runtime),
            .cublas = cublas_version(),
            .peak_gb_s = properties_.peak_bytes_per_second / 1e9,
            .power_limit_watts = milliwatts ? std::optional(*milliwatts / 1000.0) : std::nullopt};
  }

  [[nodiscard]] Conditions conditions() const override {
    const kernels::DeviceActivity activity = kernels::device_activity(properties_);
    return {activity.sm_clock_mhz, activity.memory_clock_mhz, activity.throttled_by};
  }

  [[nodiscard]] std::optional<std::string> crowding() const override { return crowding_; }

  [[nodiscard]] std::size_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    require(cudaMemGetInfo(&free, &total));
    return free;
  }

  [[nodiscard]] bool has_room_for(double bytes) const override {
    if (Device::has_room_for(bytes)) return true;
    if (bytes < static_cast<double>(properties_.memory_bytes) && sharing().has_other_users() &&
        !sharing().has_all_memory())
      throw OutOfMemory(fmt::format("out of GPU memory, which others share, wanting {}", bytes_text(bytes)));
    return false;
  }

  void release() override {
    current_gpu.reset();
    if (earlier_device_ != context_.device()) cudaSetDevice(earlier_device_);
  }

  void reacquire() override { make_current(context_.device()); }

  void use_default_stream() override { queue_.stream = cudaStreamLegacy; }

  std::shared_ptr<std::byte> allocate(std::size_t bytes) override {
    const auto buffer = std::make_shared<kernels::DeviceBuffer>();
    const Status status = buffer->allocate(context_.device(), bytes);
    if (status.code() == Status::Code::out_of_memory) {
      throw OutOfMemory(fmt::format("out of GPU memory, asking for {}", bytes_text(static_cast<double>(bytes))));
    }
    require(status);
    return {buffer, buffer->data<std::byte>()};
  }

  /// Host tensors are pageable, and CUDA finishes with pageable memory before it returns.
  void copy(void* target, const void* source, std::size_t bytes) override {
    require(kernels::copy_async(target, source, bytes, stream()));
  }

  void fill(void* target, unsigned char byte, std::size_t bytes) override {
    require(kernels::fill_async(target, byte, bytes, stream()));
  }

  void generate(const Tensor& floats, const Distribution& distribution, std::uint64_t key,
                std::int64_t first) override {
    gpu::generate(queue_, floats, distribution, key, first);
  }

  std::uint64_t hash(const Tensor& tensor) override {
    return total([&](gpu::Totals* totals) { gpu::add_hash(queue_, tensor, totals); }).sum;
  }

  Matches find(const Pattern& pattern, const Pattern& also) override {
    const gpu::Totals found = total([&](gpu::Totals* totals) { gpu::add_matches(queue_, pattern, also, totals); });
    return {static_cast<std::int64_t>(found.sum), found.sum == 0 ? 0 : static_cast<std::int64_t>(found.least)};
  }

  void finish() override {
    reset_floating_point_mode();
    require(gpu::take_last_error());
    require(cudaDeviceSynchronize());
    sharing().give_way();
  }

  bool run_held(const Action& work, double linger_seconds) override {
    constexpr std::int64_t give_up_nanoseconds = 50'000'000;
    // What runs early only shows if this process's turn on the card doesn't come late.
    const Sharing::Claim alone(sharing(), Need::time);
    auto* flags = hold_flags_.data<gpu::HoldFlags>();
    flags->released = 0;
    flags->gave_up = 0;
    gpu::hold(queue_, flags, give_up_nanoseconds);
    work();
    if (linger_seconds > 0) std::this_thread::sleep_for(std::chrono::duration<double>(linger_seconds));
    flags->released = 1;
    finish();
    return flags->gave_up == 0;
  }

  [[nodiscard]] bool has_dependent_launch() const override { return properties_.major >= 9; }
  void copy_late(const LateCopies& copies) override { gpu::copy_late(queue_, copies); }

  std::optional<double> time(const Action& work, bool held) override {
    const Action timed = [&] {
      require(cudaEventRecord(start_.get(), stream()));
      work();
      require(cudaEventRecord(stop_.get(), stream()));
    };
    if (held) shift_launch_slots();
    if (held && !run_held(timed, 0)) return std::nullopt;
    if (!held) {
      timed();
      finish();
    }
    float milliseconds = 0;
    require(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
    return milliseconds * 1e6;
  }

  void evict_cache(Eviction eviction) override {
    if (persisting_bytes_ > 0) require(cudaCtxResetPersistingL2Cache());
    // Replacement isn't strictly by age, so once over is not enough.
    const std::size_t bytes = 2 * properties_.l2_bytes;
    const bool is_new = !eviction_;
    if (is_new) eviction_ = allocate(bytes);
    if (is_new || eviction == Eviction::by_writing) fill(eviction_.get(), 1, bytes);
    if (eviction == Eviction::by_writing) return;
    const Tensor words(eviction_.get(), DType::i64, {static_cast<std::int64_t>(bytes / sizeof(std::int64_t))});
    gpu::add_hash(queue_, words, totals_.data<gpu::Totals>());
  }

  std::vector<KernelTime> trace(const Action& work) override {
    finish();
    return gpu::trace([&] {
      work();
      finish();
    });
  }

  std::vector<std::string> take_launched_names() override { return gpu::take_launched_names(); }
  bool has_unjoined_launch() override { return gpu::has_unjoined_launch(); }
  void watch_machine_code() override { gpu::watch_machine_code(); }

  Capture capture(const Action& work) override {
    if (stream() == cudaStreamLegacy) return {.obstacle = "it runs on the default stream"};
    Capture captured;
    require(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal));
    try {
      work();
    } catch (const std::exception& error) {
      captured.obstacle = error.what();
    }
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    cudaError_t error = cudaStreamEndCapture(stream(), &graph);
    // Work that threw may not have got as far as its join.
    captured.left_work_unjoined = captured.obstacle.empty() && error == cudaErrorStreamCaptureUnjoined;
    if (error == cudaSuccess) {
      captured.older_ptx = older_ptx_in(graph, properties_.major);
      error = cudaGraphInstantiate(&runnable, graph, 0);
      cudaGraphDestroy(graph);
    }
    gpu::take_last_error();  // A refused capture harms nothing
    if (error != cudaSuccess) {
      captured.obstacle = cudaGetErrorString(error);
      return captured;
    }
    const std::shared_ptr<CUgraphExec_st> owned(runnable, cudaGraphExecDestroy);
    if (captured.obstacle.empty()) captured.replay = [this, owned] { require(cudaGraphLaunch(owned.get(), stream())); };
    return captured;
  }

  void spin(std::int64_t nanoseconds) override { gpu::spin(queue_, nanoseconds); }

  TensorCoreSums tensor_core_sums() override {
    if (!tensor_core_sums_) {
      gpu::measure_tensor_core_sums(queue_, totals_.data<TensorCoreSums>());
      copy(&tensor_core_sums_.emplace(), totals_.data<TensorCoreSums>(), sizeof(TensorCoreSums));
      finish();
    }
    return *tensor_core_sums_;
  }

  KnownLoad arithmetic_load(Work::Unit unit) override {
    const auto load_of = [](const auto& launch) { return KnownLoad{launch, launch()}; };
    if (unit == Work::Unit::f32)
      return load_of([this] { return gpu::multiply_add_load(queue_, totals_.data<float>()); });
    if (properties_.major == 9)
      return load_of([=, this] { return gpu::wgmma_load(queue_, unit, totals_.data<int>()); });
    // Blackwell has faster instructions than the mma loads use, and a ceiling that is too low would mislead.
    const bool is_adas_fp8 = unit == Work::Unit::fp8 && properties_.major == 8 && properties_.minor == 9;
    if (properties_.major > 9 || is_adas_fp8) return cublas_load(unit, *this);
    return load_of([=, this] { return gpu::mma_load(queue_, unit, totals_.data<int>()); });
  }

  std::vector<Action> copiers(void* target, const void* source, std::size_t bytes) override {
    return {[=, this] { copy(target, source, bytes); }, [=, this] { gpu::copy(queue_, target, source, bytes); }};
  }

 private:
  void make_current(int index) {
    require(cudaGetDevice(&earlier_device_));
    require(cudaSetDevice(index));
    current_gpu = index;
  }

  /// A launch can cost 1 us more or less, depending on how many came before it. Samples that each make the same number
  /// of launches can stay in step with that, and give one process a bias that another lacks.
  void shift_launch_slots() {
    for (std::uint64_t extra = scramble(++samples_) % 4; extra > 0; --extra) gpu::spin(queue_, 0);
  }

  gpu::Totals total(const std::function<void(gpu::Totals*)>& add) {
    gpu::Totals totals;
    copy(totals_.data(), &totals, sizeof totals);
    add(totals_.data<gpu::Totals>());
    copy(&totals, totals_.data(), sizeof totals);
    finish();
    return totals;
  }

  std::optional<std::string> crowding_;
  kernels::DeviceProperties properties_;
  kernels::Context context_;
  kernels::DeviceBuffer totals_;
  std::optional<TensorCoreSums> tensor_core_sums_;
  kernels::PinnedBuffer hold_flags_;
  gpu::Queue queue_{};
  int persisting_bytes_ = 0;
  int earlier_device_ = 0;
  std::uint64_t samples_ = 0;
  std::shared_ptr<CUevent_st> start_, stop_;
  std::shared_ptr<std::byte> eviction_;
};

/// Asked before this process has a context there. A container may hide others' processes, but not their memory.
std::optional<std::string> crowding_of(int index, const kernels::DeviceActivity& found) {
  constexpr std::uint64_t least_context_bytes = 128 << 20;
  if (found.processes.value_or(0) == 0 && found.used_bytes.value_or(0) < least_context_bytes) return std::nullopt;
  return fmt::format(
      "another process is using cuda:{} ({} of its memory, {}% busy), so times may be too long and noisy", index,
      bytes_text(static_cast<double>(found.used_bytes.value_or(0))), found.busy_percent.value_or(0));
}

template <class Step>
auto on_usable_gpu(Step step) {
  try {
    return step();
  } catch (const Failure& failure) {
    throw machine_limit("can't use the GPU: {}", failure.what());
  }
}

}  // namespace

std::optional<std::string> gpu_obstacle() {
  int count = 0;
  const Status status = kernels::device_count(count);
  return status.ok() ? std::nullopt : std::optional<std::string>(status.cause());
}

std::optional<int> gpu_in_use() { return current_gpu; }

std::vector<std::string> list_gpus() {
  std::vector<std::string> lines;
  kernels::DeviceProperties gpu;
  for (int index = 0; kernels::device_properties(index, gpu).ok(); ++index) {
    lines.push_back(fmt::format("cuda:{} {}, compute capability {}.{}, {}", index, gpu.name, gpu.major, gpu.minor,
                                bytes_text(static_cast<double>(gpu.memory_bytes))));
  }
  return lines;
}

ChosenGpu choose_gpu(std::optional<int> index) {
  int count = 0;
  const Status present = kernels::device_count(count);
  if (!present.ok()) throw machine_limit("no usable GPU: {}", present.cause());
  if (index >= count) throw machine_limit("there is no cuda:{}; the last GPU is cuda:{}", *index, count - 1);

  return on_usable_gpu([&] {
    std::multimap<std::pair<unsigned, std::uint64_t>, ChosenGpu> by_load;
    std::vector<kernels::DeviceProperties> gpus(count);
    for (int each = index.value_or(0); each <= index.value_or(count - 1); ++each) {
      require(kernels::device_properties(each, gpus[each]));
      const auto activity = index || count == 1 ? kernels::DeviceActivity() : kernels::device_activity(gpus[each]);
      by_load.emplace(std::pair(activity.busy_percent.value_or(0), activity.used_bytes.value_or(0)),
                      ChosenGpu{each, gpus[each].memory_bytes});
    }
    for (auto& [load, gpu] : by_load) {
      gpu.sharing = std::make_shared<Sharing>(gpus[gpu.index].uuid);
      if (!gpu.sharing->was_first()) continue;
      gpu.crowding = crowding_of(gpu.index, kernels::device_activity(gpus[gpu.index]));
      return gpu;
    }
    return by_load.begin()->second;
  });
}

std::unique_ptr<Device> open_gpu(std::optional<int> index) {
  const ChosenGpu chosen = choose_gpu(index);
  const auto open_with = [&](Need need) {
    const Sharing::Claim claim(*chosen.sharing, need);
    return on_usable_gpu([&] { return std::make_unique<GpuDevice>(chosen); });
  };
  try {
    return open_with(Need::check);
  } catch (const Failure&) {
    if (!chosen.sharing->has_company()) throw;
    gpu::take_last_error();
    return open_with(Need::all_memory);  // A context takes memory too
  }
}

}  // namespace assay

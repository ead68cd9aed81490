#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>

#include "assay/op.hpp"
#include "harness/core/distribution.hpp"
#include "harness/device/sharing.hpp"
#include "harness/report/environment.hpp"
#include "harness/report/kernel_time.hpp"
#include "harness/support/parallel.hpp"

namespace assay {

/// Something that queues work on a device's stream.
using Action = std::function<void()>;

/// Work that can be queued again and again, and owns its memory. A device without such a load gives 0 operations.
struct KnownLoad {
  Action queue;
  double operations = 0;
  const void* result = nullptr;  ///< On the device, where it is a true product
};

/// Elements whose every byte is `byte`.
struct Pattern {
  Tensor tensor;
  unsigned char byte = 0;
};

struct Untraceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// How tensor cores add 16-bit products. An instruction aligns a group of them and the running sum to the largest,
/// drops what lies below some more bits than f32 has, adds exactly, and truncates to f32. The defaults are the worst
/// that any supported card has, for a kernel on the CPU, which may stand in for any of them.
struct TensorCoreSums {
  int group = 8;
  int extra_bits = 1;
};

struct LateCopies {
  struct Span {
    std::byte *target, *source;
    std::size_t bytes;
  };
  static constexpr std::size_t capacity = 8;
  Span spans[capacity]{};  // NOLINT(modernize-avoid-c-arrays): device code reads it
  std::size_t count = 0;
};

/// Where variants run. Checks and timing are written once against this, so the CPU exercises the code that judges
/// kernels. Work is ordered on one stream; a function that returns a value waits for it.
class Device {
 public:
  explicit Device(std::shared_ptr<Sharing> sharing) : sharing_(std::move(sharing)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// "cpu" or "cuda:N".
  [[nodiscard]] virtual std::string label() const = 0;
  [[nodiscard]] virtual CUstream_st* stream() const { return nullptr; }
  [[nodiscard]] bool is_gpu() const { return stream() != nullptr; }
  [[nodiscard]] virtual DeviceInfo describe() const = 0;
  /// Clocks and throttling, right now.
  [[nodiscard]] virtual Conditions conditions() const { return {}; }
  /// A warning, if a process that doesn't take turns was using the device when it was opened.
  [[nodiscard]] virtual std::optional<std::string> crowding() const { return std::nullopt; }
  [[nodiscard]] virtual std::size_t free_bytes() const = 0;
  /// Throws `OutOfMemory` in place of false where others may be to blame, so that the case runs again without them.
  [[nodiscard]] virtual bool has_room_for(double bytes) const { return bytes <= static_cast<double>(free_bytes()); }

  /// Whoever uses the device holds a claim on it.
  [[nodiscard]] Sharing& sharing() const { return *sharing_; }
  void claim_at_exit() const { Sharing::claim_at_exit(sharing_); }
  /// The CPU. This device's other users pause while that is timed too.
  [[nodiscard]] std::unique_ptr<Device> open_host() const;

  /// For a process that keeps it open between uses. Meanwhile its current GPU is the one that it had before.
  virtual void release() {}
  virtual void reacquire() {}

  /// From now on the stream is CUDA's default one, for kernels that launch without naming any. It can't be captured.
  virtual void use_default_stream() {}

  virtual std::shared_ptr<std::byte> allocate(std::size_t bytes) = 0;
  /// Either side may be host memory, which is done with when this returns.
  virtual void copy(void* target, const void* source, std::size_t bytes) = 0;
  virtual void fill(void* target, unsigned char byte, std::size_t bytes) = 0;
  virtual void generate(const Tensor& floats, const Distribution& distribution, std::uint64_t key,
                        std::int64_t first) = 0;
  virtual std::uint64_t hash(const Tensor& tensor) = 0;
  /// The positions that match `pattern`, and `also` too unless its tensor is absent.
  virtual Matches find(const Pattern& pattern, const Pattern& also) = 0;

  /// Waits for all work on the device, on any stream, and throws if any of it failed. Others may then time theirs.
  virtual void finish() {}

  /// Queues `work` behind a kernel that keeps the stream waiting until all of it is queued, and `linger_seconds` more.
  /// False if that kernel gave up first, as it does when `work` synchronises.
  virtual bool run_held(const Action& work, double linger_seconds) = 0;

  [[nodiscard]] virtual bool has_dependent_launch() const { return false; }
  /// Queues a kernel that lets a dependent launch begin at once, and makes these copies only some time later.
  virtual void copy_late(const LateCopies& /*copies*/) {}

  /// Nanoseconds on the device, or nothing if the stream was to be held and the hold gave up.
  virtual std::optional<double> time(const Action& work, bool held) = 0;

  /// Evicting by writes leaves lines that must go back to memory before the next call can use their place.
  enum class Eviction { by_writing, by_reading };
  virtual void evict_cache(Eviction eviction) = 0;

  /// An entry for each kernel, copy and fill that `work` launches, in order. Throws `Untraceable`.
  virtual std::vector<KernelTime> trace(const Action& /*work*/) { throw Untraceable("the CPU has no kernels"); }
  /// During a trace: the kernels that this process has launched since it last asked, unless a graph did.
  virtual std::vector<std::string> take_launched_names() { return {}; }
  /// During a trace: whether a kernel is on a stream that neither the default one nor the host has waited for.
  virtual bool has_unjoined_launch() { return false; }

  /// Traces then have a hash of each kernel that is loaded from now on. It shuts other profilers out of the process.
  virtual void watch_machine_code() {}

  struct Capture {
    Action replay;  ///< Empty if the work can't be captured
    std::string obstacle;
    bool left_work_unjoined = false;
    std::optional<int> older_ptx;  ///< Such as 75, if a kernel was compiled at load time for an earlier generation
  };
  virtual Capture capture(const Action& work) = 0;

  virtual TensorCoreSums tensor_core_sums() { return {}; }

  // Known loads, for measuring ceilings and the timer.
  virtual void spin(std::int64_t nanoseconds) = 0;
  /// Each way of copying that might be the fastest.
  virtual std::vector<Action> copiers(void* target, const void* source, std::size_t bytes) = 0;
  /// Multiply-adds at the highest rate.
  virtual KnownLoad arithmetic_load(Work::Unit /*unit*/) { return {}; }

 private:
  std::shared_ptr<Sharing> sharing_;
};

std::unique_ptr<Device> open_cpu();

struct ChosenGpu {
  int index = 0;
  std::size_t memory_bytes = 0;
  std::shared_ptr<Sharing> sharing;  ///< While it lasts, others choose another GPU if they can
  std::optional<std::string> crowding;
};

/// The given one, or else the least busy of those that no other process uses, or of all. It makes no context.
ChosenGpu choose_gpu(std::optional<int> index);
std::unique_ptr<Device> open_gpu(std::optional<int> index);

/// The N of "cuda:N".
inline std::optional<int> gpu_index_in(const std::string& label) {
  const std::size_t colon = label.find(':');
  return colon == std::string::npos ? std::nullopt : std::optional(std::stoi(label.substr(colon + 1)));
}

/// The GPU that this process has opened and not released.
std::optional<int> gpu_in_use();

/// A line about each GPU. None is opened.
std::vector<std::string> list_gpus();

/// Why no GPU can be used, if none can.
std::optional<std::string> gpu_obstacle();

}  // namespace assay

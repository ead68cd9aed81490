#include <fstream>
#include <thread>

#include <cstring>
#include "harness/data/host_tensor.hpp"
#include "harness/device/device.hpp"
#include "harness/support/clock.hpp"
#include "harness/support/floating_point_mode.hpp"

namespace assay {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

class CpuDevice final : public Device {
 public:
  using Device::Device;

  [[nodiscard]] std::string label() const override { return "cpu"; }
  [[nodiscard]] std::size_t free_bytes() const override { return host_memory_bytes(); }

  [[nodiscard]] DeviceInfo describe() const override {
    return {.kind = "cpu",
            .name = processor_name(),
            .memory_bytes = host_memory_bytes(),
            .cores = std::thread::hardware_concurrency()};
  }

  std::shared_ptr<std::byte> allocate(std::size_t bytes) override { return allocate_host(bytes); }

  void copy(void* target, const void* source, std::size_t bytes) override {
    in_pieces(bytes, [&](std::size_t offset, std::size_t count) {
      std::memcpy(static_cast<std::byte*>(target) + offset, static_cast<const std::byte*>(source) + offset, count);
    });
  }

  void fill(void* target, unsigned char byte, std::size_t bytes) override {
    in_pieces(bytes, [&](std::size_t offset, std::size_t count) {
      std::memset(static_cast<std::byte*>(target) + offset, byte, count);
    });
  }

  void generate(const Tensor& floats, const Distribution& distribution, std::uint64_t key,
                std::int64_t first) override {
    assay::generate(floats, distribution, key, first);
  }

  std::uint64_t hash(const Tensor& tensor) override { return hash_of(tensor); }

  Matches find(const Pattern& pattern, const Pattern& also) override {
    return with_bits(pattern.tensor, [&]<class Bits>(const Bits* bits, std::int64_t count) {
      const auto* other = static_cast<const Bits*>(also.tensor.data());
      return parallel_find(count, [&](std::int64_t i) {
        return bits[i] == repeated<Bits>(pattern.byte) && (other == nullptr || other[i] == repeated<Bits>(also.byte));
      });
    });
  }

  void finish() override { reset_floating_point_mode_in_all_threads(); }

  bool run_held(const Action& work, double /*linger_seconds*/) override {
    work();
    return true;
  }

  std::optional<double> time(const Action& work, bool /*held*/) override {
    const WallClock clock;
    work();
    const double nanoseconds = clock.seconds() * 1e9;
    reset_floating_point_mode();
    return nanoseconds;
  }

  void evict_cache(Eviction eviction) override {
    constexpr std::size_t bytes = std::size_t{64} << 20;  // More than the last-level cache that one core sees
    const bool is_new = !eviction_;
    if (is_new) eviction_ = allocate_host(bytes);
    if (is_new || eviction == Eviction::by_writing) fill(eviction_.get(), 1, bytes);
    if (eviction == Eviction::by_reading) hash({eviction_.get(), DType::i64, {bytes / sizeof(std::int64_t)}});
  }

  Capture capture(const Action& /*work*/) override { return {{}, "graphs need a GPU"}; }

  void spin(std::int64_t nanoseconds) override {
    for (const WallClock clock; clock.seconds() * 1e9 < static_cast<double>(nanoseconds);) {
    }
  }

  std::vector<Action> copiers(void* target, const void* source, std::size_t bytes) override {
    return {[=, this] { copy(target, source, bytes); }};
  }

 private:
  std::shared_ptr<std::byte> eviction_;
};

}  // namespace

std::unique_ptr<Device> open_cpu() { return std::make_unique<CpuDevice>(std::make_shared<Sharing>()); }

std::unique_ptr<Device> Device::open_host() const { return std::make_unique<CpuDevice>(sharing_); }

}  // namespace assay

#pragma once

// Where a report's cases ran, and with what.

#include <optional>
#include <vector>

#include "harness/core/arithmetic.hpp"
#include "harness/support/verbatim.hpp"

namespace assay {

/// The name in the report of a pytest run that checked nothing.
inline constexpr const char* no_device_name = "no device";

struct DeviceInfo {
  std::string kind;  ///< "cpu" or "cuda"
  std::string name;
  std::optional<std::int64_t> memory_bytes, cores, multiprocessors, l2_bytes, max_sm_clock_mhz, memory_clock_mhz;
  std::optional<std::string> compute_capability, driver, driver_cuda, toolkit, cublas;
  std::optional<double> peak_gb_s, power_limit_watts;
  Leftovers leftovers;

  [[nodiscard]] bool is_cpu() const { return kind == "cpu"; }
};

/// A GPU's state just after a case was timed.
struct Conditions {
  std::optional<std::int64_t> sm_clock_mhz, memory_clock_mhz;
  std::optional<std::vector<std::string>> throttled_by;
};

struct PluginInfo {
  std::string file;
  std::string hash;
  std::string libraries_hash;  ///< Of the libraries that it brought along, if any
  Leftovers leftovers;
};

struct Software {
  std::string assay, revision;
  bool dirty = false;
  std::string program_hash;
  std::string compiler, flags, cuda_compiler, cuda_flags;
  std::vector<PluginInfo> plugins;
  Leftovers leftovers;
};

/// The best rates that the device reached in the same run.
struct Ceilings {
  std::optional<double> copy_gb_s, f32_gop_s, binary_gop_s, tf32_gop_s, f16_gop_s, bf16_gop_s, fp8_gop_s, int8_gop_s;
  std::optional<std::int64_t> copy_bytes;
  Leftovers leftovers;
};

struct ArithmeticCeiling {
  using Rate = std::optional<double> Ceilings::*;

  Work::Unit unit;
  Rate gop_s;
};

inline constexpr std::array<ArithmeticCeiling, 7> arithmetic_ceilings{{{Work::Unit::f32, &Ceilings::f32_gop_s},
                                                                       {Work::Unit::binary, &Ceilings::binary_gop_s},
                                                                       {Work::Unit::tf32, &Ceilings::tf32_gop_s},
                                                                       {Work::Unit::f16, &Ceilings::f16_gop_s},
                                                                       {Work::Unit::bf16, &Ceilings::bf16_gop_s},
                                                                       {Work::Unit::fp8, &Ceilings::fp8_gop_s},
                                                                       {Work::Unit::int8, &Ceilings::int8_gop_s}}};

struct KnownDuration {
  std::int64_t true_ns = 0;
  double read_ns = 0;
  Leftovers leftovers;
};

struct TimerReadings {
  double empty_launch_ns = 0;
  double overhead_ns = 0;
  std::vector<KnownDuration> known_durations;
  Leftovers leftovers;
};

struct Calibration {
  Ceilings ceilings;
  TimerReadings timer;
};

struct Environment {
  DeviceInfo device;
  std::optional<Software> software;
  Ceilings ceilings;
  std::optional<TimerReadings> timer;  ///< Absent if nothing was timed
  Leftovers leftovers;
};

/// What, if anything, shows that two builds differ.
std::optional<std::string> build_difference(const Software& first, const Software& second);

}  // namespace assay

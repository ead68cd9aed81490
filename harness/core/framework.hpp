#pragma once

// What the engine shares with references and variants that a framework such as PyTorch hosts.

#include <map>
#include <memory>
#include <stdexcept>

#include "harness/core/arithmetic.hpp"

namespace assay {

class Device;

/// A reference whose `reference` hook also gives the gradients, by automatic differentiation.
struct FrameworkReference {
  bool widens_inputs = false;  ///< It takes them in their storage types, unless they are packed
  bool is_traced = false;      ///< Its steps can be watched, so it can answer a `StepRounding`
  bool is_polynomial = false;  ///< Its steps only move, add and multiply
};

/// Asks a traced reference to round each of its steps at random. In place of its outputs, it writes the root mean
/// square of how far they move.
struct StepRounding {
  Arithmetic arithmetic;
  std::uint64_t seed = 0;
  int runs = 0;
  std::map<std::string, double> slopes;  ///< It sets these: the relative change that all of an output's elements share
};

/// What a checked call asks of a variant that allocates its own memory.
struct AllocationChecks {
  std::optional<unsigned char> poison;  ///< For whatever it may allocate
  /// Gives poisoned memory between guard zones. Empty if the call is to allocate as a timed one does.
  std::function<std::shared_ptr<std::byte>(std::size_t bytes)> allocate;
  bool backward_may_repeat = false;
};

/// Thrown by a hook that has settled its case.
struct EarlyVerdict : std::runtime_error {
  enum class Kind { skipped, cant_judge, random_truth, wrong_outputs };

  EarlyVerdict(Kind which, const std::string& reason) : std::runtime_error(reason), kind(which) {}
  Kind kind;
};

}  // namespace assay

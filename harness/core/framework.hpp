#pragma once

// What the engine shares with references and variants that a framework such as PyTorch hosts.

#include <map>
#include <memory>
#include <stdexcept>

#include <set>
#include "harness/core/arithmetic.hpp"

namespace assay {

class Device;

/// A reference whose `reference` hook also gives the gradients, by automatic differentiation.
struct FrameworkReference {
  bool widens_inputs = false;  ///< It takes them in their storage types, unless they are packed
  bool is_traced = false;      ///< Its steps can be watched, so it can make a `StepRun`
  /// Whether it only moves values. This runs it, and is for those who must know before any case has.
  std::function<bool()> only_moves;
};

/// What a run of a traced reference has shown. The counts are of its forward pass.
struct Steps {
  std::set<std::string> moves;  ///< The operators whose results are among their operands' values, or constants
  int roundings = 0;            ///< Steps that aren't moves
  int sums = 0;
  std::int64_t terms = 1;  ///< Of the longest sum
  std::int64_t largest_result = 1;
  std::int64_t longest_product_axis = 1;
  bool has_moves = false;
  bool has_products = false;
  bool has_choices = false;    ///< Some result jumps where an operand crosses a value
  bool rounds_inside = false;  ///< A step has intermediate results, or its own types round more than its outputs
};

/// Asks a traced reference for a special kind of run.
struct StepRun {
  enum class Kind {
    survey,    ///< Gives the truth, and fills in `steps`
    jittered,  ///< Moves the operands of each step that rounds, at random, by as much as rounding would
    rounded,   ///< Really rounds the narrow ones. Those in f32 get jitter
  };

  Kind kind = Kind::survey;
  Steps steps;
  Compute compute = Compute::f32;
  std::uint64_t seed = 0;
  double strength = 1;  ///< In roundings. A negative one gives the same jitter in the opposite direction
  double sum_roundoff = 0;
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

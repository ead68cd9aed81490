#pragma once

// What `assay tune` adds to a case.

#include <array>
#include <optional>
#include <vector>

#include "harness/core/params.hpp"
#include "harness/support/names.hpp"
#include "harness/support/verbatim.hpp"

namespace assay {

/// What became of one configuration.
struct Attempt {
  enum class Outcome {
    winner,
    tie,
    slower,     ///< It passed the checks
    unchecked,  ///< Its time is a rough one, and too long for it to be worth checking
    failed,
    skipped,
  };

  Params configuration;
  Outcome outcome = Outcome::unchecked;
  std::optional<double> median_ns;
  std::string reason;
  Leftovers leftovers;

  [[nodiscard]] bool passed() const { return outcome <= Outcome::slower; }
  [[nodiscard]] bool is_in_the_running() const { return outcome <= Outcome::unchecked && median_ns; }
};

constexpr auto names_of(Attempt::Outcome /*outcome*/) {
  return std::array{"winner", "tie", "slower", "unchecked", "failed", "skipped"};
}

struct Tuning {
  std::size_t configurations = 0;  ///< That meet the constraints
  std::vector<Attempt> attempts;   ///< In the order tried, which starts with the default
  Leftovers leftovers;

  [[nodiscard]] const Attempt* winner() const;
  [[nodiscard]] const Attempt* find(const Params& configuration) const;

  /// The ties, the failures and how much was searched, a line for each.
  [[nodiscard]] std::vector<std::string> notes() const;
};

/// "BLOCK=128 warps=4"
std::string configuration_text(const Params& configuration);

}  // namespace assay

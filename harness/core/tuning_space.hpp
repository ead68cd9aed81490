#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/core/params.hpp"

namespace assay {

/// The ways in which a variant can be configured. A configuration has one value for each knob.
struct TuningSpace {
  struct Knob {
    std::string name;
    std::vector<ParamValue> values;
  };

  std::vector<Knob> knobs;
  std::vector<std::function<bool(const Params&)>> constraints;

  /// Refuses a faulty knob, and one that makes the space too large to go through.
  void add(const std::string& name, std::vector<ParamValue> values);

  /// Those that meet the constraints and have the values in `fixed`, up to a count. The first of all is the default.
  [[nodiscard]] std::vector<Params> configurations(const Params& fixed = {}, std::size_t max_count = SIZE_MAX) const;
  [[nodiscard]] std::optional<Params> first_with(const Params& fixed) const;
};

/// 2 and 2.0 are, since not every JSON writer tells them apart.
bool is_same_value(const ParamValue& one, const ParamValue& other);

}  // namespace assay

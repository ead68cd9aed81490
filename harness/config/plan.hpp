#pragma once

#include "harness/config/experiment.hpp"

namespace assay {

struct Case {
  std::size_t experiment = 0;  ///< Into `Plan::experiments`
  std::string variant;
  Pass pass = Pass::forward;
  Mode mode = Mode::cold;
  std::string id;
};

/// In config order, which keeps the cases that share a reference together.
struct Plan {
  std::vector<Experiment> experiments;
  std::vector<Case> cases;
};

/// `[name:]op:dtype[:key=value...]:pass:variant[:mode]`
std::string case_id(const Experiment& experiment, const Declaration& op, const Case& planned);

/// Refuses two cases with one id, and more cases than the limit.
Plan make_plan(std::vector<Experiment> experiments, bool has_gpu);

/// Keeps the cases that `wanted` accepts, and the experiments that they use.
void keep_cases(Plan& plan, const std::function<bool(const Case&)>& wanted);

}  // namespace assay

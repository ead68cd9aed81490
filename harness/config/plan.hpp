#pragma once

#include "harness/config/experiment.hpp"

namespace assay {

struct Case {
  std::size_t experiment = 0;  ///< Into `Plan::experiments`
  std::string variant;
  Pass pass = Pass::forward;
  Mode mode = Mode::cold;
  std::string id;
  std::size_t position_in_suite = 0;  ///< Set by `keep_shard`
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

/// One of `count` parts of a suite, numbered from 1.
struct Shard {
  std::size_t index = 1;
  std::size_t count = 1;
};

/// Deals the experiments out in turn, which spreads a sweep's large sizes over the shards.
void keep_shard(Plan& plan, Shard shard);

}  // namespace assay

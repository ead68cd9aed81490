#pragma once

// Calls of a case's variant at other sizes.

#include "harness/engine/workload.hpp"
#include "harness/launch/guarded_caller.hpp"

namespace assay {

/// What a call on a larger problem leaves behind, as in scratch memory that only grows, must not reach a later one.
void call_on_a_larger_problem(const Workload& workload, const GuardedCaller& own);

/// Rows must get the same bits in smaller batches. Empty for an edge case that has no batch to take apart.
std::optional<CheckResult> check_batch_invariance(const Workload& workload, const GuardedCaller& own);

}  // namespace assay

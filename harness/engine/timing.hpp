#pragma once

#include "harness/engine/workload.hpp"
#include "harness/launch/guarded_caller.hpp"
#include "harness/report/case_record.hpp"

namespace assay {

/// Times the caller's variant, or `graph` in its place if that isn't empty.
TimingRecord time_case(const Workload& workload, const GuardedCaller& caller, Mode mode, const Action& graph,
                       const TimingOptions& options);

/// A rough time from a few calls, and from fewer still if they take longer than `cutoff_ns`.
double glance_ns(const GuardedCaller& caller, Mode mode, const Action& graph, double cutoff_ns);

}  // namespace assay

#include "harness/engine/case_loop.hpp"

#include "harness/sweep/shrink.hpp"

namespace assay {

void CaseLoop::run(const CaseRunner& runner, const Host& host) {
  while (taken_ < plan_.cases.size()) {
    const std::size_t first = taken_;
    const std::size_t experiment = plan_.cases[first].experiment;
    while (taken_ < plan_.cases.size() && plan_.cases[taken_].experiment == experiment) ++taken_;

    const auto shared = std::make_shared<const Experiment>(plan_.experiments[experiment]);
    for (std::size_t position = first, end = taken_; position < end; ++position) {
      if (!host.wants(position)) continue;
      Request request = request_for(shared, plan_.cases[position], options_.task);
      request.dump_folder = options_.dump;
      request.watches_for_stalls = options_.watches_for_stalls;
      CaseRecord record = runner.run(request);
      add_shrunk_config(runner, plan_.cases[position], record);
      const bool stops = options_.stops_at_failure && record.failed();
      host.take(position, request, std::move(record));
      if (stops) return;
    }
  }
}

void CaseLoop::add_shrunk_config(const CaseRunner& runner, const Case& planned, CaseRecord& record) {
  constexpr int max_shrunk = 2;  // One bug fails many edge cases, and a couple of small examples tell as much as all
  const Experiment& experiment = plan_.experiments[planned.experiment];
  // An error may stick to its process, where every smaller case would then end alike.
  const bool is_own_error = record.status == CaseStatus::error && !record.was_cut_short() && runner.restart;
  if (!options_.shrinks || !experiment.from_edge_sweep || (record.status != CaseStatus::fail && !is_own_error)) return;
  if (shrunk_per_variant_[experiment.op + ":" + planned.variant]++ < max_shrunk)
    record.shrunk_config = shrink(runner, experiment, planned, record.status, options_.report_folder);
}

}  // namespace assay

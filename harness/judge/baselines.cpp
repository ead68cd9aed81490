#include "harness/judge/baselines.hpp"

#include "harness/judge/problem.hpp"
#include "harness/support/text.hpp"

namespace assay {

Speedup Baselines::measure(Request request, const char* variant, const CaseRunner& runner) const {
  request.variant = variant;
  request.task = Task::time;
  CaseRecord record = runner.run(request);
  for (std::size_t done = 1; done < processes_ && record.timing; ++done) {
    runner.restart();
    record.add_repeat(runner.run(request));
  }
  if (record.timing) record.timing->samples_ns.clear();  // Every solution's record holds a copy
  return {.over = variant, .timing = record.timing, .reason = last_line(record.reason)};
}

void Baselines::add_to(CaseRecord& record, const Request& request, std::size_t experiment, const CaseRunner& runner) {
  if (!record.judgement || !record.timing) return;
  std::vector<Speedup>& speedups = by_experiment_[experiment];
  while (speedups.size() < (with_compiled_ ? baseline_variants.size() : 1))
    speedups.push_back(measure(request, baseline_variants.at(speedups.size()), runner));
  Judgement judgement = *record.judgement;
  judgement.speedups = speedups;
  record.judgement = std::make_shared<Judgement>(std::move(judgement));
}

}  // namespace assay

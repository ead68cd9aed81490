#include "harness/export/exports.hpp"

namespace assay {

/// Each process is a repetition, so that compare.py's rank test gets independent replicates.
std::string as_google_benchmark(const Reports& reports) {
  Json benchmarks = Json::array();
  for (const Results& report : reports) {
    if (report.device != reports[0].device) {
      throw incomparable("this format holds one device, but the reports are from {} and {}", reports[0].device,
                         report.device);
    }
    for (const CaseResult& result : report.cases) {
      if (!result.timing) continue;
      for (int repetition = 0; const double nanoseconds : result.timing->process_medians_ns) {
        benchmarks.push_back({{"name", result.id},
                              {"run_name", result.id},
                              {"run_type", "iteration"},
                              {"repetitions", result.timing->process_medians_ns.size()},
                              {"repetition_index", repetition++},
                              {"threads", 1},
                              {"iterations", std::max<std::size_t>(result.timing->samples_ns.size(), 1)},
                              {"real_time", nanoseconds},
                              {"cpu_time", nanoseconds},
                              {"time_unit", "ns"},
                              {"bytes_per_second", 1e9 * result.timing->bytes / std::max(nanoseconds, 1.0)}});
      }
    }
  }
  const Json context{{"executable", "assay"}, {"device", reports[0].device}, {"caches", Json::array()}};
  return json_text({{"context", context}, {"benchmarks", benchmarks}}, 2) + "\n";
}

}  // namespace assay

// Each process is a repetition, so that compare.py's rank test gets independent replicates.

#include <numeric>

#include "harness/export/exports.hpp"
#include "harness/measure/statistics.hpp"
#include "harness/support/json.hpp"

namespace assay {
namespace {

Json benchmark_row(const CaseRecord& record, double nanoseconds, const Json& particulars) {
  Json row{{"name", record.id}, {"run_name", record.id},    {"repetitions", record.timing->process_medians_ns.size()},
           {"threads", 1},      {"real_time", nanoseconds}, {"cpu_time", nanoseconds},
           {"time_unit", "ns"}};
  row.update(particulars);
  return row;
}

/// By the names that Google Benchmark gives them.
std::map<std::string, double> aggregates_of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {
      {"mean", mean}, {"median", median_of(values).value}, {"stddev", std::sqrt(squares / std::max(count - 1, 1.0))}};
}

void add_rows(const CaseRecord& record, Json& benchmarks) {
  const TimingRecord& timing = *record.timing;
  std::vector<double> rates;
  for (const double nanoseconds : timing.process_medians_ns) {
    rates.push_back(1e9 * timing.bytes / std::max(nanoseconds, 1.0));
    benchmarks.push_back(benchmark_row(record, nanoseconds,
                                       {{"run_type", "iteration"},
                                        {"repetition_index", rates.size() - 1},
                                        {"iterations", std::max<std::size_t>(timing.samples_ns.size(), 1)},
                                        {"bytes_per_second", rates.back()},
                                        {"items_per_second", 1e9 * timing.operations / std::max(nanoseconds, 1.0)}}));
  }
  const std::map<std::string, double> rate_aggregates = aggregates_of(rates);
  for (const auto& [name, nanoseconds] : aggregates_of(timing.process_medians_ns)) {
    benchmarks.push_back(benchmark_row(record, nanoseconds,
                                       {{"name", record.id + "_" + name},
                                        {"run_type", "aggregate"},
                                        {"aggregate_name", name},
                                        {"aggregate_unit", "time"},
                                        {"iterations", rates.size()},
                                        {"bytes_per_second", rate_aggregates.at(name)}}));
  }
}

std::string as_google_benchmark(const Reports& reports, const CompareOptions& /*options*/) {
  const std::string& device = reports[0].environment.device.name;
  Json benchmarks = Json::array();
  for (const Report& report : reports) {
    if (report.environment.device.name != device) {
      throw incomparable("this format holds one device, but the reports are from {} and {}", device,
                         report.environment.device.name);
    }
    for (const CaseRecord& record : report.cases) {
      if (record.timing) add_rows(record, benchmarks);
    }
  }
  const Json context{{"executable", "assay"}, {"device", device}, {"caches", Json::array()}};
  return json_text({{"context", context}, {"benchmarks", benchmarks}}, 2) + "\n";
}

}  // namespace

ExportFormat google_benchmark_format() {
  return {"gbench", as_google_benchmark, [](std::string_view file) {
            return file.starts_with("{\n  \"benchmarks\": [") && file.ends_with("\"executable\": \"assay\"\n  }\n}\n");
          }};
}

}  // namespace assay

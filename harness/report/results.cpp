#include "harness/report/results.hpp"

#include "harness/report/entry.hpp"

namespace assay {
namespace {

std::optional<double> number_at(const Node& node, const char* key) {
  const std::optional<Node> value = node.find(key);
  if (!value) return std::nullopt;
  return value->json().is_string() ? INFINITY : value->real(0);  // "inf" or "nan"
}

std::vector<double> times_at(const Node& timing, const char* key) {
  std::vector<double> times;
  const std::optional<Node> list = timing.find(key);
  for (const Node& time : list ? list->elements() : std::vector<Node>()) times.push_back(time.real(0));
  return times;
}

CaseTiming timing_of(const Node& timing) {
  return {.mode = timing.at("mode").text(),
          .median_ns = timing.at("median_ns").real(),
          .process_medians_ns = times_at(timing, "process_medians_ns"),
          .samples_ns = times_at(timing, "samples_ns"),
          .noise = number_at(timing, "noise").value_or(0),
          .bytes = number_at(timing, "bytes").value_or(0),
          .operations = number_at(timing, "operations").value_or(0),
          .share_of_ceiling = number_at(timing, "share_of_ceiling")};
}

CaseResult case_of(const Node& entry) {
  const Json& json = entry.json();
  CaseResult result;
  for (const auto& [key, field] : {std::pair{"id", &result.id},
                                   {"name", &result.name},
                                   {"op", &result.op},
                                   {"dtype", &result.dtype},
                                   {"variant", &result.variant},
                                   {"pass", &result.pass},
                                   {"device", &result.device},
                                   {"status", &result.status},
                                   {"reason", &result.reason}}) {
    *field = json.value(key, "");
  }
  result.params = Json::object();
  if (const auto params = entry.find("params")) {
    for (const Node& param : params->members()) result.params[param.key()] = param.json();
  }
  result.exit = exit_for(json);
  for (const Node& check : entry.at("checks").elements()) {
    const auto share = number_at(check, "share_of_bound");
    if (share) result.accuracy[check.at("name").text()] = {*share, number_at(check, "max_abs_error")};
  }
  if (result.passed() && json.contains("timing")) result.timing = timing_of(entry.at("timing"));
  if (const auto threshold = entry.find("threshold")) result.threshold = threshold->real(0, 10);
  result.seconds = number_at(entry, "seconds").value_or(0);
  return result;
}

}  // namespace

std::optional<double> CaseResult::share_of_bound() const {
  std::optional<double> most;
  for (const auto& entry : accuracy) most = std::max(most.value_or(0), entry.second.share_of_bound);
  return most;
}

std::string Results::tally() const {
  const auto passed = std::ranges::count_if(cases, &CaseResult::passed);
  const auto failed = std::ranges::count_if(cases, &CaseResult::failed);
  const auto skipped = std::ssize(cases) - passed - failed;
  return fmt::format("{} passed, {} failed{}", passed, failed, skipped > 0 ? fmt::format(", {} skipped", skipped) : "");
}

bool Results::ran_on_gpu() const {
  return std::ranges::any_of(cases,
                             [](const CaseResult& each) { return each.device != "cpu" && each.status != "skipped"; });
}

Results results_of(const Report& report, const Path& file) {
  const Node environment = report.root().at("environment");
  Results results;
  results.file = file;
  results.complete = report.root().at("complete").flag();
  results.device = environment.at("device").at("name").text();
  results.has_gpu = environment.at("device").json().value("kind", "") != "cpu";
  for (const Node& part : {environment.at("device"), environment.find("software").value_or(environment)}) {
    for (const char* key : {"driver", "toolkit", "cublas", "power_limit_watts", "compiler", "cuda_compiler"}) {
      const auto value = part.find(key);
      if (value) results.versions[key] = value->json().is_string() ? value->text() : json_text(value->json());
    }
  }
  for (const Node& ceiling : environment.at("ceilings").members()) {
    if (ceiling.json().is_number()) results.ceilings[ceiling.key()] = ceiling.real();
  }
  for (const Node& entry : report.cases()) results.cases.push_back(case_of(entry));
  return results;
}

}  // namespace assay

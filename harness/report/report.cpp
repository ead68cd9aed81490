#include "harness/report/report.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>

#include "harness/support/project.hpp"
#include "harness/support/text.hpp"

namespace assay {

std::optional<double> ReportSubject::seconds() const {
  std::tm parts{};
  const char* rest = strptime(time.c_str(), "%Y-%m-%d", &parts);
  double second = 0;
  if (rest != nullptr && (*rest == 'T' || *rest == ' ')) rest = strptime(rest + 1, "%H:%M", &parts);
  if (rest != nullptr && *rest == ':')
    rest = std::from_chars(rest + 1, time.data() + time.size(), second, std::chars_format::fixed).ptr;
  if (rest != nullptr && *rest != 0) rest = strptime(rest, " %z", &parts);
  if (rest == nullptr || *rest != 0 || !std::isfinite(second) || second < 0 || second >= 61) return std::nullopt;
  const auto zone = static_cast<double>(parts.tm_gmtoff);
  return static_cast<double>(timegm(&parts)) + second - zone;
}

std::string Tally::text() const {
  return fmt::format("{} passed, {} failed{}{}", passed, failed - unjudged,
                     unjudged > 0 ? fmt::format(", {} can't be judged", unjudged) : "",
                     skipped > 0 ? fmt::format(", {} skipped", skipped) : "");
}

void Omissions::add(const CaseRecord& record, bool is_named) {
  const auto note = [&](const std::string& title) {
    std::optional<std::string>& reason = skips_.try_emplace(title, record.reason).first->second;
    if (!record.skipped()) reason.reset();
  };
  note(record.op);
  if (is_named) note(fmt::format("the variant {} of {}", record.variant, record.op));
}

std::vector<std::string> Omissions::lines() const {
  std::vector<std::string> all;
  for (const auto& [title, reason] : skips_) {
    if (reason) all.push_back(fmt::format("No case of {} ran: {}", title, *reason));
  }
  return all;
}

std::string Report::label() const {
  const bool may_be_shown = file.is_relative() && !file.empty() && published_path(".", file) == file.lexically_normal();
  return may_be_shown ? file : file.filename();
}

std::vector<std::string> Report::omissions() const {
  if (shard && shard->count > 1) return {};
  Omissions found;
  for (const CaseRecord& record : cases) {
    if (const StoredExperiment* experiment = experiment_of(record)) found.add(record, !experiment->variants.empty());
  }
  return found.lines();
}

Exit Report::exit_of_cases() const {
  const bool all_skipped = !cases.empty() && std::ranges::all_of(cases, &CaseRecord::skipped);
  Exit exit = all_skipped || !omissions().empty() ? Exit::machine : Exit::ok;
  for (const CaseRecord& record : cases) exit = graver(exit, record.exit());
  return exit;
}

Tally Report::tally() const {
  Tally tally;
  for (const CaseRecord& record : cases) tally.add(record);
  return tally;
}

bool Report::ran_on_gpu() const { return std::ranges::any_of(cases, &CaseRecord::ran_on_gpu); }

bool Report::asks_for_timing() const {
  return std::ranges::any_of(cases, [this](const CaseRecord& record) {
    const StoredExperiment* experiment = experiment_of(record);
    return record.timing || (experiment != nullptr && experiment->timing && experiment->timing->enabled);
  });
}

const StoredExperiment* Report::experiment_of(const CaseRecord& record) const {
  const bool embedded = config && record.experiment && *record.experiment < config->experiments.size();
  return embedded ? &config->experiments[*record.experiment] : nullptr;
}

std::map<std::string, std::string> Report::versions() const {
  const DeviceInfo& device = environment.device;
  std::map<std::string, std::string> known{{"driver", device.driver.value_or("")},
                                           {"toolkit", device.toolkit.value_or("")},
                                           {"cublas", device.cublas.value_or("")}};
  if (device.power_limit_watts) known["power_limit_watts"] = fmt::format("{}", *device.power_limit_watts);
  if (const auto& software = environment.software)
    known.insert({{"compiler", software->compiler}, {"cuda_compiler", software->cuda_compiler}});
  std::erase_if(known, [](const auto& entry) { return entry.second.empty(); });
  return known;
}

std::string replay_command(const Path& report, const std::string& id) {
  const bool looks_like_flag = id.starts_with('-') || report.string().starts_with('-');
  return fmt::format("assay replay {}{} {}", looks_like_flag ? "-- " : "", shell_word(report.string()), shell_word(id));
}

}  // namespace assay

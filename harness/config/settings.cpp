#include "harness/config/settings.hpp"

#include "harness/config/accuracy_settings.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::int64_t max_samples = 1'000'000;
constexpr double max_seconds = 86'400;

TimingOptions read_timing(const Node& node, TimingOptions timing) {
  const std::vector modes{Mode::cold, Mode::hot, Mode::graph, Mode::cold_clean, Mode::sustained};
  node.allow_only({"enabled", "failures", "kernels", "mode", "precision", "max_seconds", "min_samples", "max_samples",
                   "sustain_seconds"});
  if (const auto value = node.find("enabled")) timing.enabled = value->flag();
  if (const auto value = node.find("failures")) timing.failures = value->flag();
  if (const auto value = node.find("kernels")) timing.kernels = value->flag();
  if (const auto value = node.find("sustain_seconds")) timing.sustain_seconds = value->real(0, max_seconds);
  if (const auto value = node.find("mode")) timing.modes = read_choices(*value, "mode", modes, names_in(modes));
  if (const auto value = node.find("precision")) timing.precision = value->real(0, 1);
  if (const auto value = node.find("max_seconds")) timing.max_seconds = value->real(0, max_seconds);
  const auto least = node.find("min_samples");
  if (least) timing.min_samples = least->integer(1, max_samples);
  if (const auto value = node.find("max_samples")) {
    timing.max_samples = value->integer(least ? timing.min_samples : 1, max_samples);
    timing.min_samples = std::min(timing.min_samples, timing.max_samples);
  }
  timing.max_samples = std::max(timing.max_samples, timing.min_samples);
  return timing;
}

}  // namespace

std::vector<std::string> with_setting_keys(std::vector<std::string> keys) {
  keys.insert(keys.end(), {"seed", "tolerance", "compute", "accumulate", "timing", "threshold", "timeout_seconds",
                           "reference_elements", "tuning"});
  return keys;
}

Settings read_settings(const Node& node, Settings inherited) {
  if (const auto value = node.find("seed")) inherited.seed = value->integer(0);
  read_accuracy_settings(node, inherited);
  if (const auto value = node.find("timing")) inherited.timing = read_timing(*value, inherited.timing);
  if (const auto value = node.find("threshold")) inherited.threshold = value->real(0, 10);
  if (const auto value = node.find("timeout_seconds")) inherited.timeout_seconds = value->real(0.01, max_seconds);
  if (const auto value = node.find("reference_elements")) inherited.reference_elements = value->integer(1);
  return inherited;
}

void stretch_timeout(Settings& settings, double factor) {
  settings.timeout_seconds = std::min(factor * settings.timeout_seconds, max_seconds);
}

Json settings_json(const Settings& settings) {
  const TimingOptions& timing = settings.timing;
  Json json{{"seed", settings.seed},
            {"timeout_seconds", settings.timeout_seconds},
            {"reference_elements", settings.reference_elements},
            {"timing",
             {{"enabled", timing.enabled},
              {"mode", names_in(timing.modes)},
              {"precision", timing.precision},
              {"max_seconds", timing.max_seconds},
              {"min_samples", timing.min_samples},
              {"max_samples", timing.max_samples}}}};
  if (settings.threshold) json["threshold"] = *settings.threshold;
  if (timing.failures) json["timing"]["failures"] = true;
  if (timing.kernels) json["timing"]["kernels"] = true;
  if (timing.sustain_seconds != TimingOptions().sustain_seconds)
    json["timing"]["sustain_seconds"] = timing.sustain_seconds;
  add_accuracy_settings(settings, json);
  return json;
}

}  // namespace assay

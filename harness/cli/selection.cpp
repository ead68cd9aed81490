#include "harness/cli/selection.hpp"

#include <regex>

#include "harness/config/config.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

Path find_config(const Path& name) {
  if (name.has_extension() || name.is_absolute() || std::filesystem::is_regular_file(name)) return name;
  const Path shipped = (shipped_files() / "configs" / name).concat(".json");
  return std::filesystem::exists(shipped) ? shipped : name;
}

std::regex filter_pattern(const std::string& filter) {
  constexpr std::size_t longest = 4096;  // The library's parser recurses
  if (filter.size() > longest) throw bad_input("--filter is longer than {} characters", longest);
  try {
    return std::regex(filter);
  } catch (const std::regex_error& error) {
    throw bad_input("--filter {} is not a valid regular expression: {}", filter, error.what());
  }
}

}  // namespace

Path shipped_files() { return own_program().parent_path().parent_path() / "share" / "assay"; }

void require_device_name(const std::string& device) {
  if (device.size() < 16 && std::regex_match(device, std::regex("auto|cpu|cuda(:[0-9]{1,4})?"))) return;
  throw bad_input("--device must be auto, cpu, cuda or cuda:N, not \"{}\"", device);
}

std::vector<std::string> labels_of(const std::vector<Experiment>& experiments) {
  std::vector<std::string> labels;
  for (const Experiment& experiment : experiments) {
    if (labels.empty() || labels.back() != experiment.label) labels.push_back(experiment.label);
  }
  return labels;
}

std::vector<Experiment> read_experiments(const SelectionOptions& selection) {
  std::vector<Experiment> experiments;
  for (const std::string& name : selection.configs) {
    const Path config = find_config(name);
    if (same_file(config, selection.out)) throw bad_input("the report would overwrite the config {}", config.string());
    std::vector<Experiment> more = read_config(config);
    if (experiments.empty()) experiments.swap(more);
    std::ranges::move(more, std::back_inserter(experiments));
  }
  if (selection.experiment.empty()) return experiments;
  const std::vector<std::string> labels = labels_of(experiments);
  std::erase_if(experiments, [&](const Experiment& experiment) { return experiment.label != selection.experiment; });
  if (experiments.empty())
    throw bad_input("--experiment: {}", unknown_name("experiment", selection.experiment, labels));
  return experiments;
}

SessionOptions session_options(const SelectionOptions& selection) {
  require_device_name(selection.device);
  if (selection.out.empty() || std::filesystem::is_directory(selection.out)) throw bad_input("--out must name a file");
  SessionOptions options;
  options.worker.device = selection.device;
  options.report = selection.out;
  options.wanted = [pattern = filter_pattern(selection.filter)](const Case& planned) {
    return std::regex_search(planned.id, pattern);
  };
  options.nothing_wanted = fmt::format("--filter {} matches no case id", selection.filter);
  return options;
}

}  // namespace assay

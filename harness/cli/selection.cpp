#include "harness/cli/selection.hpp"

#include <regex>
#include <set>
#include <sstream>

#include "harness/cli/filter.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/config/config.hpp"
#include "harness/driver/subject.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

Shard shard_named(const std::string& text) {
  std::smatch parts;
  if (text.size() < 12 && std::regex_match(text, parts, std::regex("([0-9]{1,5})/([0-9]{1,5})"))) {
    const Shard shard{std::stoul(parts[1]), std::stoul(parts[2])};
    if (shard.index >= 1 && shard.index <= shard.count) return shard;
  }
  throw bad_input("--shard must be I/N with I from 1 to N, not \"{}\"", text);
}

void warn_of_large_threshold(const std::vector<Experiment>& experiments) {
  for (const Experiment& experiment : experiments) {
    if (const auto warning = threshold_warning(experiment.settings.threshold))
      return print_warning(experiment.place + ": " + *warning);
  }
}

}  // namespace

Path shipped_files() { return own_program().prefix / "share" / "assay"; }

Path find_config(const Path& name) {
  if (name.has_extension() || name.is_absolute() || std::filesystem::is_regular_file(name)) return name;
  const Path shipped = (shipped_files() / "configs" / name).concat(".json");
  return std::filesystem::exists(shipped) ? shipped : name;
}

std::vector<std::string> devices_named(const std::string& text) {
  if (text.size() > 1000 || !std::regex_match(text, std::regex("auto|cpu(,cpu)*|cuda(:[0-9]{1,4}(,[0-9]{1,4})*)?"))) {
    throw bad_input("--device must be auto, cpu, cuda or cuda:N[,N...], not \"{}\"", text);
  }
  if (!text.starts_with("cuda:")) return std::vector(std::ranges::count(text, ',') + 1, text.substr(0, text.find(',')));
  std::set<int> indices;
  std::istringstream list(text.substr(text.find(':') + 1));
  for (std::string index; std::getline(list, index, ',');) {
    if (!indices.insert(std::stoi(index)).second) throw bad_input("--device lists cuda:{} twice", index);
  }
  std::vector<std::string> devices;
  std::ranges::transform(indices, std::back_inserter(devices), [](int index) { return fmt::format("cuda:{}", index); });
  return devices;
}

void require_report_place(const Path& report, const std::vector<std::string>& configs) {
  if (report.empty() || std::filesystem::is_directory(report))
    throw bad_input("the report needs a file's name, not \"{}\"", report.string());
  for (const std::string& config : configs) {
    if (same_file(find_config(config), report)) throw bad_input("the report would overwrite the config {}", config);
  }
}

std::vector<std::string> labels_of(const std::vector<Experiment>& experiments) {
  std::vector<std::string> labels;
  for (const Experiment& experiment : experiments) {
    if (labels.empty() || labels.back() != experiment.label) labels.push_back(experiment.label);
  }
  return labels;
}

std::vector<Experiment> read_experiments(const SelectionOptions& selection, Reading reading) {
  std::vector<Experiment> experiments;
  for (const std::string& name : selection.configs) {
    std::vector<Experiment> more =
        read_config(find_config(name), selection.as_baseline ? Reading::as_baseline : reading);
    if (experiments.empty()) experiments.swap(more);
    std::ranges::move(more, std::back_inserter(experiments));
  }
  if (!selection.as_baseline) warn_of_large_threshold(experiments);
  select_experiment(selection, experiments);
  return experiments;
}

void select_experiment(const SelectionOptions& selection, std::vector<Experiment>& experiments) {
  if (selection.experiment.empty()) return;
  const std::vector<std::string> labels = labels_of(experiments);
  std::erase_if(experiments, [&](const Experiment& experiment) { return experiment.label != selection.experiment; });
  if (experiments.empty())
    throw bad_input("--experiment: {}", unknown_name("experiment", selection.experiment, labels));
}

std::function<bool(const Case&)> listed_in(const Path& file) {
  std::set<std::string> ids;
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) ids.insert(line.substr(0, line.find('\r')));
  return [ids = std::move(ids)](const Case& planned) { return ids.contains(planned.id); };
}

void apply_timing_flags(const RunCommand& command, std::vector<Experiment>& experiments) {
  for (Experiment& experiment : experiments) {
    experiment.settings.timing.enabled &= !command.no_timing;
    experiment.settings.timing.failures |= command.time_failures;
    experiment.settings.timing.kernels |= command.kernels;
  }
}

SessionOptions session_options(const RunCommand& command) {
  SessionOptions options = session_options(command.selection);
  options.dump = command.dump;
  options.resume = command.resume;
  options.repeat = command.repeat;
  // Both sides of a gate run in the candidate's checkout.
  if (!command.selection.as_baseline) options.subject = subject_named(command.commit);
  return options;
}

SessionOptions session_options(const SelectionOptions& selection) {
  require_report_place(selection.out, selection.configs);
  SessionOptions options;
  options.devices = devices_named(selection.device);
  if (!selection.shard.empty()) options.shard = shard_named(selection.shard);
  options.report = selection.out;
  options.is_gate_side = selection.as_baseline;
  options.wanted = [matches = id_filter(selection.filter)](const Case& planned) { return matches(planned.id); };
  options.nothing_wanted = fmt::format("--filter {} matches no case id", selection.filter);
  if (selection.filter.empty()) options.nothing_wanted = "this build can run none of the experiments";
  return options;
}

Session session_under_tool(const std::string& tool, SelectionOptions selection) {
  if (selection.device == "auto") selection.device = "cuda";
  SessionOptions options = session_options(selection);
  if (options.devices.size() > 1 || options.devices[0] == "cpu") {
    throw bad_input("{} watches kernels on one GPU, so --device can't be {}", tool, selection.device);
  }
  std::vector<Experiment> experiments = read_experiments(selection);
  for (Experiment& experiment : experiments) {
    experiment.settings.timing.enabled = false;
    experiment.settings.timing.modes.resize(1);  // Untimed, the others would do the same again
  }
  return {std::move(experiments), std::move(options)};
}

}  // namespace assay

#include <set>
#include <sstream>

#include "harness/catalog/plugins.hpp"
#include "harness/cli/selection.hpp"

namespace assay {
namespace {

std::function<bool(const Case&)> listed_in(const Path& file) {
  std::set<std::string> ids;
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) ids.insert(line.substr(0, line.find('\r')));
  return [ids = std::move(ids)](const Case& planned) { return ids.contains(planned.id); };
}

}  // namespace

Exit execute(const RunCommand& command) {
  SessionOptions options = session_options(command);
  if (!command.repeat_only.empty()) options.repeated = listed_in(command.repeat_only);
  std::vector<Experiment> experiments = read_experiments(command.selection);
  apply_timing_flags(command, experiments);
  if (broken_scripts().empty()) return Session(std::move(experiments), std::move(options)).run();
  if (!experiments.empty()) Session(std::move(experiments), std::move(options)).run();
  throw bad_input("{} failed to load, so its cases were not run", broken_scripts().front().string());
}

}  // namespace assay

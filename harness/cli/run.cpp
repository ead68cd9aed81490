#include "harness/cli/selection.hpp"

namespace assay {

Exit execute(const RunCommand& command) {
  SessionOptions options = session_options(command.selection);
  options.worker.dump = command.dump;
  options.resume = command.resume;
  std::vector<Experiment> experiments = read_experiments(command.selection);
  for (Experiment& experiment : experiments) experiment.settings.timing.enabled &= !command.no_timing;
  return Session(std::move(experiments), std::move(options)).run();
}

}  // namespace assay

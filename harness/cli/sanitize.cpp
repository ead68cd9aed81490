#include "harness/cli/selection.hpp"
#include "harness/run/sanitizer.hpp"

namespace assay {

Exit execute(const SanitizeCommand& command) {
  SessionOptions options = session_options(command.selection);
  if (options.worker.device == "cpu")
    throw bad_input("compute-sanitizer watches GPU kernels, so --device can't be cpu");
  if (options.worker.device == "auto") options.worker.device = "cuda";
  std::vector<Experiment> experiments = read_experiments(command.selection);
  for (Experiment& experiment : experiments) {
    experiment.settings.timing.enabled = false;
    experiment.settings.timing.modes = {Mode::cold};
  }
  Session session(std::move(experiments), std::move(options));
  const Sanitizer sanitizer(command.tools, session.device_label());
  return session.run_with([&](const Session::Record& record) { sanitizer.run(session.plan(), record); });
}

}  // namespace assay

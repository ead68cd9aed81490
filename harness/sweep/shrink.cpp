#include "harness/sweep/shrink.hpp"

#include "harness/config/config.hpp"
#include "harness/config/settings.hpp"
#include "harness/support/clock.hpp"
#include "harness/sweep/edges.hpp"

namespace assay {
namespace {

/// Only what differs from the defaults.
Json brief_json(const Experiment& experiment, const Path& base) {
  Json json = experiment_json(experiment, base);
  const Json defaults = settings_json({});
  for (const auto& entry : defaults.items()) {
    if (json[entry.key()] == entry.value()) json.erase(entry.key());
  }
  return json;
}

/// Simplifies the parameters for as long as the case `fails`.
Experiment smallest_failure(Experiment experiment, const Case& planned,
                            const std::function<bool(const Request&)>& fails) {
  constexpr double max_seconds = 20;
  const WallClock clock;
  const auto try_params = [&](const Params& params) {
    if (clock.seconds() > max_seconds) return false;
    Experiment candidate = experiment;
    candidate.params = params;
    try {
      resolve(candidate);
    } catch (const ParamError&) {
      return false;
    }
    if (!fails(request_for(candidate, planned))) return false;
    experiment = std::move(candidate);
    return true;
  };
  while (std::ranges::any_of(simpler_params(*experiment.declare()), try_params)) {
  }
  return experiment;
}

}  // namespace

Verbatim shrink(const CaseRunner& runner, Experiment experiment, const Case& planned, CaseStatus status,
                const Path& base) {
  if (experiment.declare()->max_elements() > max_small_elements)
    return {};  // Its size is the point, and each try takes seconds
  experiment.variants = {planned.variant};
  experiment.passes = {planned.pass};
  experiment.settings.timing.modes = {planned.mode};
  experiment = smallest_failure(std::move(experiment), planned,
                                [&](const Request& request) { return runner.run(request).status == status; });

  // A failure that needs what earlier calls left behind won't come from this config alone.
  if (runner.restart) runner.restart();
  if (runner.run(request_for(experiment, planned)).status != status) return {};

  experiment.from_edge_sweep = false;
  if (!experiment.settings.timing.enabled) experiment.settings.timing = {};
  return {json_text(config_json(Json::array({brief_json(experiment, base)}), base))};
}

}  // namespace assay

#include "harness/engine/request.hpp"

namespace assay {

Request request_for(std::shared_ptr<const Experiment> experiment, const Case& planned, Task task) {
  return {.experiment = std::move(experiment),
          .id = planned.id,
          .variant = planned.variant,
          .pass = planned.pass,
          .mode = planned.mode,
          .task = task};
}

CaseRecord blank_record(const Request& request) {
  const Experiment& experiment = *request.experiment;
  return {.id = request.id,
          .name = experiment.name,
          .op = experiment.op,
          .dtype = std::string(name_of(experiment.dtype)),
          .variant = request.variant,
          .pass = std::string(name_of(request.pass)),
          .params = experiment.params,
          .threshold = experiment.settings.threshold,
          .configuration = request.configuration,
          .judgement = experiment.problem ? std::make_shared<Judgement>(Judgement{.suite = "the suite"}) : nullptr};
}

}  // namespace assay

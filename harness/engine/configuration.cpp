#include "harness/engine/configuration.hpp"

namespace assay {

std::optional<Params> configuration_for(const Request& request, const VariantSpec& variant, const Device& device,
                                        CaseRecord& record) {
  if (!request.configuration.empty()) return variant.space.first_with(request.configuration);
  std::vector<ChosenConfiguration> choices = request.experiment->tuning;
  std::erase_if(choices, [&](const ChosenConfiguration& each) { return each.variant != variant.name; });
  if (choices.empty()) return variant.space.first_with({});

  const std::string card = device.describe().name;
  std::ranges::stable_partition(
      choices, [&](const ChosenConfiguration& each) { return each.mode.value_or(request.mode) == request.mode; });
  for (const ChosenConfiguration& each : choices) {
    if ((!each.card.empty() && each.card != card) || each.pass.value_or(request.pass) != request.pass) continue;
    if (each.configuration.empty()) continue;
    if (const std::optional<Params> chosen = variant.space.first_with(each.configuration))
      return record.configuration = *chosen;
  }
  record.add_check({.name = "tuning",
                    .status = CheckResult::Status::warn,
                    .detail =
                        "it runs with its default, since no chosen configuration is for this op, shape, card and pass, "
                        "and meets the constraints"});
  return variant.space.first_with({});
}

}  // namespace assay

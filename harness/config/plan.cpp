#include "harness/config/plan.hpp"

#include <unordered_map>

#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// Nsight Compute's range filter gives these characters a meaning.
std::string percent_encoded(std::string_view text) {
  constexpr std::string_view reserved = "/,@[]*+";
  std::string encoded;
  for (const char c : text) {
    encoded += reserved.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

std::vector<std::string> variants_for(const Experiment& experiment, const Declaration& op, Pass pass, bool has_gpu) {
  if (!experiment.variants.empty()) return experiment.variants;
  // An op with no GPU variant runs on the CPU even beside a GPU.
  const bool on_gpu = has_gpu && std::ranges::any_of(op.variants, &VariantSpec::on_gpu);
  std::vector<std::string> names;
  for (const VariantSpec& variant : op.variants) {
    if ((variant.on_gpu == on_gpu || variant.on_any_device) && variant.offers(pass)) names.push_back(variant.name);
  }
  if (op.framework_reference && names.size() > 1)
    std::erase(names, "cpu");  // The reference stands in only where nothing else runs
  return names;
}

void require_distinct_ids(const Plan& plan) {
  std::unordered_map<std::string_view, std::size_t> owners;
  for (const Case& planned : plan.cases) {
    const auto [earlier, added] = owners.try_emplace(planned.id, planned.experiment);
    if (added) continue;
    const std::string& place = plan.experiments[planned.experiment].place;
    const std::string& other = plan.experiments[earlier->second].place;
    if (place == other) throw bad_input("{}: the case {} comes twice; list each value once", place, planned.id);
    throw bad_input("{}: the case {} also comes from {}; give each experiment its own \"name\"", place, planned.id,
                    other);
  }
}

}  // namespace

std::string case_id(const Experiment& experiment, const Declaration& op, const Case& planned) {
  std::vector<std::string> parts = id_params(op);
  parts.insert(parts.begin(), {experiment.op, std::string(name_of(experiment.dtype))});
  if (!experiment.name.empty()) parts.insert(parts.begin(), experiment.name);
  parts.insert(parts.end(), {std::string(name_of(planned.pass)), planned.variant});
  if (planned.mode != Mode::cold) parts.emplace_back(name_of(planned.mode));
  return percent_encoded(join(parts, ":"));
}

Plan make_plan(std::vector<Experiment> experiments, bool has_gpu) {
  Plan plan{std::move(experiments), {}};
  for (std::size_t index = 0; index < plan.experiments.size(); ++index) {
    const Experiment& experiment = plan.experiments[index];
    const auto op = experiment.declare();
    for (const Mode mode : experiment.settings.timing.modes) {
      for (const Pass pass : experiment.passes) {
        for (const std::string& variant : variants_for(experiment, *op, pass, has_gpu)) {
          // A sweep adds layouts for the variants that declare them. One that a config asks for is a visible skip.
          const VariantSpec* spec = op->find_variant(variant);
          if (experiment.from_edge_sweep && spec != nullptr && op->refused_layout(*spec, pass) != nullptr) continue;
          Case& planned =
              plan.cases.emplace_back(Case{.experiment = index, .variant = variant, .pass = pass, .mode = mode});
          planned.id = case_id(experiment, *op, planned);
        }
      }
    }
    if (plan.cases.size() > max_cases) {
      throw bad_input("{}: this makes more cases than the limit of {}", experiment.place, max_cases);
    }
  }
  require_distinct_ids(plan);
  return plan;
}

void keep_cases(Plan& plan, const std::function<bool(const Case&)>& wanted) {
  Plan kept;
  std::optional<std::size_t> previous;
  for (Case& planned : plan.cases) {
    if (!wanted(planned)) continue;
    if (planned.experiment != previous) kept.experiments.push_back(std::move(plan.experiments[planned.experiment]));
    previous = planned.experiment;
    planned.experiment = kept.experiments.size() - 1;
    kept.cases.push_back(std::move(planned));
  }
  plan = std::move(kept);
}

void keep_shard(Plan& plan, Shard shard) {
  for (std::size_t position = 0; Case & planned : plan.cases) planned.position_in_suite = position++;
  keep_cases(plan, [&](const Case& planned) { return planned.experiment % shard.count + 1 == shard.index; });
}

}  // namespace assay

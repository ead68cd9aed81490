#include "harness/core/tuning_space.hpp"

#include <algorithm>
#include <stdexcept>

namespace assay {
namespace {

constexpr std::size_t max_configurations = 1'000'000;

ParamValue as_real(const ParamValue& value) {
  const auto* integer = std::get_if<std::int64_t>(&value);
  return integer != nullptr ? static_cast<double>(*integer) : value;
}

std::size_t size_of(const std::vector<TuningSpace::Knob>& knobs) {
  std::size_t size = 1;
  for (const TuningSpace::Knob& knob : knobs) size *= knob.values.size();
  return size;
}

}  // namespace

bool is_same_value(const ParamValue& one, const ParamValue& other) {
  return one.index() == other.index() ? one == other : as_real(one) == as_real(other);
}

void TuningSpace::add(const std::string& name, std::vector<ParamValue> values) {
  const auto require = [&](bool holds, const std::string& complaint) {
    if (!holds) throw std::logic_error("the tuning parameter \"" + name + "\" " + complaint);
  };
  require(!values.empty(), "has no values");
  require(std::ranges::count(knobs, name, &Knob::name) == 0, "is declared twice");
  require(size_of(knobs) * values.size() <= max_configurations,
          "makes more configurations than the limit of " + std::to_string(max_configurations));
  std::vector<ParamValue> sorted = values;
  std::ranges::sort(sorted);
  require(std::ranges::adjacent_find(sorted) == sorted.end(), "lists a value twice");
  knobs.push_back({name, std::move(values)});
}

std::vector<Params> TuningSpace::configurations(const Params& fixed, std::size_t max_count) const {
  std::vector<Knob> open = knobs;
  for (const auto& entry : fixed) {
    const auto knob = std::ranges::find(open, entry.first, &Knob::name);
    if (knob == open.end()) return {};
    std::erase_if(knob->values, [&](const ParamValue& value) { return !is_same_value(value, entry.second); });
  }
  std::vector<Params> allowed;
  for (std::size_t index = 0, size = size_of(open); index < size && allowed.size() < max_count; ++index) {
    Params configuration;
    for (std::size_t rest = index; const Knob& knob : open) {
      configuration[knob.name] = knob.values[rest % knob.values.size()];
      rest /= knob.values.size();
    }
    if (std::ranges::all_of(constraints, [&](const auto& holds) { return holds(configuration); }))
      allowed.push_back(std::move(configuration));
  }
  return allowed;
}

std::optional<Params> TuningSpace::first_with(const Params& fixed) const {
  const std::vector<Params> found = configurations(fixed, 1);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

}  // namespace assay

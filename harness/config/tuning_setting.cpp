#include "harness/config/tuning_setting.hpp"

#include "harness/core/types.hpp"
#include "harness/support/fields.hpp"

namespace assay {
namespace {

template <class Value>
Value read_as(const Node& node) {
  try {
    return fields::decoded<Value>(node.json());
  } catch (const fields::Mismatch& mismatch) {
    throw mismatch.complaint(node);
  }
}

bool are_same_params(const Params& some, const Params& others) {
  return std::ranges::equal(some, others, [](const auto& one, const auto& other) {
    return one.first == other.first && is_same_value(one.second, other.second);
  });
}

std::optional<std::string> why_outside(const VariantSpec& variant, const Params& configuration) {
  const std::vector<TuningSpace::Knob>& knobs = variant.space.knobs;
  if (knobs.empty()) return fmt::format("the variant {} has nothing to tune", variant.name);
  for (const auto& entry : configuration) {
    const auto knob = std::ranges::find(knobs, entry.first, &TuningSpace::Knob::name);
    if (knob == knobs.end()) return unknown_name("tuning parameter", entry.first, names_in(knobs));
    if (std::ranges::any_of(knob->values, [&](const ParamValue& value) { return is_same_value(value, entry.second); }))
      continue;
    std::vector<std::string> values;
    std::ranges::transform(knob->values, std::back_inserter(values), param_text);
    return fmt::format("{} of {} is one of {}, not {}", entry.first, variant.name, join(values),
                       json_text(fields::encode(entry.second)));
  }
  return std::nullopt;
}

/// An entry without a configuration has the engine say that the default runs.
void note_defaults(Experiment& experiment) {
  for (const auto declared = experiment.declare(); const VariantSpec& variant : declared->variants) {
    const bool has_entry = std::ranges::count(experiment.tuning, variant.name, &ChosenConfiguration::variant) > 0;
    if (!has_entry && !variant.space.knobs.empty()) experiment.tuning.push_back({.variant = variant.name});
  }
}

}  // namespace

TuningSetting::TuningSetting(const Node& node, const Path& base) {
  if (node.json().is_array()) {
    read_list(node);
  } else if (node.json().is_string()) {
    const Path file = base / node.text();
    const Document document(file.string(), at_place(node.place(), [&] { return read_file(file); }));
    const Node root = document.root();
    if (root.find("cases")) throw node.complaint("that is a report; `assay export --format winners` gives its winners");
    if (root.at("version").integer(1) > winners_version) throw root.at("version").complaint("use a newer Assay");
    is_file_ = true;
    read_list(root.at("winners"));
    if (const auto single = root.find("single")) read_list(*single);
  } else {
    for (const Node& member : node.members()) {
      entries_.push_back({.chosen = {.variant = member.key(), .configuration = read_as<Params>(member)},
                          .place = member.place(),
                          .awaits_use = true});
    }
  }
}

void TuningSetting::read_list(const Node& list) {
  for (const Node& node : list.elements()) {
    node.allow_only({"card", "op", "dtype", "params", "pass", "variant", "mode", "configuration", "median_ns", "ties",
                     "shapes", "worst_loss", "worst_params"});
    Entry& entry = entries_.emplace_back(Entry{
        .chosen = {.variant = node.at("variant").text(), .configuration = read_as<Params>(node.at("configuration"))},
        .place = node.place()});
    if (const auto value = node.find("card")) entry.chosen.card = value->text();
    if (const auto value = node.find("mode")) entry.chosen.mode = read_as<Mode>(*value);
    if (const auto value = node.find("pass"))
      entry.chosen.pass = static_cast<Pass>(value->choice("pass", names_in(std::array{Pass::forward, Pass::train})));
    if (const auto value = node.find("op")) entry.op = value->text();
    if (const auto value = node.find("params")) entry.params = read_as<Params>(*value);
    if (const auto value = node.find("dtype")) {
      entry.dtype = dtype_named(value->text());
      if (!entry.dtype) throw value->complaint(fmt::format("unknown dtype \"{}\"", value->text()));
    }
  }
}

void TuningSetting::apply_to(Experiment& experiment, bool is_strict) {
  std::unique_ptr<const Declaration> op;
  for (Entry& entry : entries_) {
    if (!entry.op.empty() && entry.op != experiment.op) continue;
    if (entry.dtype.value_or(experiment.dtype) != experiment.dtype) continue;
    if (entry.params && !are_same_params(*entry.params, experiment.params)) continue;
    if (!op) op = experiment.declare();
    const VariantSpec* variant = op->find_variant(entry.chosen.variant);
    if (variant == nullptr) continue;
    // Another op of the config may have a variant of this name.
    if (entry.op.empty() && variant->space.knobs.empty()) continue;
    entry.awaits_use = false;
    const std::optional<std::string> objection = why_outside(*variant, entry.chosen.configuration);
    if (objection && is_strict) throw bad_input("{}: {}", entry.place, *objection);
    if (!objection) experiment.tuning.push_back(entry.chosen);
  }
  if (is_file_) note_defaults(experiment);
}

void TuningSetting::require_all_used() const {
  const auto unused = std::ranges::find_if(entries_, &Entry::awaits_use);
  if (unused == entries_.end()) return;
  throw bad_input("{}: no variant named \"{}\" has anything to tune", unused->place, unused->chosen.variant);
}

Json tuning_json(const std::vector<ChosenConfiguration>& tuning) {
  Json list = Json::array();
  for (const ChosenConfiguration& chosen : tuning) {
    Json& entry =
        list.emplace_back(Json{{"variant", chosen.variant}, {"configuration", fields::encode(chosen.configuration)}});
    if (!chosen.card.empty()) entry["card"] = chosen.card;
    if (chosen.pass) entry["pass"] = name_of(*chosen.pass);
    if (chosen.mode) entry["mode"] = name_of(*chosen.mode);
  }
  return list;
}

}  // namespace assay

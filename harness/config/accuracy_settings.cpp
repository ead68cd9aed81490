#include "harness/config/accuracy_settings.hpp"

#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr const char* every_other = "*";
constexpr std::array arithmetic_keys{std::pair{"compute", &Settings::compute},
                                     std::pair{"accumulate", &Settings::accumulate}};

/// Nothing if the object has only other outputs' tolerances.
std::optional<Tolerance> read_tolerance(const Node& node) {
  std::optional<Tolerance> tolerance;
  for (const Node& member : node.members()) {
    if (member.json().is_object()) continue;
    if (member.key() != "rtol" && member.key() != "atol") {
      throw member.complaint(unknown_name("key", member.key(), {"rtol", "atol"}) +
                             R"(; one output's tolerance is written as "y": {"rtol": 0.01})");
    }
    if (!tolerance) tolerance.emplace();
    (member.key() == "rtol" ? tolerance->rtol : tolerance->atol) = member.real(0);
  }
  if (node.json().empty()) throw node.complaint("needs rtol, atol or both");
  return tolerance;
}

ByName<Tolerance> read_tolerances(const Node& node) {
  ByName<Tolerance> tolerances{read_tolerance(node)};
  for (const Node& member : node.members()) {
    if (!member.json().is_object()) continue;
    member.allow_only({"rtol", "atol"});
    const std::optional<Tolerance> own = read_tolerance(member);
    if (!own) throw member.complaint("needs rtol, atol or both, as numbers");
    tolerances.named[member.key()] = *own;
  }
  return tolerances;
}

Compute read_compute(const Node& node) {
  if (const std::optional<Compute> compute = compute_named(node.text())) return *compute;
  const auto names = names_of(Compute{});
  throw node.complaint(unknown_name("arithmetic", node.text(), {names.begin(), names.end()}));
}

/// An object adds to what is inherited, and a single name replaces it.
void read_computes(const Node& node, ByName<Compute>& computes) {
  if (!node.json().is_object()) {
    computes = {read_compute(node)};
    return;
  }
  for (const Node& member : node.members()) {
    if (member.key() == every_other) {
      computes.others = read_compute(member);
    } else {
      computes.named[member.key()] = read_compute(member);
    }
  }
}

Json tolerance_json(const Tolerance& tolerance) { return {{"rtol", tolerance.rtol}, {"atol", tolerance.atol}}; }

std::vector<std::string> float_outputs(const Declaration& op) {
  std::vector<std::string> names;
  for (const TensorSpec& tensor : op.tensors) {
    if (tensor.is_written() && is_float(tensor.type) && (!tensor.is_backward() || op.backward_reference))
      names.push_back(tensor.name);
  }
  return names;
}

void require_among(const Node& member, std::string_view what, const std::vector<std::string>& names) {
  if (std::ranges::count(names, member.key()) == 0) throw member.complaint(unknown_name(what, member.key(), names));
}

}  // namespace

void read_accuracy_settings(const Node& node, Settings& settings) {
  if (const auto value = node.find("tolerance")) settings.tolerance = read_tolerances(*value);
  for (const auto& [key, setting] : arithmetic_keys) {
    if (const auto value = node.find(key)) read_computes(*value, settings.*setting);
  }
}

void add_accuracy_settings(const Settings& settings, Json& json) {
  if (settings.tolerance.others) json["tolerance"] = tolerance_json(*settings.tolerance.others);
  for (const auto& [output, tolerance] : settings.tolerance.named)
    json["tolerance"][output] = tolerance_json(tolerance);
  for (const auto& [key, setting] : arithmetic_keys) {
    const ByName<Compute>& computes = settings.*setting;
    for (const auto& [variant, compute] : computes.named) json[key][variant] = name_of(compute);
    if (computes.others) (computes.named.empty() ? json[key] : json[key][every_other]) = name_of(*computes.others);
  }
}

void require_known_names(const Node& node, const std::vector<const Declaration*>& ops) {
  std::set<std::string> outputs;
  std::set<std::string> variants{every_other};
  for (const Declaration* op : ops) {
    std::ranges::copy(float_outputs(*op), std::inserter(outputs, outputs.end()));
    std::ranges::copy(names_in(op->variants), std::inserter(variants, variants.end()));
  }
  const auto members_of = [&](const char* key) {
    const std::optional<Node> value = node.find(key);
    return value && value->json().is_object() ? value->members() : std::vector<Node>();
  };
  for (const Node& member : members_of("tolerance")) {
    if (member.json().is_object()) require_among(member, "floating-point output", {outputs.begin(), outputs.end()});
  }
  for (const auto& entry : arithmetic_keys) {
    for (const Node& member : members_of(entry.first))
      require_among(member, "variant", {variants.begin(), variants.end()});
  }
}

void keep_known_names(Settings& settings, const Declaration& op) {
  const std::vector<std::string> outputs = float_outputs(op);
  std::erase_if(settings.tolerance.named,
                [&](const auto& each) { return std::ranges::count(outputs, each.first) == 0; });
  for (const auto& entry : arithmetic_keys)
    std::erase_if((settings.*entry.second).named,
                  [&](const auto& each) { return op.find_variant(each.first) == nullptr; });
}

}  // namespace assay

#pragma once

#include "harness/config/experiment.hpp"
#include "harness/support/document.hpp"

namespace assay {

/// `keys`, and those that `read_settings` reads.
std::vector<std::string> with_setting_keys(std::vector<std::string> keys);

/// `inherited`, overridden by what the config or experiment at `node` sets.
Settings read_settings(const Node& node, Settings inherited);

Json settings_json(const Settings& settings);

/// For a run under a slow tool. The result stays within what a config may set, since the worker reads it as one.
void stretch_timeout(Settings& settings, double factor);

/// The values among `choices` that `node` names, once each.
template <class Value>
std::vector<Value> read_choices(const Node& node, std::string_view what, const std::vector<Value>& choices,
                                const std::vector<std::string>& names) {
  std::vector<Value> chosen;
  for (const Node& element : node.one_or_more()) {
    const Value& value = choices[element.choice(what, names)];
    if (std::ranges::find(chosen, value) != chosen.end()) throw element.complaint(element.text() + " is listed twice");
    chosen.push_back(value);
  }
  return chosen;
}

}  // namespace assay

#include "tests/support/sandbox.hpp"

#include <fmt/format.h>

#include "harness/support/program.hpp"

namespace assay::test {

std::string installed(const Path& relative) { return own_program().prefix / relative; }

Json Sandbox::only_case() const {
  const Json cases = report().at("cases");
  EXPECT_EQ(cases.size(), 1U);
  return cases.at(0);
}

Outcome Sandbox::assay(Words arguments) const {
  arguments.insert(arguments.begin(), program());
  return execute(arguments);
}

void Sandbox::configure(const std::string& experiments) const {
  write("config.json", fmt::format(R"({{"plugins": [{}], "timing": {{"enabled": false}}, "experiments": [{}]}})",
                                   json_text(faults_plugin()), experiments));
}

Outcome Sandbox::run(const std::string& experiments, Words more) const {
  configure(experiments);
  more.insert(more.begin(), {"run", "config.json"});
  return assay(more);
}

Words checks_with(const Json& entry, const std::string& status) {
  Words names;
  for (const Json& check : entry.at("checks")) {
    if (check.at("status") == status) names.push_back(check.at("name"));
  }
  return names;
}

Words each(const Json& report, const std::string& key) {
  Words values;
  for (const Json& entry : report.at("cases")) values.push_back(entry.at(key));
  return values;
}

}  // namespace assay::test

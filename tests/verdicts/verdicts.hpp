#pragma once

#include "tests/support/gpu.hpp"

namespace assay::test {

/// One variant on one experiment, and what must become of it.
struct Trial {
  std::string op;
  std::string variant;
  std::string settings;  ///< Further members of the experiment
  Words failure;         ///< What one failing case's id and reason must contain. Empty if all must pass
};

inline const std::string edges = R"("params": "edges", "edge_cases": 4)";

/// Runs a config with the plugins `hazards` or `tensor_cores`.
class Verdicts : public Sandbox {
 protected:
  explicit Verdicts(std::string plugin = "hazards") : plugin_(std::move(plugin)) {}

  [[nodiscard]] Outcome judge(const std::string& experiments, Words more = {"--device", "cpu"}) const;
  void expect_verdicts(const std::vector<Trial>& trials, const std::string& device = "cpu") const;

 private:
  std::string plugin_;
};

}  // namespace assay::test

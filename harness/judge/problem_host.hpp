#pragma once

// The side of `assay judge` that reads the public benchmarks' formats. The Python package provides it.

#include "harness/device/device.hpp"
#include "harness/engine/request.hpp"
#include "harness/support/json.hpp"

namespace assay {

struct ProblemQuery {
  std::string problem;
  std::vector<std::string> solutions, dtypes;
};

struct FoundProblems {
  Json config;
  std::vector<std::string> notices;
  std::vector<std::string> unreadable;  ///< A complaint for each such file
};

struct ProblemHost {
  /// Pairs problems with solutions.
  std::function<FoundProblems(const ProblemQuery&)> find;
  /// Judges a solution, or with `Task::time` times it or a baseline.
  std::function<CaseRecord(Device&, const Request&)> run;
};

/// The hidden subcommand that builds the solutions listed in a file.
inline constexpr const char* build_ahead_command = "build-ahead";

void set_problem_host(ProblemHost host);

/// Throws in a program that has none.
const ProblemHost& problem_host();

}  // namespace assay

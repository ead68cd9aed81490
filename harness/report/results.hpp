#pragma once

// A report as plain values, for everything that only reads one.

#include "harness/report/entry.hpp"
#include "harness/report/report_reader.hpp"

namespace assay {

struct CaseTiming {
  std::string mode = "cold";
  double median_ns = 0;
  // NOLINTBEGIN(readability-redundant-member-init): the braces let initialisers leave these out
  std::vector<double> process_medians_ns{};
  std::vector<double> samples_ns{};
  double noise = 0;
  double bytes = 0;
  double operations = 0;
  std::optional<double> share_of_ceiling{};
  // NOLINTEND(readability-redundant-member-init)
};

/// How far one check found a result from the truth.
struct Accuracy {
  double share_of_bound = 0;
  std::optional<double> max_abs_error;
};

// NOLINTNEXTLINE(bugprone-exception-escape): a default Json throws nothing.
struct CaseResult {
  std::string id, name, op, dtype, variant, pass, device, status, reason;
  Json params;
  Exit exit = Exit::ok;
  std::map<std::string, Accuracy> accuracy;  ///< By check
  std::optional<CaseTiming> timing;
  std::optional<double> threshold;
  double seconds = 0;

  [[nodiscard]] bool passed() const { return status == "pass"; }
  [[nodiscard]] bool failed() const { return exit != Exit::ok; }
  [[nodiscard]] std::optional<double> share_of_bound() const;
};

struct Results {
  Path file;
  bool complete = true;
  std::string device;
  bool has_gpu = true;
  std::map<std::string, std::string> versions;  ///< Of whatever could explain a difference, by its name
  std::map<std::string, double> ceilings;
  std::vector<CaseResult> cases;

  /// "10 passed, 1 failed, 2 skipped"
  [[nodiscard]] std::string tally() const;
  [[nodiscard]] bool ran_on_gpu() const;
};

Results results_of(const Report& report, const Path& file);
inline Results read_results(const Path& file) { return results_of(Report(file), file); }

}  // namespace assay

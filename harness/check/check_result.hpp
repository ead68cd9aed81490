#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace assay {

struct Offender {
  std::string element;
  double got = 0;
  double want = 0;
  double bound = 0;
};

struct CheckResult {
  enum class Status { pass, warn, fail };

  std::string name;
  Status status = Status::pass;
  // NOLINTBEGIN(readability-redundant-member-init): the braces let initialisers leave these out
  std::string detail{};
  std::optional<double> share_of_bound{};
  std::optional<double> max_abs_error{};
  std::optional<Offender> worst{};
  // NOLINTEND(readability-redundant-member-init)
  std::int64_t near_ties = 0;  ///< Elements that differ, but that the op proved to be within rounding

  [[nodiscard]] bool failed() const { return status == Status::fail; }

  /// Keeps the first of the gravest findings.
  void note(Status found, const std::string& text) {
    if (found <= status) return;
    status = found;
    detail = text;
  }

  void fail(const std::string& text) { note(Status::fail, text); }
};

}  // namespace assay

#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/support/names.hpp"
#include "harness/support/verbatim.hpp"

namespace assay {

struct Offender {
  std::string element;
  double got = 0;
  double want = 0;
  double bound = 0;
  Leftovers leftovers;
};

/// How far one output lay from the truth.
struct OutputError {
  double share_of_bound = 0;
  double max_abs_error = 0;
  std::optional<double> max_bound;   ///< Lets a gate tell a smaller error from a looser bound
  std::optional<double> slope;       ///< Of the error against the truth
  std::optional<double> rms_share;   ///< The root mean square of the error over the bound
  std::optional<double> resolution;  ///< The smallest relative mistake in all of it that would have been caught
  std::optional<double> repeating;   ///< The relative error that came back on nudged inputs, if those were needed
  Leftovers leftovers;
};

/// Where an output is wrong. Its last axis runs across, and all others down.
struct ErrorMap {
  std::string output;
  std::vector<std::int64_t> shape, cell;  ///< The rows and columns of the whole, and of one cell
  /// A digit for each cell: 0 if all its elements are right, 9 if all are wrong, and between by their share.
  std::vector<std::string> rows;
  bool sampled = false;  ///< Whether it shows only the rows that the reference covered
  Leftovers leftovers;
};

/// The wrong indices along one axis: from `start` up to `stop`, the first `width` of every `period`.
struct AxisSpan {
  std::int64_t axis = 0;
  std::int64_t start = 0, stop = 0;
  std::int64_t period = 1, width = 1;
  Leftovers leftovers;
};

/// Where an output is wrong, and how.
struct Diagnosis {
  enum class Kind {
    irregular,
    unwritten,
    not_finite,
    zeros,
    constant,
    input,
    shifted,
    transposed,
    factor,
    offset,
    row_factor,
    noise,
  };

  std::string output;
  std::vector<std::int64_t> shape;
  std::vector<AxisSpan> spans;  ///< For the axes along which only a regular part is wrong
  std::string where;
  Kind kind = Kind::irregular;
  std::optional<double> value;  ///< The constant, shift, factor or offset, or the error's relative size
  std::string how;
  Leftovers leftovers;

  [[nodiscard]] std::string text() const { return "Where: " + where + (how.empty() ? "" : ". How: " + how); }
};

constexpr auto names_of(Diagnosis::Kind /*kind*/) {
  return std::array{"irregular", "unwritten",  "not_finite", "zeros",  "constant",   "input",
                    "shifted",   "transposed", "factor",     "offset", "row_factor", "noise"};
}

struct CheckResult {
  enum class Status { pass, warn, fail };

  std::string name;
  Status status = Status::pass;
  std::string detail;
  std::optional<double> share_of_bound;
  std::optional<double> max_abs_error;
  std::map<std::string, OutputError> outputs;  ///< In the checks `tolerance` and `gradient`
  std::shared_ptr<const Offender> worst;       ///< Out of line, since few of a large report's checks have one
  std::shared_ptr<const ErrorMap> error_map;
  std::shared_ptr<const Diagnosis> diagnosis;
  std::int64_t near_ties = 0;  ///< Elements that differ, but that the op proved to be within rounding
  Leftovers leftovers;

  [[nodiscard]] bool failed() const { return status == Status::fail; }

  /// Keeps the first of the gravest findings.
  void note(Status found, const std::string& text) {
    if (found <= status) return;
    status = found;
    detail = text;
  }

  void warn(const std::string& text) { note(Status::warn, text); }
  void fail(const std::string& text) { note(Status::fail, text); }
};

constexpr auto names_of(CheckResult::Status /*status*/) { return std::array{"pass", "warn", "fail"}; }

}  // namespace assay

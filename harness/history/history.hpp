#pragma once

#include "harness/history/changes.hpp"
#include "harness/history/timeline.hpp"

namespace assay {

/// A change in one series.
struct Finding {
  std::size_t series = 0;
  Change change;
  std::vector<std::string> remarks;  ///< What else changed at that commit

  [[nodiscard]] double ratio() const;
};

struct History {
  Timeline timeline;
  std::vector<std::vector<double>> levels;  ///< For each series, its logarithms without their noise
  std::vector<Finding> findings;            ///< Those that stand come first
  std::vector<std::string> undecided;       ///< A line for each series whose noise may hide a large step

  [[nodiscard]] const Series& series_of(const Finding& finding) const { return timeline.series[finding.series]; }
  [[nodiscard]] const Commit& commit_at(const Finding& finding, std::size_t point) const {
    return timeline.commits[series_of(finding).points[point].commit];
  }

  /// "slower", "more accurate" and so on.
  [[nodiscard]] std::string direction_of(const Finding& finding) const;
  /// "a step at abc: the time went from 12.1 us to 12.5 us (+3.3%)"
  [[nodiscard]] std::string text_of(const Finding& finding) const;
  [[nodiscard]] std::string tally() const;
  [[nodiscard]] Exit exit() const;
};

/// `threshold` is the smallest change of a time that counts, as a share of it.
History history_of(Timeline timeline, double threshold);

}  // namespace assay

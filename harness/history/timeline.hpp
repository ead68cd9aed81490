#pragma once

// The reports of many commits, reduced to a series of numbers for each case, card and measure.

#include "harness/report/report.hpp"

namespace assay {

enum class Quantity { time, error, gradient_error };
constexpr auto names_of(Quantity /*measure*/) { return std::array{"time", "error", "gradient error"}; }

/// What a history needs of one report.
struct Snapshot {
  struct Reading {
    std::string id;
    bool is_wrong = false;
    std::uint64_t params = 0, inputs = 0;         ///< Hashes
    std::array<std::optional<double>, 3> values;  ///< By measure
  };

  Snapshot() = default;
  explicit Snapshot(const Report& report);

  Path file;
  std::optional<ReportSubject> subject;
  std::string device;
  std::map<std::string, std::string> versions;
  std::vector<Reading> readings;
};

struct Commit {
  std::string label;  ///< Without a subject, the report's file
  std::string time;
  std::map<std::string, std::map<std::string, std::string>> versions;  ///< By device
};

struct Series {
  struct Point {
    std::size_t commit = 0;
    double logarithm = 0;  ///< The mean over the commit's reports
    int reports = 0;
    std::uint64_t params = 0, inputs = 0;
  };

  std::string device, id;
  Quantity measure = Quantity::time;
  std::vector<Point> points;
  bool is_current = false;  ///< Whether its card's newest commit has it
};

struct Timeline {
  std::vector<Commit> commits;
  std::vector<Series> series;
  std::size_t commits_left_out = 0;  ///< At the start
  std::vector<std::string> notices;
  std::vector<std::string> wrong_now;  ///< A line for each case that fails at its card's newest commit
};

/// Reports of one commit count as one point. `since` names the first commit to keep, if it isn't empty.
Timeline timeline_of(std::vector<Snapshot> snapshots, const std::string& since = "");

}  // namespace assay

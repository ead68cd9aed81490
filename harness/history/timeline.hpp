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
    CaseStatus status = CaseStatus::pass;
    Exit exit = Exit::ok;
    std::uint64_t params = 0, inputs = 0;         ///< Hashes
    std::array<std::optional<double>, 3> values;  ///< By measure
  };

  Snapshot() = default;
  explicit Snapshot(const Report& report);

  std::string label;
  bool is_complete = true;
  std::uint64_t suite = 0;  ///< A hash of what it set out to run, which its shards share
  std::size_t shard = 1, shards = 1;
  std::vector<std::string> omissions;
  std::optional<ReportSubject> subject;
  std::string device;
  std::map<std::string, std::string> versions;
  std::vector<Reading> readings;
};

std::vector<Snapshot> snapshots_of(const std::vector<std::string>& files);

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
  bool is_current = false;  ///< Whether its case is still in the suite
};

/// Something that fails at a card's newest commit, or keeps that from being judged.
struct Trouble {
  std::string text;
  Exit exit = Exit::incomparable;
};

struct Timeline {
  std::vector<Commit> commits;
  std::vector<Series> series;
  std::size_t commits_left_out = 0;  ///< At the start
  std::vector<std::string> notices;
  std::vector<Trouble> troubles;
};

/// Reports of one commit count as one point. `since` names the first commit to keep, if it isn't empty.
Timeline timeline_of(std::vector<Snapshot> snapshots, const std::string& since = "");

}  // namespace assay

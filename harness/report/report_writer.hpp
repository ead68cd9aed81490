#pragma once

#include "harness/support/clock.hpp"
#include "harness/support/files.hpp"
#include "harness/support/json.hpp"

namespace assay {

inline constexpr int report_version = 1;

/// Keeps a report on disk that is valid at every moment, and complete once it holds every case.
class ReportWriter {
 public:
  /// `config` is the resolved config, whose experiments are added one by one. An empty path saves nothing.
  ReportWriter(Path path, const Json& environment, Json config, std::size_t case_count, const Json& shard = {});

  void add_experiment(const Json& experiment);

  /// A case that isn't `finished` awaits more processes, and will be added again.
  void add_case(std::size_t position, const Json& entry, bool finished = true);
  [[nodiscard]] bool holds(std::size_t position) const { return !cases_.at(position).empty(); }
  [[nodiscard]] bool is_finished(std::size_t position) const { return finished_.at(position); }
  [[nodiscard]] Json entry(std::size_t position) const { return Json::parse(cases_.at(position)); }

  void save();

  /// Saving after every case would cost the square of their number, so saves are spaced by what they take: the
  /// quicker of the last two, so that one stall of the disk holds no finished case back.
  void save_if_due();

 private:
  Path path_;
  std::string opening_;
  std::vector<std::string> experiments_;
  std::vector<std::string> cases_;
  std::vector<bool> finished_;
  bool unsaved_ = true;
  double last_save_seconds_ = 0;
  double earlier_save_seconds_ = 0;
  WallClock since_save_;
};

}  // namespace assay

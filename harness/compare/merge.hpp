#pragma once

#include <unordered_map>

#include "harness/report/report.hpp"

namespace assay {

/// Joins the shards of a suite, reports of different cases, or repeats of the same cases. It takes them one at a time,
/// so that only one is ever held beside the result.
class Merger {
 public:
  /// Paths are rewritten for a report that is kept at `out`.
  explicit Merger(Path out) { merged_.file = std::move(out); }

  /// Refuses a report that doesn't belong with the earlier ones.
  void add(Report part);

  /// What is missing from the result, which is then marked incomplete.
  [[nodiscard]] std::vector<std::string> gaps() const;

  [[nodiscard]] Report finish() &&;

 private:
  /// What is remembered of a report once its cases have been taken.
  struct Source {
    Path file;
    bool complete = true;
    std::optional<ShardInfo> shard;
    Environment environment;
    std::vector<std::string> runs;
    std::size_t case_count = 0;
    std::vector<std::size_t> plugins;  ///< Its own, as indices into the result's
  };

  void require_same_suite(const Source& source) const;
  void require_repeat(const Report& part, const Source& source, const CaseRecord& shared) const;
  void adopt_plugins(const Report& part, Source& source);
  void relocate(Report& part, const Source& source) const;
  void add_new(Report part);
  void add_again(const Report& part, const Source& source);

  Report merged_;
  std::vector<Source> sources_;
  std::vector<std::size_t> owners_;  ///< For each case, the source whose build ran it
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace assay

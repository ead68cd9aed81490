#pragma once

#include "harness/config/experiment.hpp"
#include "harness/support/document.hpp"

namespace assay {

inline constexpr int winners_version = 1;

/// A config's `tuning`: a file of winners, a list of entries such as that holds, or a configuration for each variant.
class TuningSetting {
 public:
  TuningSetting(const Node& node, const Path& base);

  /// Gives an experiment the entries that are for it. One outside its variant's space is refused if `is_strict`, and
  /// otherwise left out, since a gate's baseline may have another space.
  void apply_to(Experiment& experiment, bool is_strict);

  /// Refuses a variant that the config itself names, if no experiment has it.
  void require_all_used() const;

 private:
  struct Entry {
    ChosenConfiguration chosen;
    std::string op;
    std::optional<DType> dtype;
    std::optional<Params> params;
    std::string place;
    bool awaits_use = false;
  };

  void read_list(const Node& list);

  std::vector<Entry> entries_;
  bool is_file_ = false;
};

/// As a list of entries, so that a report needs no other file.
Json tuning_json(const std::vector<ChosenConfiguration>& tuning);

}  // namespace assay

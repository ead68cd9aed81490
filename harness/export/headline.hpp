#pragma once

// The verdict that a page opens with.

#include "harness/compare/comparison.hpp"
#include "harness/history/history.hpp"

namespace assay {

struct Headline {
  Exit exit = Exit::ok;
  std::vector<std::string> tallies;
  std::vector<std::string> causes;  ///< The first few, the gravest first

  void add(const Headline& other);
  /// "good", "unsure" or "bad".
  [[nodiscard]] const char* tone() const;
  [[nodiscard]] std::string title() const;
};

Headline headline_of(const Report& report);
Headline headline_of(const Comparison& comparison);
Headline headline_of(const History& history);

}  // namespace assay

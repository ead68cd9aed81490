#pragma once

// The one configuration that serves all the shapes of a variant best.

#include <span>

#include "harness/report/report.hpp"

namespace assay {

/// Tuned cases that differ only in their parameters.
using TunedShapes = std::vector<const CaseRecord*>;

/// Of the cases that have a winner, in the order of their first shapes.
std::vector<TunedShapes> tuned_shapes(std::span<const CaseRecord* const> cases);

struct SingleConfiguration {
  Params configuration;
  double worst_loss = 0;  ///< How much longer than a shape's winner it takes, as a share
  const CaseRecord* worst_case = nullptr;
  bool passed_everywhere = true;
};

/// The configurations that are not known to fail, by their worst loss on the shapes where they were timed.
std::vector<SingleConfiguration> rank_singles(const TunedShapes& shapes);

/// The best of those that passed the checks on every shape.
std::optional<SingleConfiguration> best_single(const TunedShapes& shapes);

/// For each variant that was tuned on several shapes, a sentence that names it or says that there is none.
std::vector<std::string> single_lines(const std::vector<CaseRecord>& cases);

}  // namespace assay

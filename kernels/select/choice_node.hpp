#pragma once

// The parts of the decision tree that chooses a sorting or top-k kernel.

#include <array>

#include "assay/kernels/sort.hpp"

namespace assay::kernels::choice {

/// All that the choice depends on. scripts/sort_choice computes the same.
struct Lines {
  double is_strided, is_narrow, length, k, length_per_k, lines_per_sm, elements_per_sm, gb_s_per_sm;

  constexpr Lines(FloatType type, std::int64_t count, int line_length, int kept, bool has_stride, int multiprocessors,
                  double bandwidth)
      : is_strided(has_stride ? 1 : 0),
        is_narrow(type != FloatType::f32 ? 1 : 0),
        length(line_length),
        k(kept),
        length_per_k(length / k),
        lines_per_sm(static_cast<double>(count) / multiprocessors),
        elements_per_sm(lines_per_sm * length),
        gb_s_per_sm(bandwidth) {}
};

/// The fastest first. One of them takes any lines on any device, and `automatic` fills the rest.
using Preferences = std::array<SortMethod, 4>;

using Feature = double Lines::*;

struct Node {
  Feature feature;  ///< Null in a leaf
  double limit;
  int above;  ///< The node for what exceeds the limit. The next one is for the rest
  Preferences preferences;
};

using L = Lines;
using M = SortMethod;

constexpr Node up_to(Feature feature, double limit, int above) { return {feature, limit, above, {}}; }

template <class... Methods>
constexpr Node prefer(Methods... methods) {
  return {nullptr, 0, 0, {methods...}};
}

constexpr const Preferences& preferences_for(const Lines& lines, const Node* tree) {
  const Node* node = tree;
  while (node->feature != nullptr) node = lines.*node->feature <= node->limit ? node + 1 : tree + node->above;
  return node->preferences;
}

}  // namespace assay::kernels::choice

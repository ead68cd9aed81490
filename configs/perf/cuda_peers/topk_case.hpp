#pragma once

// What the peers' top-k variants have in common.

#include <assay/assay.hpp>
#include <stdexcept>

/// Why a peer that ranks the rows of a matrix can't take the case, if it can't.
inline std::optional<std::string> objection_to(assay::OpBuilder& op) {
  if (op.flag("stable", true)) return "it chooses any of equal elements; set stable to false";
  if (op.plants_nan()) return "it ranks NaN by its bits";
  const bool ranks_rows = op.tensor("x").shape().size() == 2 && op.integer("axis", -1) % 2 != 0;
  if (!ranks_rows || assay::element_count(op.tensor("values").shape()) == 0)
    return "it takes the rows of a matrix that isn't empty";
  return std::nullopt;
}

/// A variant that is always skipped, so that a missing library shows.
inline void declare_missing(assay::OpBuilder& op, const char* variant, const char* reason) {
  op.variant(variant).supports([=](const assay::Call&) { return reason; }).forward([](const assay::Call&) {
    throw std::logic_error("it supports no case");
  });
}

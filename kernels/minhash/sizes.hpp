#pragma once

#include <algorithm>
#include <cmath>

#include "assay/kernels/minhasher.hpp"

namespace assay::kernels::minhash {

inline const char* table_size_fault(std::int64_t dim, std::int64_t samples) {
  if (dim < 0 || dim > INT32_MAX) return "dim must be from 0 to 2^31 - 1";
  return samples < 0 || samples > max_minhash_samples ? "samples must be from 0 to 65,535" : nullptr;
}

template <class Args>
const char* tables_fault(const Args& args) {
  if (const char* fault = table_size_fault(args.dim, args.samples)) return fault;
  return args.dim * args.samples == 0 || (args.r && args.ln_c && args.beta) ? nullptr : "r, ln_c or beta is null";
}

inline const char* host_tables_fault(const MinHashTables& tables) {
  if (const char* fault = table_size_fault(tables.dim, tables.samples)) return fault;
  const std::int64_t count = tables.samples * tables.dim;
  if (tables.values.size() != static_cast<std::size_t>(3 * count)) return "values must have the shape [3,samples,dim]";
  const auto first = tables.values.begin();
  const bool sound = std::all_of(first, first + count, [](float r) { return r > 0; }) &&
                     std::all_of(first, first + 3 * count, [](float value) { return std::isfinite(value); });
  return sound ? nullptr : "the tables must be finite, with r > 0";
}

}  // namespace assay::kernels::minhash

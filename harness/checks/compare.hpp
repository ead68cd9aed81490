#pragma once

#include "harness/checks/oracle.hpp"

namespace assay {

/// Holds `got` to `want`, element by element within the bounds of `truth`, and adds what it finds to `result`.
/// `context` opens a failure's message, and a diagnosis ends it.
OutputError compare(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                    const Tensor& want, std::string_view context, CheckResult& result);

/// The same for each output that `results` holds.
void compare_all(const Oracle& oracle, const TensorSet& results, const Truth& truth, std::string_view context,
                 CheckResult& result);

bool is_within_bound(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got);

/// A byte for each element, in host memory.
OwnedTensor mark_wrong(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                       const Tensor& want);

/// A row of a large case that was given the inputs of a sampled one.
struct CopiedRow {
  std::int64_t in_sample, in_whole;
};

/// The same for one row, which `got` holds at its place in the sample.
void compare_row(Oracle& oracle, const TensorSpec& output, const Tensor& got, CopiedRow row, std::string_view context,
                 CheckResult& result);

}  // namespace assay

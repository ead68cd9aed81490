#pragma once

#include "harness/check/oracle.hpp"

namespace assay {

/// Holds `got` to `want`, element by element within the bounds of `truth`, and adds what it finds to `result`.
/// `context` opens a failure's message.
OutputError compare(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                    const Tensor& want, std::string_view context, CheckResult& result);

/// The same for each output that `results` holds.
void compare_all(const Oracle& oracle, const TensorSet& results, const Truth& truth, std::string_view context,
                 CheckResult& result);

}  // namespace assay

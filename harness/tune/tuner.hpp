#pragma once

#include "harness/tune/search.hpp"

namespace assay {

/// Searches every case of the plan, and then looks for one configuration that serves all the shapes of a variant.
void tune(const SearchContext& context, SearchOptions options, double budget_seconds);

}  // namespace assay

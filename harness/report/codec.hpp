#pragma once

// The one place where records become JSON and back. Keys that it doesn't know are kept, and written out again.

#include "harness/report/report.hpp"
#include "harness/support/json.hpp"

namespace assay {

/// For `Report`, `CaseRecord`, `Environment`, `StoredConfig` and the other records that codec.cpp lists at its end.
template <class Record>
Json to_json(const Record& record);

/// Throws `fields::Mismatch`.
template <class Record>
Record from_json(const Json& json);

}  // namespace assay

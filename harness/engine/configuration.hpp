#pragma once

#include "harness/device/device.hpp"
#include "harness/engine/request.hpp"

namespace assay {

/// The configuration that a request or its experiment chooses for a variant on this device, or else the default.
/// Nothing if the variant's constraints allow none. The record learns of a choice, and of one that couldn't be
/// followed.
std::optional<Params> configuration_for(const Request& request, const VariantSpec& variant, const Device& device,
                                        CaseRecord& record);

}  // namespace assay

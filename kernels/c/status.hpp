#pragma once

#include "assay/kernels.h"
#include "assay/kernels/status.hpp"

namespace assay::kernels::c {

/// Keeps the cause of a failure for `assay_last_error`.
assay_status reported(const Status& status);

inline assay_status refusal(const char* call, const char* cause) {
  return reported({Status::Code::invalid_argument, call, cause});
}

}  // namespace assay::kernels::c

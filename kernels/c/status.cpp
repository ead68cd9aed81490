#include "kernels/c/status.hpp"

#include <array>
#include <cstdio>

#include "assay/kernels/devices.hpp"

namespace assay::kernels::c {
namespace {

thread_local std::array<char, 256> last_error{};

static_assert(static_cast<int>(Status::Code::unavailable) == ASSAY_UNAVAILABLE, "both list the codes in one order");

}  // namespace

assay_status reported(const Status& status) {
  if (!status.ok()) std::snprintf(last_error.data(), last_error.size(), "%s: %s", status.call(), status.cause());
  return static_cast<assay_status>(status.code());
}

}  // namespace assay::kernels::c

const char* assay_last_error() { return assay::kernels::c::last_error.data(); }

assay_status assay_device_count(int* count) {
  namespace c = assay::kernels::c;
  return count == nullptr ? c::refusal(__func__, "count is null") : c::reported(assay::kernels::device_count(*count));
}

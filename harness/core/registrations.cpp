#include "harness/core/registrations.hpp"

#include <utility>

namespace assay {
namespace {

std::vector<Registration>& pending() {
  static std::vector<Registration> registrations;
  return registrations;
}

}  // namespace

std::vector<Registration> take_registrations() { return std::exchange(pending(), {}); }

}  // namespace assay

bool assay_register(int api_version, const char* op, bool extends, void (*declare)(assay::OpBuilder&)) {
  assay::pending().push_back({api_version, op, extends, declare});
  return true;
}

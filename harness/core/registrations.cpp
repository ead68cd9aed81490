#include "harness/core/registrations.hpp"

#include <utility>

namespace assay {
namespace {

std::vector<Registration>& pending() {
  static std::vector<Registration> registrations;
  return registrations;
}

}  // namespace

void add_registration(Registration registration) { pending().push_back(std::move(registration)); }

std::vector<Registration> take_registrations() { return std::exchange(pending(), {}); }

}  // namespace assay

bool assay_register(int api_version, const char* op, bool extends, void (*declare)(assay::OpBuilder&)) {
  assay::add_registration({api_version, op, extends, [declare](assay::Declaration& declaration) {
                             assay::OpBuilder builder(declaration);
                             declare(builder);
                           }});
  return true;
}

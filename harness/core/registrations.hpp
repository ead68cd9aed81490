#pragma once

#include <string>
#include <vector>

#include "assay/assay.hpp"

namespace assay {

struct Registration {
  int api_version;
  std::string op;
  bool extends;
  std::function<void(Declaration&)> declare;
};

void add_registration(Registration registration);

/// What has registered since the last call: the built-in ops at first, then those of each library as it loads.
std::vector<Registration> take_registrations();

}  // namespace assay

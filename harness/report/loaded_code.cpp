#include "harness/report/loaded_code.hpp"

#include <algorithm>

namespace assay {

const std::string* LoadedCode::changed_in(const LoadedCode& other) const {
  for (const auto part : {&LoadedCode::files, &LoadedCode::installed}) {
    for (const auto& [path, fingerprint] : this->*part) {
      const auto found = (other.*part).find(path);
      if (found != (other.*part).end() && found->second != fingerprint) return &path;
    }
  }
  return nullptr;
}

std::shared_ptr<const LoadedCode> united(const std::shared_ptr<const LoadedCode>& first,
                                         const std::shared_ptr<const LoadedCode>& second) {
  if (!first || !second) return first ? first : second;
  if (std::ranges::includes(first->files, second->files) && std::ranges::includes(first->installed, second->installed))
    return first;
  auto both = std::make_shared<LoadedCode>(*first);
  both->files.insert(second->files.begin(), second->files.end());
  both->installed.insert(second->installed.begin(), second->installed.end());
  return both;
}

}  // namespace assay

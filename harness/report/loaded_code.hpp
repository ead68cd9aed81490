#pragma once

#include <map>
#include <memory>

#include "harness/support/verbatim.hpp"

namespace assay {

/// The users' code that a worker had loaded when a case ended. `--resume` and the gate hold results to it.
struct LoadedCode {
  using Fingerprints = std::map<std::string, std::string>;  ///< By path

  Fingerprints files;        ///< Plugins, modules and libraries, and what Python has read in their folders
  Fingerprints installed;    ///< An environment's packages, each as a whole
  std::string search_paths;  ///< A hash of where imports look
  Leftovers leftovers;

  /// The first path that both have, with different fingerprints.
  [[nodiscard]] const std::string* changed_in(const LoadedCode& other) const;
};

/// What either had loaded. Each may be null.
std::shared_ptr<const LoadedCode> united(const std::shared_ptr<const LoadedCode>& first,
                                         const std::shared_ptr<const LoadedCode>& second);

}  // namespace assay

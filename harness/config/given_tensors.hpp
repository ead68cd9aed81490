#pragma once

// The tensors under a config's `inputs` and `expect`.

#include "harness/config/experiment.hpp"
#include "harness/support/document.hpp"

namespace assay {

/// What a config's tensors can refer to: files from its folder, and the entries of its top-level `tensors`.
struct TensorScope {
  Path folder;
  TensorSources named;
};

TensorScope tensor_scope(const Node& config, const Path& folder);
TensorSources read_sources(const Node& node, const TensorScope& scope);

/// The inline tensors that several experiments have in common, as the points of a sweep do. A stored config holds each
/// once, named by its hash.
class SharedLiterals {
 public:
  SharedLiterals() = default;
  explicit SharedLiterals(const std::vector<Experiment>& experiments);

  /// For a config's `tensors`.
  [[nodiscard]] Json json() const;

  /// Shared ones by name, and files as a config in the folder `base` would name them.
  [[nodiscard]] Json sources_json(const TensorSources& sources, const Path& base) const;

 private:
  struct Shared {
    std::string name;
    HostTensor values;
  };
  std::map<const void*, Shared> by_address_;
};

}  // namespace assay

#pragma once

// The tensors under a config's `inputs` and `expect`.

#include "harness/config/document.hpp"
#include "harness/config/experiment.hpp"

namespace assay {

TensorSources read_sources(const Node& node, const Path& base);
Json sources_json(const TensorSources& sources, const Path& base);

/// Adds the size parameters that follow from the experiment's tensors and that it doesn't set itself.
void infer_sizes(const Declaration& example, Experiment& experiment);

/// Refuses tensors that the op doesn't have, or has in another shape.
void require_matching_tensors(const Declaration& op, const Experiment& experiment);

/// "[batch,max_labels+1,2]"
std::string symbolic_shape(const Declaration& op, const TensorSpec& tensor);

}  // namespace assay

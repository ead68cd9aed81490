#pragma once

#include "harness/core/declaration.hpp"
#include "harness/device/executor.hpp"

namespace assay {

struct Evaluation {
  TensorSet values;      ///< The outputs, with floats as f64
  TensorSet magnitudes;  ///< Where they were asked for and the op gives them
};

struct ReferenceOptions {
  std::optional<std::int64_t> rows;  ///< How many independent rows the inputs hold, if not all
  bool magnitudes = false;
  bool diagnostics = false;
  /// Gives what the backward half reads in place of a forward output. It is called from several threads.
  std::function<OwnedTensor(const TensorSpec& output, const Tensor& values)> as_stored;
  Executor executor;  ///< Of the inputs and the results. Only a framework's reference can take a GPU
  StepRun* step_run = nullptr;
};

/// Runs the op's reference in double, on all cores where its rows allow. `inputs` may have any type.
Evaluation evaluate_reference(const Declaration& op, Pass pass, const std::vector<Tensor>& inputs,
                              const ReferenceOptions& options);

/// The reference between tensors of the case's storage types.
VariantSpec cpu_variant(const Declaration& op);

inline std::vector<Tensor> views_of(const TensorSet& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace assay

#include "harness/launch/footprint.hpp"

#include "harness/config/host_inputs.hpp"
#include "harness/core/layout.hpp"
#include "harness/launch/sample.hpp"

namespace assay {
namespace {

double elements_in(const Shape& shape) { return static_cast<double>(element_count(shape)); }

}  // namespace

bool keeps_truth_on_gpu(const Declaration& op) {
  const auto is_packed = [](const TensorSpec& tensor) { return type_of(tensor.type).is_packed(); };
  return op.framework_reference && op.framework_reference->is_traced && std::ranges::none_of(op.tensors, is_packed);
}

double buffer_bytes(const Declaration& op, Pass inputs, Pass outputs) {
  double bytes = 0;
  for (const auto& tensors : {op.inputs(inputs), op.outputs(outputs)}) {
    for (const TensorSpec* tensor : tensors) {
      bytes += static_cast<double>(tensor->bytes());
      if (!tensor->is_strided()) continue;
      bytes += static_cast<double>(size_of(tensor->type, span_of(tensor->shape, tensor->strides())));
    }
  }
  return bytes;
}

double host_made_bytes(const Experiment& experiment, const Declaration& op) {
  double bytes = 0;
  for (const TensorSpec* input : op.inputs(experiment.widest_pass())) {
    if (is_host_made(experiment, op, *input))
      bytes += (is_float(input->type) ? 1 : 2) * static_cast<double>(input->bytes());
  }
  for (const auto& entry : experiment.expect) bytes += sizeof(double) * elements_in(op.find_tensor(entry.first)->shape);
  return bytes;
}

/// Two truths with their bounds, inputs widened or nudged, and a run's results.
double reference_bytes(const Experiment& experiment, const Declaration& op) {
  constexpr double bytes_per_input = 24;
  constexpr double bytes_per_output = 40;
  const Sample sample(experiment, op);
  double bytes = sizeof(double) * static_cast<double>(op.held_elements);
  for (const TensorSpec* input : op.inputs(experiment.widest_pass()))
    bytes += bytes_per_input * elements_in(sample.shape_of(*input));
  for (const TensorSpec* output : op.outputs(experiment.widest_pass()))
    bytes += bytes_per_output * elements_in(sample.shape_of(*output));
  return bytes;
}

}  // namespace assay

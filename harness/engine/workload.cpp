#include "harness/engine/workload.hpp"

namespace assay {

Workload::Workload(Experiment experiment, Device& device)
    : experiment_(std::move(experiment)),
      op_(experiment_.declare()),
      host_inputs_(make_host_inputs(experiment_, *op_)),
      oracle_(experiment_, *op_, host_inputs_.tensors, device) {}

const DeviceInputs& Workload::inputs_on(Device& device, Guarding guarding) {
  if (!inputs_ || &inputs_->device() != &device)
    return inputs_.emplace(device, guarding, experiment_, *op_, host_inputs_.tensors);
  if (inputs_->changed()) inputs_->load();
  return *inputs_;
}

Work Workload::least_work(Pass pass) const {
  if (op_->work) {
    Call::State state = host_call(*op_, pass, host_inputs_.tensors);
    for (const TensorSpec& tensor : op_->tensors) {
      Tensor& shown = state.tensors[tensor.index];
      if (!shown && tensor.in(pass)) shown = Tensor::outline(tensor.type, tensor.shape);
    }
    return op_->work(Call(state));
  }
  Work work;
  for (const TensorSpec* tensor : op_->inputs(pass)) work.bytes += static_cast<double>(tensor->bytes());
  for (const TensorSpec* tensor : op_->outputs(pass)) work.bytes += static_cast<double>(tensor->bytes());
  return work;
}

}  // namespace assay

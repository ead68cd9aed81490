#include "harness/launch/device_inputs.hpp"
#include "harness/support/hash.hpp"

namespace assay {

DeviceInputs::DeviceInputs(Device& device, Guarding guarding, const Experiment& experiment, const Declaration& op,
                           const TensorSet& host_inputs)
    : device_(device),
      guarding_(guarding),
      experiment_(experiment),
      op_(op),
      host_inputs_(host_inputs),
      buffers_(op.tensors.size()),
      hashes_(op.tensors.size()) {
  const auto inputs = op.inputs(experiment.widest_pass());
  for (const TensorSpec* input : inputs) buffers_[input->index] = GuardedBuffer(device, guarding, *input, false);
  load();
  for (const TensorSpec* input : inputs) hashes_[input->index] = device.hash((*this)[input->index]);
}

void DeviceInputs::load() const {
  for (const TensorSpec* input : op_.inputs(experiment_.widest_pass())) {
    const Tensor& target = (*this)[input->index];
    if (const Tensor& made = host_inputs_[input->index]) {
      device_.copy(target.data(), made.data(), made.bytes());
    } else if (const Tensor resident = experiment_.resident(*input)) {
      device_.copy(target.data(), resident.data(), resident.bytes());
    } else {
      device_.generate(target, input->distribution, stream_key(experiment_.settings.seed, input->name), 0);
    }
  }
  device_.finish();
  changed_ = false;
}

void DeviceInputs::put(const Sample& sample, const TensorSpec& input, const Tensor& values) const {
  sample.paste(input, values, (*this)[input.index], device_);
}

std::optional<std::string> DeviceInputs::breach() const {
  for (const TensorSpec* input : op_.inputs(experiment_.widest_pass())) {
    if (auto found = buffers_[input->index].breach()) return found;
  }
  return std::nullopt;
}

}  // namespace assay

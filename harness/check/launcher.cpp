#include "harness/check/launcher.hpp"

#include "harness/support/phase.hpp"

namespace assay {

using Route = RunOptions::Route;

Launcher::Launcher(const DeviceInputs& inputs, const VariantSpec& variant, Pass pass)
    : inputs_(inputs), variant_(variant), pass_(pass), outputs_(op().tensors.size()) {
  for (const TensorSpec* tensor : written({.diagnostics = true})) {
    outputs_[tensor->index] = GuardedBuffer(device(), inputs.guarding(), op(), *tensor, true);
  }
}

std::optional<std::string> Launcher::accept() {
  if (!variant_.offers(pass_)) return "the variant has no backward pass";
  const Call::State usual = call_state({});
  const Call::State forward = call_state({.route = Route::forward_only});
  if (auto objection = variant_.supports ? variant_.supports(Call(usual)) : std::nullopt) return objection;
  const auto allocate = [&](const ByteCount& count, const char* name) {
    if (!count) return GuardedBuffer();
    return GuardedBuffer(device(), inputs_.guarding(), name, std::max(count(Call(usual)), count(Call(forward))));
  };
  workspace_ = allocate(variant_.workspace_bytes, "the workspace");
  saved_ = allocate(variant_.saved_bytes, "the saved buffer");
  prepared_ = allocate(variant_.prepared_bytes, "the prepared buffer");
  return std::nullopt;
}

std::vector<const TensorSpec*> Launcher::written(const RunOptions& options) const {
  std::vector<const TensorSpec*> tensors = op().outputs(options.route == Route::forward_only ? Pass::forward : pass_);
  for (const TensorSpec& tensor : op().tensors) {
    if (tensor.diagnostic && options.diagnostics) tensors.push_back(&tensor);
  }
  return tensors;
}

/// In the `train` pass a forward output keeps its own buffer, since the backward half may need the input.
std::vector<const TensorSpec*> Launcher::overwriters() const {
  std::vector<const TensorSpec*> tensors = written();
  std::erase_if(tensors, [&](const TensorSpec* tensor) {
    return tensor->overwrites < 0 || tensor->is_backward() != (pass_ == Pass::train) || !inputs_[tensor->overwrites];
  });
  return tensors;
}

Call::State Launcher::call_state(const RunOptions& options) const {
  Call::State state(op(), options.route == Route::forward_only ? Pass::forward : pass_);
  for (const TensorSpec* input : op().inputs(state.pass)) state.tensors[input->index] = inputs_[input->index];
  for (const TensorSpec* tensor : written(options)) state.tensors[tensor->index] = output(*tensor);
  for (const TensorSpec* tensor : options.in_place ? overwriters() : std::vector<const TensorSpec*>()) {
    const Tensor& input = inputs_[tensor->overwrites];
    state.tensors[tensor->overwrites] = Tensor(output(*tensor).data(), input.dtype(), input.shape());
  }
  state.workspace = workspace_.bytes();
  state.saved = saved_.bytes();
  state.prepared = prepared_.bytes();
  state.stream = device().stream();
  return state;
}

void Launcher::launch(const Call::State& state, Route route, const Action& between_halves) const {
  const Call call(state);
  if (state.pass == Pass::train && variant_.fused && route != Route::separate) {
    variant_.fused(call);
    return;
  }
  variant_.forward(call);
  if (state.pass == Pass::forward) return;
  if (between_halves) between_halves();
  variant_.backward(call);
}

void Launcher::queue(const RunOptions& options) const {
  const auto poison = [&](const GuardedBuffer& buffer) {
    if (inputs_.guarding() == Guarding::guarded || variant_.untracked_stores) buffer.fill(options.poison);
  };
  for (const TensorSpec* tensor : written(options)) poison(outputs_[tensor->index]);
  for (const GuardedBuffer* buffer : {&workspace_, &saved_, &prepared_}) poison(*buffer);
  restore_in_outs();
  for (const TensorSpec* tensor : options.in_place ? overwriters() : std::vector<const TensorSpec*>()) {
    device().copy(output(*tensor).data(), inputs_[tensor->overwrites].data(), tensor->bytes());
  }
  if (variant_.prepare) {
    prepare();
    poison(workspace_);
  }
  if (options.replay) return options.replay();
  launch(call_state(options), options.route, [&] { poison(workspace_); });
}

void Launcher::run(const RunOptions& options) const {
  Phase::progress();
  queue(options);
  device().finish();
  Phase::progress();
}

void Launcher::restore_in_outs() const {
  for (const TensorSpec* tensor : written()) {
    if (tensor->is_read()) device().copy(output(*tensor).data(), inputs_[tensor->index].data(), tensor->bytes());
  }
}

void Launcher::prepare() const {
  const Call::State state = call_state({});
  if (variant_.prepare) variant_.prepare(Call(state));
}

Action Launcher::bare_call() const {
  return [this, state = call_state({})] { launch(state, Route::usual, {}); };
}

TensorSet Launcher::results(const Sample& sample, const RunOptions& options) const {
  TensorSet results(op().tensors.size());
  for (const TensorSpec* tensor : written(options)) {
    results[tensor->index] = HostTensor(tensor->type, sample.shape_of(*tensor));
    sample.for_each_part(*tensor, results[tensor->index], [&](const Tensor& part, std::int64_t first) {
      device().copy(part.data(), element_address(output(*tensor), first), part.bytes());
    });
  }
  return results;
}

std::vector<std::uint64_t> Launcher::hashes() const {
  std::vector<std::uint64_t> hashes;
  for (const TensorSpec* tensor : written()) hashes.push_back(device().hash(output(*tensor)));
  return hashes;
}

std::optional<std::string> Launcher::damage() const {
  for (const GuardedBuffer& buffer : outputs_) {
    if (auto breach = buffer.breach()) return breach;
  }
  for (const GuardedBuffer* buffer : {&workspace_, &saved_, &prepared_}) {
    if (auto breach = buffer->breach()) return breach;
  }
  return inputs_.damage();
}

}  // namespace assay

#include "harness/launch/guarded_caller.hpp"

#include <fmt/format.h>
#include "harness/core/layout.hpp"
#include "harness/support/names.hpp"
#include "harness/support/phase.hpp"

namespace assay {

using Route = RunOptions::Route;

GuardedCaller::GuardedCaller(const DeviceInputs& inputs, const VariantSpec& variant, Pass pass)
    : inputs_(inputs),
      variant_(variant),
      pass_(pass),
      outputs_(op().tensors.size()),
      own_allocations_(device(), inputs.guarding()) {
  for (const TensorSpec* tensor : written({.diagnostics = true})) {
    outputs_[tensor->index] = GuardedBuffer(device(), inputs.guarding(), *tensor, true);
  }
  for (const TensorSpec& tensor : op().tensors) {
    if (!tensor.in(pass) || !tensor.is_strided()) continue;
    mirrors_.try_emplace(tensor.index, device(), inputs.guarding(), tensor,
                         tensor.is_written() ? output(tensor) : inputs[tensor.index]);
  }
}

std::optional<std::string> GuardedCaller::accept() {
  if (!variant_.offers(pass_)) return "the variant has no backward pass";
  if (const TensorSpec* tensor = op().refused_layout(variant_, pass_))
    return fmt::format("the variant doesn't declare that it takes a {} {}", name_of(tensor->layout), tensor->name);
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

std::vector<const TensorSpec*> GuardedCaller::written(const RunOptions& options) const {
  std::vector<const TensorSpec*> tensors = op().outputs(options.route == Route::forward_only ? Pass::forward : pass_);
  for (const TensorSpec& tensor : op().tensors) {
    if (tensor.diagnostic && options.diagnostics) tensors.push_back(&tensor);
  }
  return tensors;
}

/// In the `train` pass a forward output keeps its own buffer, since the backward half may need the input.
std::vector<const TensorSpec*> GuardedCaller::overwriters() const {
  std::vector<const TensorSpec*> tensors = written();
  std::erase_if(tensors, [&](const TensorSpec* tensor) {
    return tensor->overwrites < 0 || tensor->is_backward() != (pass_ == Pass::train) || !inputs_[tensor->overwrites] ||
           mirrors_.contains(tensor->index) || mirrors_.contains(tensor->overwrites);
  });
  return tensors;
}

Call::State GuardedCaller::call_state(const RunOptions& options) const {
  Call::State state(op(), options.route == Route::forward_only ? Pass::forward : pass_);
  for (const TensorSpec* input : op().inputs(state.pass)) state.tensors[input->index] = inputs_[input->index];
  for (const TensorSpec* tensor : written(options)) state.tensors[tensor->index] = output(*tensor);
  for (const TensorSpec* tensor : options.in_place ? overwriters() : std::vector<const TensorSpec*>()) {
    const Tensor& input = inputs_[tensor->overwrites];
    state.tensors[tensor->overwrites] = Tensor(output(*tensor).data(), input.dtype(), input.shape());
  }
  for (const auto& [index, mirror] : mirrors_) {
    if (state.tensors[index]) state.tensors[index] = mirror.tensor();
  }
  state.laid_out = true;
  state.workspace = workspace_.bytes();
  state.saved = saved_.bytes();
  state.prepared = prepared_.bytes();
  state.stream = device().stream();
  state.device = &device();
  state.user_function_ns = &user_function_ns_;
  state.uses_tf32 = &has_used_tf32_;
  state.configuration = &variant_.configuration;
  for (const TensorSpec& tensor : op().tensors) {
    const int i = tensor.index;
    state.owners.push_back(mirrors_.contains(i)  ? mirrors_.at(i).memory()
                           : tensor.is_written() ? outputs_[i].memory()
                                                 : inputs_.memory(i));
  }
  return state;
}

AllocationChecks GuardedCaller::allocation_checks_for(const RunOptions& options) const {
  AllocationChecks allocation_checks{.backward_may_repeat = options.route == Route::separate};
  if (inputs_.guarding() == Guarding::guarded || variant_.untracked_stores) allocation_checks.poison = options.poison;
  if (!options.as_timed)
    allocation_checks.allocate = [this, poison = allocation_checks.poison](std::size_t bytes) {
      return own_allocations_.allocate(bytes, poison);
    };
  return allocation_checks;
}

void GuardedCaller::launch(const Call::State& state, Route route, const Action& between_halves) const {
  const Call call(state);
  if (route == Route::backward_again) return variant_.backward(call);
  if (state.pass == Pass::train && variant_.fused && route != Route::separate) {
    variant_.fused(call);
    return;
  }
  variant_.forward(call);
  if (state.pass == Pass::forward) return;
  if (between_halves) between_halves();
  variant_.backward(call);
}

void GuardedCaller::poison(const GuardedBuffer& buffer, const RunOptions& options) const {
  if (inputs_.guarding() == Guarding::guarded || variant_.untracked_stores) buffer.fill(options.poison);
}

void GuardedCaller::set_up(const RunOptions& options) const {
  const bool afresh = options.route != Route::backward_again;
  for (const TensorSpec* tensor : written(options)) {
    if (afresh || tensor->is_backward()) poison(outputs_[tensor->index], options);
  }
  poison(workspace_, options);
  if (afresh) {
    poison(saved_, options);
    poison(prepared_, options);
    restore_in_outs();
  }
  for (const TensorSpec* tensor : options.in_place ? overwriters() : std::vector<const TensorSpec*>()) {
    device().copy(output(*tensor).data(), inputs_[tensor->overwrites].data(), tensor->bytes());
  }
  const ReadZones zones = options.poison == first_poison ? ReadZones::nan : ReadZones::huge;
  inputs_.set_read_zones(zones);
  for (const auto& entry : mirrors_) entry.second.load(zones);
  if (afresh && variant_.prepare) {
    prepare();
    poison(workspace_, options);
  }
}

void GuardedCaller::queue(const RunOptions& options) const {
  set_up(options);
  Call::State state = call_state(options);
  state.allocation_checks = allocation_checks_for(options);
  if (options.replay) {
    options.replay();
  } else {
    launch(state, options.route, [&] { poison(workspace_, options); });
  }
  if (variant_.collect) variant_.collect(Call(state));
  for (const auto& entry : mirrors_) entry.second.copy_back();
}

void GuardedCaller::run(const RunOptions& options) const {
  Phase::progress();
  queue(options);
  device().finish();
  Phase::progress();
  arrange_outputs();
}

void GuardedCaller::arrange_outputs() const {
  if (!op().arrange) return;
  Call::State state(op(), Pass::forward);
  TensorSet on_host(op().tensors.size());
  for (const TensorSpec* tensor : op().outputs(Pass::forward)) {
    state.tensors[tensor->index] = on_host[tensor->index] = HostTensor(tensor->type, tensor->shape);
    device().copy(on_host[tensor->index].data(), output(*tensor).data(), tensor->bytes());
  }
  device().finish();
  op().arrange(Call(state));
  for (const TensorSpec* tensor : op().outputs(Pass::forward))
    device().copy(output(*tensor).data(), on_host[tensor->index].data(), tensor->bytes());
  device().finish();
}

void GuardedCaller::restore_in_outs() const {
  for (const TensorSpec* tensor : written()) {
    if (tensor->is_read()) device().copy(output(*tensor).data(), inputs_[tensor->index].data(), tensor->bytes());
    if (tensor->is_read() && mirrors_.contains(tensor->index)) mirrors_.at(tensor->index).load(ReadZones::nan);
  }
}

void GuardedCaller::prepare() const {
  const Call::State state = call_state({});
  if (variant_.prepare) variant_.prepare(Call(state));
}

Action GuardedCaller::bare_call() const {
  return [this, state = call_state({})] { launch(state, Route::usual, {}); };
}

TensorSet GuardedCaller::results(const Sample& sample, const RunOptions& options) const {
  TensorSet results(op().tensors.size());
  for (const TensorSpec* tensor : written(options)) {
    results[tensor->index] = sample.cut(*tensor, output(*tensor), device());
  }
  return results;
}

std::vector<std::uint64_t> GuardedCaller::hashes() const {
  std::vector<std::uint64_t> hashes;
  for (const TensorSpec* tensor : written()) hashes.push_back(device().hash(output(*tensor)));
  return hashes;
}

std::optional<std::string> GuardedCaller::damage() const {
  for (const GuardedBuffer& buffer : outputs_) {
    if (auto breach = buffer.breach()) return breach;
  }
  for (const GuardedBuffer* buffer : {&workspace_, &saved_, &prepared_}) {
    if (auto breach = buffer->breach()) return breach;
  }
  for (const auto& entry : mirrors_) {
    if (auto breach = entry.second.breach()) return breach;
  }
  if (auto breach = own_allocations_.breach()) return breach;
  return inputs_.damage();
}

}  // namespace assay

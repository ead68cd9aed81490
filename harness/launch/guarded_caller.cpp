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
  for (const TensorSpec* input : op().inputs(pass)) {
    if (!variant.may_overwrite(*input, pass)) continue;
    outputs_[input->index] = GuardedBuffer(device(), inputs.guarding(), *input, false);
    overwritable_.push_back(input);
  }
  if (variant.consumes_saved && pass == Pass::train && !variant.fused && inputs.guarding() == Guarding::guarded) {
    for (const TensorSpec* tensor : op().outputs(Pass::forward))
      kept_[tensor->index] = device().allocate(std::max<std::size_t>(tensor->bytes(), 1));
  }
  for (const TensorSpec& tensor : op().tensors) {
    if (!tensor.in(pass) || !tensor.is_strided()) continue;
    mirrors_.try_emplace(tensor.index, device(), inputs.guarding(), tensor,
                         outputs_[tensor.index] ? output(tensor) : inputs[tensor.index]);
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
  for (const TensorSpec* input : op().inputs(state.pass)) state.tensors[input->index] = as_given(*input);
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
    state.owners.push_back(mirrors_.contains(i) ? mirrors_.at(i).memory()
                           : outputs_[i]        ? outputs_[i].memory()
                                                : inputs_.memory(i));
  }
  return state;
}

AllocationChecks GuardedCaller::allocation_checks_for(const RunOptions& options) const {
  AllocationChecks allocation_checks{.backward_may_repeat = options.route == Route::separate};
  // The fills of a framework's free blocks would come between `just_before` and the first kernel.
  if ((inputs_.guarding() == Guarding::guarded || variant_.untracked_stores) && !options.just_before)
    allocation_checks.poison = options.poison;
  if (!options.as_timed)
    allocation_checks.allocate = [this, poison = allocation_checks.poison](std::size_t bytes) {
      return own_allocations_.allocate(bytes, poison);
    };
  return allocation_checks;
}

void GuardedCaller::launch(const Call::State& state, Route route, const Action& between_halves) const {
  const Call call(state);
  if (route == Route::backward_again) return variant_.backward(call);
  if (state.pass == Pass::train && variant_.fused && route == Route::usual) {
    variant_.fused(call);
    return;
  }
  variant_.forward(call);
  if (state.pass == Pass::forward || route == Route::first_half) return;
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
    restore_state();
  }
  for (const TensorSpec* tensor : options.in_place ? overwriters() : std::vector<const TensorSpec*>()) {
    device().copy(output(*tensor).data(), inputs_[tensor->overwrites].data(), tensor->bytes());
  }
  const ReadZones zones = options.poison == first_poison ? ReadZones::nan : ReadZones::huge;
  inputs_.set_read_zones(zones);
  for (const TensorSpec* input : overwritable_) outputs_[input->index].set_read_zones(zones);
  for (const auto& entry : mirrors_) entry.second.load(zones);
  if (afresh && variant_.prepare) {
    prepare();
    poison(workspace_, options);
  }
}

void GuardedCaller::collect(const Call::State& state) const {
  if (variant_.collect) variant_.collect(Call(state));
  for (const auto& entry : mirrors_) entry.second.copy_back();
}

void GuardedCaller::launch_keeping_outputs(const Call::State& state, const RunOptions& options) const {
  bool has_kept = false;
  launch(state, options.route, [&] {
    poison(workspace_, options);
    has_kept = !kept_.empty();
    if (has_kept) collect(state);
    for (const auto& [i, room] : kept_) device().copy(room.get(), outputs_[i].bytes().data, outputs_[i].bytes().size);
  });
  collect(state);
  if (!has_kept) return;
  for (const auto& [i, room] : kept_) device().copy(outputs_[i].bytes().data, room.get(), outputs_[i].bytes().size);
}

void GuardedCaller::queue(const RunOptions& options) const {
  set_up(options);
  Call::State state = call_state(options);
  state.allocation_checks = allocation_checks_for(options);
  if (options.just_before) options.just_before();
  if (!options.replay) return launch_keeping_outputs(state, options);
  options.replay();
  collect(state);
  if (kept_.empty()) return;
  // A graph has no place between its halves at which to keep the outputs.
  restore_state();
  launch(state, Route::first_half, {});
  collect(state);
}

void GuardedCaller::recall_first_call() const {
  Call::State state = call_state({});
  for (const TensorSpec* tensor : written()) state.tensors[tensor->index] = output(*tensor);
  variant_.recall_first_call(Call(state));
  device().finish();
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

bool GuardedCaller::has_state() const {
  return variant_.reset || !overwritable_.empty() || std::ranges::any_of(written(), &TensorSpec::is_read);
}

void GuardedCaller::restore_state() const {
  for (const TensorSpec* input : op().inputs(pass_)) {
    if (!outputs_[input->index]) continue;
    device().copy(output(*input).data(), inputs_[input->index].data(), input->bytes());
    if (mirrors_.contains(input->index)) mirrors_.at(input->index).load(ReadZones::nan);
  }
  if (variant_.reset) variant_.reset(Call(call_state({})));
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

std::optional<std::string> GuardedCaller::breach() const {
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
  return inputs_.breach();
}

std::vector<const TensorSpec*> GuardedCaller::modified_inputs(bool by_first_half) const {
  std::vector<const TensorSpec*> modified = op().inputs(pass_);
  std::erase_if(modified, [&](const TensorSpec* input) {
    const bool has_copy = variant_.may_overwrite(*input, pass_);
    if (has_copy && (!by_first_half || variant_.scratch.contains(input->index))) return true;
    return device().hash(has_copy ? output(*input) : inputs_[input->index]) == inputs_.hash(input->index);
  });
  return modified;
}

std::optional<std::string> GuardedCaller::damage() const {
  if (auto found = breach()) return found;
  const std::vector<const TensorSpec*> modified = modified_inputs();
  return modified.empty() ? std::nullopt : std::optional("the input " + modified.front()->name + " was modified");
}

}  // namespace assay

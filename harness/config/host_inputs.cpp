#include "harness/config/host_inputs.hpp"

#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// Gradients computed elsewhere are, unless the config says otherwise, those of the outputs' sum.
bool is_all_ones(const Experiment& experiment, const Declaration& op, const TensorSpec& input) {
  return input.role == TensorSpec::Role::upstream && std::ranges::any_of(experiment.expect, [&](const auto& entry) {
           return op.find_tensor(entry.first)->is_backward();
         });
}

void validate(const TensorSpec& input, const TensorSource& source, const Call::State& inputs) {
  const std::optional<BadValue> bad = input.validate ? input.validate(Call(inputs)) : std::nullopt;
  if (!bad) return;
  const Tensor& values = inputs.tensors[input.index];
  if (bad->index < 0 || bad->index >= values.size())
    throw bad_input("{}: {} {}", source.origin(), input.name, bad->reason);
  throw bad_input("{}: {} is {}, but {}", source.origin(), element_text(input.name, input.shape, bad->index),
                  values.at(bad->index), bad->reason);
}

OwnedTensor with_rows_rotated(const OwnedTensor& tensor) {
  if (tensor.shape().empty() || tensor.size() == 0) return tensor;
  HostTensor rotated = copy_of(tensor);
  auto* const start = static_cast<std::byte*>(rotated.data());
  std::rotate(start, start + tensor.rows(0, 1).bytes(), start + tensor.bytes());
  return rotated;
}

}  // namespace

bool is_host_made(const Experiment& experiment, const Declaration& op, const TensorSpec& input) {
  return experiment.inputs.contains(input.name) || input.fill || !is_float(input.type) ||
         is_all_ones(experiment, op, input);
}

Call::State host_call(const Declaration& op, Pass pass, const TensorSet& tensors) {
  Call::State state(op, pass);
  for (const TensorSpec& tensor : op.tensors) {
    if (pass == Pass::train || !tensor.is_backward()) state.tensors[tensor.index] = tensors[tensor.index];
  }
  return state;
}

HostInputs make_host_inputs(const Experiment& experiment, const Declaration& op) {
  const Pass pass = experiment.widest_pass();
  TensorSet tensors(op.tensors.size());
  Hashes given;
  for (const auto& [name, source] : experiment.inputs) {
    if (source.resident) continue;
    const TensorSpec& input = *op.find_tensor(name);
    tensors[input.index] = source.load(name, input.type, input.shape);
    given[name] = hash_text(hash_of(tensors[input.index]));
  }
  // Each is validated before the next is made, so that hooks may rely on the inputs declared before theirs.
  for (const TensorSpec* input : op.inputs(pass)) {
    if (tensors[input->index]) {
      validate(*input, experiment.inputs.at(input->name), host_call(op, pass, tensors));
    } else if (is_host_made(experiment, op, *input) && !experiment.resident(*input)) {
      const Tensor& tensor = tensors[input->index] = HostTensor(input->type, input->shape);
      const std::uint64_t key = stream_key(experiment.settings.seed, input->name);
      if (is_all_ones(experiment, op, *input)) {
        generate(tensor, {.offset = 1, .spread = 0}, key);
      } else if (input->fill) {
        Random random(key);
        input->fill(Call(host_call(op, pass, tensors)), tensor, random);
      } else {
        generate(tensor, input->distribution, key);
      }
    }
  }
  if (op.canonicalise && !given.empty()) {
    if (const auto objection = op.canonicalise(Call(host_call(op, pass, tensors))))
      throw bad_input("{}: {}", experiment.place, *objection);
  }
  return {std::move(tensors), std::move(given)};
}

TensorSet with_other_integers(const Experiment& experiment, const Declaration& op, const TensorSet& first) {
  const Pass pass = experiment.widest_pass();
  const auto breaks_a_rule = [&](const TensorSpec* input, const TensorSet& tensors) {
    return experiment.inputs.contains(input->name) && input->validate &&
           input->validate(Call(host_call(op, pass, tensors)));
  };
  TensorSet tensors = first;
  for (const TensorSpec* input : op.inputs(pass)) {
    if (input->fixed) continue;
    OwnedTensor& tensor = tensors[input->index];
    const std::uint64_t key = combine_keys(stream_key(experiment.settings.seed, input->name), 1);
    if (experiment.inputs.contains(input->name)) {
      // Without a rule, nothing says that a user's integers mean anything in another order.
      if (!is_float(input->type) && input->validate) tensor = with_rows_rotated(tensor);
      if (breaks_a_rule(input, tensors)) tensor = first[input->index];
      if (breaks_a_rule(input, tensors)) return first;
    } else if (!is_float(input->type)) {
      tensor = HostTensor(input->type, input->shape);
      Random random(key);
      input->fill ? input->fill(Call(host_call(op, pass, tensors)), tensor, random)
                  : generate(tensor, input->distribution, key);
    }
  }
  const bool refused = op.canonicalise && !experiment.inputs.empty();  // Its rewriting would reach the first floats too
  return refused ? first : tensors;
}

Hashes validate_given_values(const Experiment& experiment, const Declaration& op) {
  Hashes hashes = experiment.inputs.empty() ? Hashes() : make_host_inputs(experiment, op).given;
  for (const auto& [name, source] : experiment.expect) {
    const TensorSpec& output = *op.find_tensor(name);
    hashes["expect." + name] = hash_text(hash_of(source.load(name, widened(output.type), output.shape)));
  }
  return hashes;
}

}  // namespace assay

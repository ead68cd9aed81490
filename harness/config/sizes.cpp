#include "harness/config/sizes.hpp"

#include "harness/catalog/catalog.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// `[]` can't show the axes after its first, and a single number has none.
bool fits(const TensorSource& source, const Shape& shape) {
  const bool both_empty = source.literal && source.literal.size() == 0 && element_count(shape) == 0;
  return source.shape == shape || source.is_number() || both_empty;
}

void infer_from(const Declaration& example, const TensorSpec& tensor, const TensorSource& source, Params& params) {
  for (const TensorSpec::Binding& binding : tensor.bindings) {
    const std::string& param = example.params[binding.param].name;
    if (binding.axis < 0 && !source.is_number()) {
      params.try_emplace(param, shape_text(source.shape));
    } else if (binding.axis >= 0 && source.shape.size() == tensor.shape.size()) {
      params.try_emplace(param, source.shape[binding.axis] - binding.offset);
    }
  }
}

void require_matching(const Declaration& op, const TensorSources& sources, bool inputs) {
  const Pass pass = op.passes().back();
  const std::vector<std::string> valid = names_in(inputs ? op.inputs(pass) : op.outputs(pass));
  // In the order of declaration, which is also the order in which tensors settle the sizes.
  for (const TensorSpec& tensor : op.tensors) {
    const auto found = sources.find(tensor.name);
    if (found == sources.end() || fits(found->second, tensor.shape)) continue;
    throw bad_input("{}: the shape is {}, but {} must be {}, which here is {}", found->second.origin(),
                    shape_phrase(found->second.shape), tensor.name, symbolic_shape(op, tensor),
                    shape_phrase(tensor.shape));
  }
  for (const auto& [name, source] : sources) {
    if (std::ranges::find(valid, name) != valid.end()) continue;
    throw bad_input("{}: {}", source.place, unknown_name(inputs ? "input" : "output", name, valid));
  }
}

/// Flags, such as a transposition, can change which axis a size stands for.
std::unique_ptr<const Declaration> example_under_flags(const Experiment& experiment) {
  Params flags = experiment.params;
  std::erase_if(flags, [](const auto& param) { return !std::holds_alternative<bool>(param.second); });
  try {
    return flags.empty() ? nullptr : declare(experiment.op, {experiment.dtype, flags, {}});
  } catch (const ParamError&) {  // These flags need other sizes than the example's
    return nullptr;
  }
}

/// For each axis of a given tensor that differs from its declaration, by how much.
std::vector<std::int64_t> shortfalls(const Experiment& experiment, const Declaration& op) {
  std::vector<std::int64_t> found;
  for (const TensorSources* sources : {&experiment.inputs, &experiment.expect}) {
    for (const auto& [name, source] : *sources) {
      const TensorSpec* tensor = op.find_tensor(name);
      if (tensor == nullptr || source.shape.size() != tensor->shape.size()) continue;
      for (std::size_t axis = 0; axis < source.shape.size(); ++axis) {
        if (source.shape[axis] != tensor->shape[axis]) found.push_back(source.shape[axis] - tensor->shape[axis]);
      }
    }
  }
  return found;
}

/// An op may compute an axis from a parameter in a way that leaves no binding, as by taking it from another tensor's
/// shape. This tries moving each free size by a shortfall, and keeps the first move after which fewer remain.
bool close_a_shortfall(Experiment& experiment, const Params& fixed) {
  const auto op = experiment.declare();
  const std::vector<std::int64_t> before = shortfalls(experiment, *op);
  for (const std::int64_t shortfall : before) {
    for (const ParamSpec& param : op->params) {
      const Shape axes = fixed.contains(param.name) ? Shape{} : param.axes();
      for (std::size_t axis = axes.size(); axis-- > 0;) {
        Shape moved = axes;
        moved[axis] += shortfall;
        Experiment trial = experiment;
        trial.params[param.name] = param.with_axes(moved);
        try {
          if (shortfalls(trial, *trial.declare()).size() >= before.size()) continue;
          experiment = std::move(trial);
          return true;
        } catch (const ParamError&) {
        }
      }
    }
  }
  return false;
}

}  // namespace

void infer_sizes(Experiment& experiment) {
  if (experiment.inputs.empty() && experiment.expect.empty()) return;
  const auto flagged = example_under_flags(experiment);
  const Declaration& example = flagged ? *flagged : example_of(experiment.op);
  for (const TensorSources* sources : {&experiment.inputs, &experiment.expect}) {
    for (const TensorSpec& tensor : example.tensors) {
      const auto found = sources->find(tensor.name);
      if (found != sources->end()) infer_from(example, tensor, found->second, experiment.params);
    }
  }
  for (const Params fixed = experiment.params; close_a_shortfall(experiment, fixed);) {
  }
}

void require_matching_tensors(const Declaration& op, const Experiment& experiment) {
  require_matching(op, experiment.inputs, true);
  require_matching(op, experiment.expect, false);
}

std::string symbolic_shape(const Declaration& op, const TensorSpec& tensor) {
  std::vector<std::string> axes;
  for (const std::int64_t size : tensor.shape) axes.push_back(std::to_string(size));
  for (const TensorSpec::Binding& binding : tensor.bindings) {
    const std::string& param = op.params[binding.param].name;
    if (binding.axis < 0) return param;
    axes[binding.axis] = binding.offset == 0 ? param : fmt::format("{}{:+}", param, binding.offset);
  }
  return "[" + join(axes, ",") + "]";
}

}  // namespace assay

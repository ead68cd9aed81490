#include "harness/config/given_tensors.hpp"

#include "harness/support/text.hpp"

namespace assay {
namespace {

/// JSON has no such numbers, so they are spelt as strings.
std::optional<double> special_number(const Json& value) {
  if (value == "inf") return INFINITY;
  if (value == "-inf") return -INFINITY;
  if (value == "nan") return NAN;
  return std::nullopt;
}

void collect(const Node& root, const Json& value, const Shape& shape, Shape& position,
             std::vector<const Json*>& leaves) {
  const auto complaint = [&](const std::string& text) {
    return root.complaint(
        fmt::format("{} {}", position.empty() ? "the value" : "entry " + shape_phrase(position), text));
  };
  if (position.size() == shape.size()) {
    if (!value.is_number() && !special_number(value)) throw complaint(R"(must be a number, "inf", "-inf" or "nan")");
    leaves.push_back(&value);
    return;
  }
  const std::int64_t length = shape[position.size()];
  if (!value.is_array() || std::ssize(value) != length) {
    throw complaint(fmt::format("must be a list of {}, like the first", length));
  }
  position.push_back(0);
  for (const Json& element : value) {
    collect(root, element, shape, position, leaves);
    ++position.back();
  }
  position.pop_back();
}

TensorSource read_literal(const Node& node) {
  TensorSource source;
  for (const Json* level = &node.json(); level->is_array(); level = &level->front()) {
    source.shape.push_back(std::ssize(*level));
    if (level->empty()) break;
  }
  Shape position;
  std::vector<const Json*> leaves;
  collect(node, node.json(), source.shape, position, leaves);
  const bool integers = std::ranges::all_of(
      leaves, [](const Json* leaf) { return leaf->is_number_integer() && leaf->get<double>() < 0x1p63; });
  source.literal = HostTensor(integers ? DType::i64 : DType::f64, source.shape);
  for (std::int64_t i = 0; const Json* leaf : leaves) {
    if (integers) {
      source.literal.data<std::int64_t>()[i++] = leaf->get<std::int64_t>();
    } else {
      source.literal.set(i++, leaf->is_number() ? leaf->get<double>() : special_number(*leaf).value_or(0));
    }
  }
  return source;
}

Json literal_json(const Tensor& literal, std::size_t axis, std::int64_t& next) {
  if (axis < literal.shape().size()) {
    Json list = Json::array();
    for (std::int64_t i = 0; i < literal.shape()[axis]; ++i) list.push_back(literal_json(literal, axis + 1, next));
    return list;
  }
  if (literal.dtype() == DType::i64) return literal.data<std::int64_t>()[next++];
  const double value = literal.at(next++);
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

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

}  // namespace

TensorSources read_sources(const Node& node, const Path& base) {
  TensorSources sources;
  for (const Node& member : node.members()) {
    const bool names_file = member.json().is_string() && !special_number(member.json());
    TensorSource& source = sources[member.key()];
    source = names_file ? at_place(member.place(), [&] { return TensorSource::in_file(member.text(), base); })
                        : read_literal(member);
    source.place = member.place();
  }
  return sources;
}

Json sources_json(const TensorSources& sources, const Path& base) {
  Json json = Json::object();
  for (const auto& [name, source] : sources) {
    std::int64_t next = 0;
    json[name] = source.literal ? literal_json(source.literal, 0, next) : Json(source.text_from(base));
  }
  return json;
}

void infer_sizes(const Declaration& example, Experiment& experiment) {
  for (const TensorSources* sources : {&experiment.inputs, &experiment.expect}) {
    for (const TensorSpec& tensor : example.tensors) {
      const auto found = sources->find(tensor.name);
      if (found != sources->end()) infer_from(example, tensor, found->second, experiment.params);
    }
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

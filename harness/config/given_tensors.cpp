#include "harness/config/given_tensors.hpp"

#include "harness/support/hash.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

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

Json literal_json(const Tensor& literal) {
  std::int64_t next = 0;
  return literal_json(literal, 0, next);
}

TensorSource read_source(const Node& node, const TensorScope& scope) {
  if (node.json().is_object()) {
    node.allow_only({"tensor"});
    const auto found = scope.named.find(node.at("tensor").text());
    if (found != scope.named.end()) return found->second;
    std::vector<std::string> names;
    for (const auto& entry : scope.named) names.push_back(entry.first);
    throw node.complaint(unknown_name("tensor", node.at("tensor").text(), names));
  }
  if (!node.json().is_string() || special_number(node.json())) return read_literal(node);
  return at_place(node.place(), [&] { return TensorSource::in_file(node.text(), scope.folder); });
}

}  // namespace

TensorScope tensor_scope(const Node& config, const Path& folder) {
  const std::optional<Node> tensors = config.find("tensors");
  return {folder, tensors ? read_sources(*tensors, {folder}) : TensorSources()};
}

TensorSources read_sources(const Node& node, const TensorScope& scope) {
  TensorSources sources;
  for (const Node& member : node.members()) (sources[member.key()] = read_source(member, scope)).place = member.place();
  return sources;
}

SharedLiterals::SharedLiterals(const std::vector<Experiment>& experiments) {
  std::map<const void*, int> uses;
  for (const Experiment& experiment : experiments) {
    for (const TensorSources* sources : {&experiment.inputs, &experiment.expect}) {
      for (const auto& [name, source] : *sources) {
        const HostTensor& values = source.literal;
        if (!values || source.is_number() || ++uses[values.data()] != 2) continue;
        const std::string form = shape_text(values.shape()).append(name_of(values.dtype()));
        by_address_[values.data()] = {hash_text(stream_key(hash_of(values), form)), values};
      }
    }
  }
}

Json SharedLiterals::json() const {
  Json json = Json::object();
  for (const auto& [address, shared] : by_address_) json[shared.name] = literal_json(shared.values);
  return json;
}

Json SharedLiterals::sources_json(const TensorSources& sources, const Path& base) const {
  Json json = Json::object();
  for (const auto& [name, source] : sources) {
    if (const auto shared = by_address_.find(source.literal.data()); shared != by_address_.end()) {
      json[name] = {{"tensor", shared->second.name}};
    } else {
      json[name] = source.literal ? literal_json(source.literal) : Json(source.text_from(base));
    }
  }
  return json;
}

}  // namespace assay

#include <algorithm>

#include "harness/core/declaration.hpp"
#include "harness/core/types.hpp"

namespace assay {
namespace {

using Kind = ParamSpec::Kind;
using Role = TensorSpec::Role;

/// Names become parts of case ids and of file names.
void require_new_name(const std::string& name, bool taken) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (name.empty() || !std::ranges::all_of(name, allowed)) {
    throw std::logic_error("the name \"" + name + "\" may hold only letters, digits, '_' and '-'");
  }
  if (taken) throw std::logic_error("the name \"" + name + "\" is already in use");
}

/// A declaration that extends an op reads a parameter by declaring it again.
int add_param(Declaration& op, const std::string& name, Kind kind, const ParamValue& fallback) {
  const ParamSpec* earlier = op.find_param(name);
  if (earlier != nullptr && earlier->kind == kind && !earlier->universal) {
    return static_cast<int>(earlier - op.params.data());
  }
  require_new_name(name, earlier != nullptr);
  const auto given = op.request.params.find(name);
  ParamSpec& spec = op.params.emplace_back();
  spec.name = name;
  spec.kind = kind;
  spec.fallback = fallback;
  spec.value = given == op.request.params.end() ? fallback : given->second;
  return static_cast<int>(op.params.size()) - 1;
}

void require_addressable(const TensorSpec& tensor) {
  double elements = 1;
  for (const std::int64_t size : tensor.shape) {
    if (size < 0) throw ParamError(tensor.name, "would have a negative size: " + shape_text(tensor.shape));
    elements *= static_cast<double>(std::max<std::int64_t>(size, 1));
  }
  if (elements > 0x1p56) throw ParamError(tensor.name, "can't fit in any memory: " + shape_text(tensor.shape));
}

int add_spec(Declaration& op, TensorSpec tensor) {
  require_new_name(tensor.name, op.find_tensor(tensor.name) != nullptr);
  tensor.index = static_cast<int>(op.tensors.size());
  op.tensors.push_back(std::move(tensor));
  return op.tensors.back().index;
}

int add_tensor(Declaration& op, TensorSpec tensor, Role role) {
  tensor.role = role;
  require_addressable(tensor);
  const ElementType& type = type_of(tensor.type);
  if (type.is_packed() && (tensor.shape.empty() || tensor.shape.back() % 2 != 0))
    throw ParamError(tensor.name, "holds two elements in a byte, so its last axis must be even");
  if (type.rounding && !type.rounding->compute) tensor.distribution = {Distribution::Kind::uniform, 0.25, 3.75};
  if (!is_float(tensor.type)) {
    if (tensor.type == DType::boolean) tensor.distribution.span = 2;
    tensor.distribution.kind = Distribution::Kind::integer;
    tensor.scale = Scale::exact;
    return add_spec(op, std::move(tensor));
  }
  if (tensor.role == Role::in_out) return add_spec(op, std::move(tensor));

  TensorSpec gradient = tensor;
  gradient.name = "d_" + tensor.name;
  if (type.bits <= 8) {  // Too coarse for a gradient
    gradient.type = DType::f32;
    gradient.distribution = {};
  }
  gradient.role = tensor.role == Role::input ? Role::gradient : Role::upstream;
  const int index = add_spec(op, std::move(tensor));
  gradient.partner = index;
  op.tensors[index].partner = add_spec(op, std::move(gradient));
  return index;
}

}  // namespace

void OpBuilder::summary(std::string text) { op_->summary = std::move(text); }
DType OpBuilder::dtype() const { return op_->request.dtype; }
void OpBuilder::dtypes(std::vector<DType> types) { op_->dtypes = std::move(types); }

Size OpBuilder::size(const std::string& name, std::int64_t example, std::int64_t least) {
  const int index = add_param(*op_, name, Kind::size, example);
  ParamSpec& spec = op_->params[index];
  spec.least = std::max(spec.least, least);
  Size size = std::get<std::int64_t>(spec.value);
  require(size >= spec.least, name, "must be at least " + std::to_string(spec.least));
  require(size <= std::int64_t{1} << 56, name, "is too large for any memory");
  size.param_ = index;
  return size;
}

Dims OpBuilder::shape(const std::string& name, const Shape& example) {
  const int index = add_param(*op_, name, Kind::shape, shape_text(example));
  ParamValue& value = op_->params[index].value;
  const std::optional<Shape> shape = parse_shape(std::get<std::string>(value));
  if (!shape) throw ParamError(name, "must be sizes joined by x, such as \"8x16\"");
  value = shape_text(*shape);
  Dims dims(*shape);
  dims.param_ = index;
  return dims;
}

std::int64_t OpBuilder::integer(const std::string& name, std::int64_t fallback) {
  const int index = add_param(*op_, name, Kind::integer, fallback);
  return std::get<std::int64_t>(op_->params[index].value);
}

double OpBuilder::real(const std::string& name, double fallback, std::vector<double> edge_values) {
  ParamSpec& spec = op_->params[add_param(*op_, name, Kind::real, fallback)];
  if (!edge_values.empty()) spec.edge_values = std::move(edge_values);
  return std::get<double>(spec.value);
}

bool OpBuilder::flag(const std::string& name, bool fallback) {
  const int index = add_param(*op_, name, Kind::flag, fallback);
  return std::get<bool>(op_->params[index].value);
}

std::string OpBuilder::choice(const std::string& name, std::vector<std::string> choices) {
  const int index = add_param(*op_, name, Kind::choice, choices.at(0));
  ParamSpec& spec = op_->params[index];
  if (spec.choices.empty()) spec.choices = std::move(choices);
  return std::get<std::string>(spec.value);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): a plugin's calls must not depend on that.
void OpBuilder::require(bool holds, const std::string& param, const std::string& complaint) {
  if (!holds) throw ParamError(param, complaint);
}

TensorRef OpBuilder::input(const std::string& name, const Dims& dims, std::optional<DType> type) {
  return {op_, add_tensor(*op_, describe(name, dims, type), Role::input)};
}

TensorRef OpBuilder::output(const std::string& name, const Dims& dims, std::optional<DType> type) {
  return {op_, add_tensor(*op_, describe(name, dims, type), Role::output)};
}

TensorRef OpBuilder::in_out(const std::string& name, const Dims& dims, std::optional<DType> type) {
  return {op_, add_tensor(*op_, describe(name, dims, type), Role::in_out)};
}

TensorSpec OpBuilder::describe(const std::string& name, const Dims& dims, std::optional<DType> type) const {
  TensorSpec tensor;
  tensor.name = name;
  tensor.type = type.value_or(dtype());
  tensor.shape = dims.shape();
  if (dims.param_ >= 0) tensor.bindings.push_back({dims.param_, -1, 0});
  for (int axis = 0; const Size& size : dims.sizes_) {
    if (size.param_ >= 0) {
      tensor.bindings.push_back({size.param_, axis, size - std::get<std::int64_t>(op_->params[size.param_].value)});
    }
    ++axis;
  }
  return tensor;
}

TensorRef OpBuilder::tensor(std::string_view name) const {
  const TensorSpec* spec = op_->find_tensor(name);
  if (spec == nullptr) throw std::logic_error("no tensor is named " + std::string(name));
  return {op_, spec->index};
}

std::optional<Shape> OpBuilder::given(const std::string& name) const {
  const auto found = op_->request.given.find(name);
  return found == op_->request.given.end() ? std::nullopt : std::optional(found->second);
}

void OpBuilder::independent_rows(const std::vector<TensorRef>& tensors) {
  for (const TensorRef& tensor : tensors) {
    TensorSpec& spec = tensor.spec();
    if (spec.shape.empty() || spec.shape[0] != op_->rows.value_or(spec.shape[0])) {
      throw std::logic_error(spec.name + " lacks the first axis that independent rows share");
    }
    if (spec.shape.size() == 1 && type_of(spec.type).is_packed())
      throw std::logic_error(spec.name + " is packed, so a row of it must have at least two elements");
    op_->rows = spec.shape[0];
    spec.by_row = true;
    if (spec.partner >= 0) op_->tensors[spec.partner].by_row = true;
  }
}

void OpBuilder::allow_nan() { op_->takes_nan = true; }

void OpBuilder::reference_holds(const Shape& shape) {
  double elements = 1;
  for (const std::int64_t length : shape) elements *= static_cast<double>(length);
  op_->held_elements = std::max(op_->held_elements, static_cast<std::int64_t>(std::min(elements, 0x1p60)));
}

bool OpBuilder::plants_nan() const {
  const auto style = op_->request.params.find("data");
  return style != op_->request.params.end() &&
         style->second == ParamValue(std::string(names_of(DataStyle{}).at(static_cast<std::size_t>(DataStyle::nans))));
}

void OpBuilder::arrange(Hook hook) { op_->arrange = std::move(hook); }
void OpBuilder::canonicalise(Objection rewrite) { op_->canonicalise = std::move(rewrite); }
void OpBuilder::reference(Hook hook) { op_->reference = std::move(hook); }
void OpBuilder::backward_reference(Hook hook) { op_->backward_reference = std::move(hook); }
void OpBuilder::work(std::function<Work(const Call&)> count) { op_->work = std::move(count); }

void OpBuilder::invariant(std::string name, Objection objection) {
  op_->invariants.emplace_back(std::move(name), std::move(objection));
}

VariantRef OpBuilder::variant(const std::string& name) {
  require_new_name(name, name == "cpu" || op_->find_variant(name) != nullptr);
  op_->variants.emplace_back().name = name;
  return VariantRef(&op_->variants.back());
}

}  // namespace assay

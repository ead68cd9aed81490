#include "harness/core/declaration.hpp"

#include <algorithm>
#include <charconv>

#include "harness/core/layout.hpp"

namespace assay {
namespace {

template <class Specs>
auto* find_named(const Specs& specs, std::string_view wanted) {
  const auto found = std::find_if(specs.begin(), specs.end(), [&](const auto& spec) { return spec.name == wanted; });
  return found == specs.end() ? nullptr : &*found;
}

std::vector<const TensorSpec*> tensors_in(const Declaration& op, Pass pass, bool (TensorSpec::*wanted)() const) {
  std::vector<const TensorSpec*> found;
  for (const TensorSpec& tensor : op.tensors) {
    if (tensor.in(pass) && (tensor.*wanted)()) found.push_back(&tensor);
  }
  return found;
}

}  // namespace

std::optional<Shape> parse_shape(std::string_view text) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data(); next != end;) {
    if (!shape.empty() && *next++ != 'x') return std::nullopt;
    std::int64_t size = 0;
    const auto parsed = std::from_chars(next, end, size);
    if (parsed.ec != std::errc() || size < 0) return std::nullopt;
    shape.push_back(size);
    next = parsed.ptr;
  }
  return shape;
}

Shape ParamSpec::axes() const {
  if (kind == Kind::size) return {std::get<std::int64_t>(value)};
  return kind == Kind::shape ? parse_shape(std::get<std::string>(value)).value_or(Shape{}) : Shape{};
}

ParamValue ParamSpec::with_axes(const Shape& sizes) const {
  return kind == Kind::size ? ParamValue(sizes[0]) : ParamValue(shape_text(sizes));
}

Shape TensorSpec::strides() const { return own_strides.empty() ? strides_of(shape, layout) : own_strides; }

std::vector<Pass> Declaration::passes() const {
  return backward_reference ? std::vector{Pass::forward, Pass::train} : std::vector{Pass::forward};
}

const ParamSpec* Declaration::find_param(std::string_view wanted) const { return find_named(params, wanted); }
const TensorSpec* Declaration::find_tensor(std::string_view wanted) const { return find_named(tensors, wanted); }
const VariantSpec* Declaration::find_variant(std::string_view wanted) const { return find_named(variants, wanted); }

std::vector<const TensorSpec*> Declaration::inputs(Pass pass) const {
  return tensors_in(*this, pass, &TensorSpec::is_read);
}

std::vector<const TensorSpec*> Declaration::outputs(Pass pass) const {
  return tensors_in(*this, pass, &TensorSpec::is_written);
}

const TensorSpec* Declaration::refused_layout(const VariantSpec& variant, Pass pass) const {
  const auto found = std::ranges::find_if(
      tensors, [&](const TensorSpec& each) { return each.in(pass) && !variant.takes(each.index, each.layout); });
  return found == tensors.end() ? nullptr : &*found;
}

std::int64_t Declaration::max_elements() const {
  std::int64_t most = held_elements;
  for (const TensorSpec& tensor : tensors) most = std::max(most, tensor.present ? element_count(tensor.shape) : 0);
  return most;
}

bool Declaration::splits_by_row(Pass pass) const {
  return rows && std::ranges::all_of(outputs(pass), [](const TensorSpec* output) { return output->by_row; });
}

}  // namespace assay

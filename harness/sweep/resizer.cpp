#include "harness/sweep/resizer.hpp"

#include "harness/catalog/catalog.hpp"

namespace assay {
namespace {

double total_elements(const Declaration& op) {
  double total = 0;
  for (const TensorSpec& tensor : op.tensors) total += static_cast<double>(element_count(tensor.shape));
  return total;
}

Shape lengths_below(std::int64_t length) {
  Shape lengths{4096, 1024, 256, 128, 64, 32, 16, 7, 4, 3, 2, 1};
  std::erase_if(lengths, [&](std::int64_t each) { return each >= length; });
  return lengths;
}

}  // namespace

std::int64_t SizeAxis::length_in(const Declaration& op) const {
  const ParamSpec* spec = op.find_param(param);
  return spec != nullptr && index < spec->axes().size() ? spec->axes()[index] : 0;
}

std::vector<SizeAxis> size_axes(const Declaration& op) {
  std::vector<SizeAxis> axes;
  for (const ParamSpec& param : op.params) {
    for (std::size_t index = 0; index < param.axes().size(); ++index) axes.push_back({param.name, index});
  }
  std::ranges::stable_sort(axes, std::greater(), [&](const SizeAxis& axis) { return axis.length_in(op); });
  return axes;
}

std::unique_ptr<const Declaration> Resizer::declared(const Params& params) const {
  try {
    return declare(op_, {dtype_, params, {}});
  } catch (const ParamError&) {
    return nullptr;
  }
}

std::optional<Params> Resizer::with(const Params& params, const SizeAxis& axis, const Shape& lengths) const {
  const auto op = declared(params);
  const ParamSpec* spec = op ? op->find_param(axis.param) : nullptr;
  if (spec == nullptr || axis.index >= spec->axes().size()) return std::nullopt;
  for (const std::int64_t length : lengths) {
    Shape axes = spec->axes();
    axes[axis.index] = length;
    Params changed = params;
    changed[axis.param] = spec->with_axes(axes);
    if (declared(changed)) return changed;
  }
  return std::nullopt;
}

std::optional<Params> Resizer::fitted(std::optional<Params> params, std::int64_t max_elements,
                                      const SizeAxis& kept) const {
  while (const auto op = params ? declared(*params) : nullptr) {
    if (op->max_elements() <= max_elements) return params;
    std::optional<Params> smaller;
    for (const SizeAxis& axis : size_axes(*op)) {
      if (axis == kept) continue;
      smaller = with(*params, axis, lengths_below(axis.length_in(*op)));
      if (smaller && total_elements(*declared(*smaller)) < total_elements(*op)) break;
      smaller.reset();
    }
    params = smaller;
  }
  return std::nullopt;
}

std::optional<Params> Resizer::thin_along(const Params& params, const SizeAxis& axis, const Shape& lengths,
                                          std::int64_t max_elements) const {
  const std::optional<Params> found = fitted(with(params, axis, lengths), max_elements, axis);
  // A size that has been set no longer follows the others, as the op's default may.
  return found ? found : fitted(with({}, axis, lengths), max_elements, axis);
}

Params Resizer::enlarged(Params params) const {
  const auto op = declared(params);
  for (const SizeAxis& axis : op ? size_axes(*op) : std::vector<SizeAxis>()) {
    const std::int64_t length = axis.length_in(*op);
    const std::optional<Params> larger = with(params, axis, {2 * length + 1, 2 * length});
    constexpr std::int64_t max_growth = 64;
    if (larger && declared(*larger)->max_elements() <= max_growth * op->max_elements()) params = *larger;
  }
  return params;
}

}  // namespace assay

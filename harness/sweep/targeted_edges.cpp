#include "harness/sweep/targeted_edges.hpp"

#include "harness/catalog/universal_params.hpp"
#include "harness/core/layout.hpp"
#include "harness/support/hash.hpp"
#include "harness/support/names.hpp"
#include "harness/sweep/paired_edges.hpp"
#include "harness/sweep/recipes.hpp"
#include "harness/sweep/resizer.hpp"

namespace assay {
namespace {

class TargetedEdges {
 public:
  TargetedEdges(Resizer resizer, Params ordinary)
      : resizer_(std::move(resizer)), ordinary_(std::move(ordinary)), op_(resizer_.declared(ordinary_)) {}

  [[nodiscard]] const std::vector<Params>& found() const { return found_; }

  /// On round sizes, where a kernel is likeliest to use wide accesses.
  void add_misalignments() {
    constexpr std::int64_t multiple = 16;
    Params round = ordinary_;
    for (const SizeAxis& axis : size_axes(*op_)) {
      const std::int64_t length = axis.length_in(*op_);
      if (length > multiple / 2)
        round = resizer_.with(round, axis, {(length + multiple - 1) / multiple * multiple}).value_or(round);
    }
    for (const TensorSpec* tensor : tensors())
      add(round, {{"misalign", std::int64_t{1}}, {misaligned_param, tensor->name}});
  }

  void add_layouts() {
    for (const Layout layout : {Layout::padded, Layout::transposed, Layout::spaced}) {
      const auto is_taken = [&](int tensor) {
        return std::ranges::any_of(op_->variants, [&](const VariantSpec& each) { return each.takes(tensor, layout); });
      };
      const std::string name(name_of(layout));
      if (is_taken(-1)) add(ordinary_, {{strides_param, name}});
      for (const TensorSpec* tensor : tensors()) {
        const bool differs = strides_of(tensor->shape, layout) != strides_of(tensor->shape, Layout::contiguous);
        if (differs && is_taken(tensor->index)) add(ordinary_, {{strides_param, name}, {strided_param, tensor->name}});
      }
    }
  }

  void add_call_after_a_larger() { add(ordinary_, {{after_larger_param, true}}); }

  void add_seams() {
    for (const SizeAxis& axis : size_axes(*op_))
      add(resizer_.thin_along(ordinary_, axis, {seam_length, 3 << 16}, max_thin_elements), {});
  }

  /// The first passes 65,535 blocks of 256 rows, and the second what 32 bits can index.
  void add_giants() {
    const std::vector<SizeAxis> axes = size_axes(*op_);
    if (axes.empty()) return;
    const auto rows = std::ranges::find_if(axes, [this](const SizeAxis& axis) { return counts_rows(axis); });
    if (rows != axes.end()) add(resizer_.thin_along(ordinary_, *rows, {(1 << 24) + 43, (1 << 24) + 256}, 1 << 26), {});

    const SizeAxis& axis = rows != axes.end() ? *rows : axes.front();
    // Long rows, since kernels that take a block for each row would need seconds for tens of millions of them.
    std::optional<Params> sample = resizer_.with(with_long_rows().value_or(ordinary_), axis, {1 << 16});
    if (!sample) sample = resizer_.thin_along(ordinary_, axis, {1 << 16}, INT64_MAX);
    if (!sample) return;
    const std::int64_t per_step = std::max<std::int64_t>(resizer_.declared(*sample)->max_elements() >> 16, 1);
    const std::int64_t length = (std::int64_t{1} << 31) / per_step + 2;
    add(resizer_.with(*sample, axis, {length, (length / 256 + 1) * 256}), {});
  }

 private:
  /// Unless the op refuses the case, or has taken one of the harness's names for a parameter of its own.
  void add(std::optional<Params> params, const Params& changes) {
    if (!params) return;
    for (const auto& [name, value] : changes) {
      if (!op_->find_param(name)->universal) return;
      (*params)[name] = value;
    }
    if (resizer_.declared(*params)) found_.push_back(*params);
  }

  [[nodiscard]] std::vector<const TensorSpec*> tensors() const {
    const ParamSpec& names = *op_->find_param(misaligned_param);
    std::vector<const TensorSpec*> present;
    for (const TensorSpec& tensor : op_->tensors) {
      const bool is_named = !names.universal || std::ranges::count(names.choices, tensor.name) > 0;
      if (tensor.in(op_->passes().back()) && is_named) present.push_back(&tensor);
    }
    return present;
  }

  /// With a first input whose rows span several tiles.
  [[nodiscard]] std::optional<Params> with_long_rows() const {
    const Shape lengths{1031, 1024};
    for (const SizeAxis& axis : size_axes(*op_)) {
      std::optional<Params> params = resizer_.thin_along(ordinary_, axis, lengths, max_ordinary_elements);
      const auto op = params ? resizer_.declared(*params) : nullptr;
      if (!op || op->inputs(Pass::forward).empty()) continue;
      const Shape& shape = op->inputs(Pass::forward).front()->shape;
      if (!shape.empty() && shape.back() >= lengths.back()) return params;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool counts_rows(const SizeAxis& axis) const {
    // A Python reference is searched for rows only at a large size.
    const std::int64_t trial = op_->framework_reference ? 3 << 25 : 3 << 16;
    const std::optional<Params> params = resizer_.with(ordinary_, axis, {trial});
    return params && resizer_.declared(*params)->rows == trial;
  }

  Resizer resizer_;
  Params ordinary_;
  std::unique_ptr<const Declaration> op_;
  std::vector<Params> found_;
};

}  // namespace

std::vector<Params> targeted_edge_params(const std::string& op, DType dtype, std::uint64_t seed, Giants giants) {
  const Resizer resizer(op, dtype);
  std::optional<Params> ordinary = resizer.fitted(Params(), max_ordinary_elements);
  if (!ordinary) ordinary = resizer.fitted(Params(), max_thin_elements);
  if (!ordinary) return {};
  TargetedEdges edges(resizer, *ordinary);
  edges.add_misalignments();
  edges.add_layouts();
  edges.add_call_after_a_larger();
  edges.add_seams();
  if (giants == Giants::with) edges.add_giants();
  std::vector<Params> found =
      paired_edge_params(resizer, *ordinary, stream_key(seed, "targeted " + std::string(name_of(dtype))));
  found.insert(found.end(), edges.found().begin(), edges.found().end());
  return found;
}

}  // namespace assay

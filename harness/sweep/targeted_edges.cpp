#include "harness/sweep/targeted_edges.hpp"

#include "harness/catalog/universal_params.hpp"
#include "harness/core/layout.hpp"
#include "harness/support/hash.hpp"
#include "harness/support/names.hpp"
#include "harness/sweep/resizer.hpp"

namespace assay {
namespace {

constexpr std::int64_t ordinary_elements = 1 << 16;

bool only_moves(const Declaration& op) {
  if (op.framework_reference && op.framework_reference->only_moves) return op.framework_reference->only_moves();
  const auto is_exact = [](const TensorSpec* output) { return output->scale == Scale::exact; };
  return std::ranges::all_of(op.outputs(Pass::forward), is_exact);
}

bool is_changed_by(DataStyle style, const Declaration& op) {
  if (style == DataStyle::subnormal && !only_moves(op)) return false;
  return std::ranges::any_of(op.inputs(Pass::forward), [style](const TensorSpec* input) {
    const Distribution& drawn = input->distribution;
    if (input->fill || !is_float(input->type)) return false;
    if (style == DataStyle::masked) return drawn.negative_infinity;
    if (style == DataStyle::nans) return drawn.nan;
    if (style == DataStyle::zeros || style == DataStyle::subnormal) return drawn.offset == 0;
    return drawn.kind == Distribution::Kind::normal;
  });
}

/// They keep the default's sign, and stay below 1 if it does, since an op may have limits that it doesn't state.
std::vector<double> values_near(double fallback) {
  const double size = std::abs(fallback);
  if (size == 0) return {0.37};
  if (size < 1e-3) return {std::copysign(0.037, fallback)};  // An epsilon shows only when it is large
  return {0.375 * fallback, size >= 1 ? 1.75 * fallback : (fallback + std::copysign(1, fallback)) / 2};
}

class TargetedEdges {
 public:
  TargetedEdges(Resizer resizer, Params ordinary, std::uint64_t key)
      : resizer_(std::move(resizer)), ordinary_(std::move(ordinary)), op_(resizer_.declared(ordinary_)), random_(key) {}

  [[nodiscard]] const std::vector<Params>& found() const { return found_; }

  void add_reals() {
    Params all_varied = ordinary_;
    for (const ParamSpec& param : op_->params) {
      if (param.kind != ParamSpec::Kind::real) continue;
      for (const double value : param.edge_values.value_or(values_near(std::get<double>(param.fallback)))) {
        if (add(ordinary_, {{param.name, value}})) all_varied[param.name] = value;
      }
    }
    if (all_varied != ordinary_) add(with_random_options(all_varied), {});
  }

  void add_data_styles() {
    const std::optional<Params> long_rows = with_long_rows();
    for (std::size_t index = 0; index < names_of(DataStyle{}).size(); ++index) {
      const auto style = static_cast<DataStyle>(index);
      if (!plants_hazard(style) || !is_changed_by(style, *op_)) continue;
      const Params data{{"data", std::string(name_of(style))}};
      add(ordinary_, data);
      if (long_rows) add(with_random_options(*long_rows), data);
    }
  }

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

  /// One length passes a grid's 65,535, what 16 bits can index, and shared memory for a row of any type.
  void add_seams() {
    for (const SizeAxis& axis : size_axes(*op_)) add(thin_along(axis, {200'003, 3 << 16}, max_thin_elements), {});
  }

  /// The first passes 65,535 blocks of 256 rows, and the second what 32 bits can index.
  void add_giants() {
    const std::vector<SizeAxis> axes = size_axes(*op_);
    if (axes.empty()) return;
    const auto rows = std::ranges::find_if(axes, [this](const SizeAxis& axis) { return counts_rows(axis); });
    if (rows != axes.end()) add(thin_along(*rows, {(1 << 24) + 43, (1 << 24) + 256}, 1 << 26), {});

    const SizeAxis& axis = rows != axes.end() ? *rows : axes.front();
    // Long rows, since kernels that take a block for each row would need seconds for tens of millions of them.
    std::optional<Params> sample = resizer_.with(with_long_rows().value_or(ordinary_), axis, {1 << 16});
    if (!sample) sample = thin_along(axis, {1 << 16}, INT64_MAX);
    if (!sample) return;
    const std::int64_t per_step = std::max<std::int64_t>(resizer_.declared(*sample)->max_elements() >> 16, 1);
    const std::int64_t length = (std::int64_t{1} << 31) / per_step + 2;
    add(resizer_.with(*sample, axis, {length, (length / 256 + 1) * 256}), {});
  }

 private:
  /// False if the op refuses the case, or has taken one of the harness's names for a parameter of its own.
  bool add(std::optional<Params> params, const Params& changes) {
    if (!params) return false;
    for (const auto& [name, value] : changes) {
      const ParamSpec& param = *op_->find_param(name);
      if (!param.universal && (param.kind != ParamSpec::Kind::real || !std::holds_alternative<double>(value)))
        return false;
      (*params)[name] = value;
    }
    if (!resizer_.declared(*params)) return false;
    found_.push_back(*params);
    return true;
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

  Params with_random_options(Params params) {
    for (const ParamSpec& param : op_->params) {
      Params changed = params;
      if (param.universal) continue;
      if (param.kind == ParamSpec::Kind::flag) changed[param.name] = random_.integer(0, 1) == 1;
      if (param.kind == ParamSpec::Kind::choice)
        changed[param.name] = param.choices[random_.integer(0, std::ssize(param.choices) - 1)];
      const auto op = resizer_.declared(changed);
      if (op && op->max_elements() <= max_small_elements) params = changed;
    }
    return params;
  }

  /// From the op's defaults where it can, since a size that has been set no longer follows the others.
  [[nodiscard]] std::optional<Params> thin_along(const SizeAxis& axis, const Shape& lengths,
                                                 std::int64_t max_elements) const {
    const std::optional<Params> found = resizer_.fitted(resizer_.with(ordinary_, axis, lengths), max_elements, axis);
    return found ? found : resizer_.fitted(resizer_.with({}, axis, lengths), max_elements, axis);
  }

  /// With a first input whose rows span several tiles.
  [[nodiscard]] std::optional<Params> with_long_rows() const {
    const Shape lengths{1031, 1024};
    for (const SizeAxis& axis : size_axes(*op_)) {
      std::optional<Params> params = thin_along(axis, lengths, ordinary_elements);
      const auto op = params ? resizer_.declared(*params) : nullptr;
      if (!op || op->inputs(Pass::forward).empty()) continue;
      const Shape& shape = op->inputs(Pass::forward).front()->shape;
      if (!shape.empty() && shape.back() >= lengths.back()) return params;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool counts_rows(const SizeAxis& axis) const {
    constexpr std::int64_t trial = 3 << 16;
    const std::optional<Params> params = resizer_.with(ordinary_, axis, {trial});
    return params && resizer_.declared(*params)->rows == trial;
  }

  Resizer resizer_;
  Params ordinary_;
  std::unique_ptr<const Declaration> op_;
  Random random_;
  std::vector<Params> found_;
};

}  // namespace

std::vector<Params> targeted_edge_params(const std::string& op, DType dtype, std::uint64_t seed, Giants giants) {
  const Resizer resizer(op, dtype);
  std::optional<Params> ordinary = resizer.fitted(Params(), ordinary_elements);
  if (!ordinary) ordinary = resizer.fitted(Params(), max_thin_elements);
  if (!ordinary) return {};
  TargetedEdges edges(resizer, *ordinary, stream_key(seed, "targeted " + std::string(name_of(dtype))));
  edges.add_reals();
  edges.add_data_styles();
  edges.add_misalignments();
  edges.add_layouts();
  edges.add_call_after_a_larger();
  edges.add_seams();
  if (giants == Giants::with) edges.add_giants();
  return edges.found();
}

}  // namespace assay

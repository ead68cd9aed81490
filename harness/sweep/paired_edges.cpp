#include "harness/sweep/paired_edges.hpp"

#include <fmt/format.h>

#include "harness/support/names.hpp"
#include "harness/sweep/recipes.hpp"
#include "harness/sweep/targeted_edges.hpp"

namespace assay {
namespace {

using Kind = ParamSpec::Kind;

constexpr const char* extent_factor = "the extent";  // No parameter can have this name

bool only_moves(const Declaration& op) {
  if (op.framework_reference && op.framework_reference->only_moves) return op.framework_reference->only_moves();
  const auto is_exact = [](const TensorSpec* output) { return output->scale == Scale::exact; };
  return std::ranges::all_of(op.outputs(Pass::forward), is_exact);
}

bool is_changed_by(DataStyle style, const Declaration& op) {
  if (style == DataStyle::ties) return true;
  if (!plants_hazard(style) || (style == DataStyle::subnormal && !only_moves(op))) return false;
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

/// The default comes first.
std::vector<ParamValue> values_of(const ParamSpec& param, const Declaration& op) {
  std::vector<ParamValue> values{param.value};
  const auto add = [&](const ParamValue& value) {
    if (std::ranges::find(values, value) == values.end()) values.push_back(value);
  };
  if (param.universal) {
    for (std::size_t style = 0; param.name == "data" && style < param.choices.size(); ++style) {
      if (is_changed_by(static_cast<DataStyle>(style), op)) add(param.choices[style]);
    }
    return values;
  }
  if (param.kind == Kind::flag) add(!std::get<bool>(param.value));
  for (std::int64_t value = 0; param.kind == Kind::integer && value < 2; ++value) add(value);
  for (const std::string& choice : param.choices) add(choice);
  for (const std::int64_t length : param.only_lengths) add(length);
  if (param.kind == Kind::real) {
    for (const double value : param.edge_values.value_or(values_near(std::get<double>(param.fallback)))) add(value);
  }
  return values;
}

class PairedEdges {
 public:
  PairedEdges(const Resizer& resizer, const Params& ordinary)
      : resizer_(resizer), ordinary_(ordinary), op_(resizer.declared(ordinary)) {
    add_extents();
    for (const ParamSpec& param : op_->params) {
      Factor factor{param.name};
      for (const ParamValue& value : values_of(param, *op_)) {
        factor.levels.push_back(std::to_string(factor.levels.size()));
        values_[{param.name, factor.levels.back()}] = value;
      }
      if (factor.levels.size() > 1) factors_.push_back(std::move(factor));
    }
  }

  [[nodiscard]] const std::vector<Factor>& factors() const { return factors_; }

  [[nodiscard]] std::optional<Params> params_for(const Recipe& recipe) const {
    Params params = recipe.contains(extent_factor) ? extents_.at(recipe.at(extent_factor)) : ordinary_;
    for (const auto& level : recipe) {
      if (level.first != extent_factor) params[level.first] = values_.at(level);
    }
    const auto op = resizer_.declared(params);
    return op && op->max_elements() <= std::max(max_small_elements, op_->max_elements()) ? std::optional(params)
                                                                                         : std::nullopt;
  }

 private:
  void add_extents() {
    Factor factor{extent_factor, {"ordinary"}};
    const auto add = [&](const std::string& level, const std::optional<Params>& params) {
      if (params && extents_.emplace(level, *params).second) factor.levels.push_back(level);
    };
    for (const SizeAxis& axis : size_axes(*op_)) {
      add("empty", resizer_.with(ordinary_, axis, {0}));
      add(fmt::format("long {} {}", axis.param, axis.index), with_several_tiles(axis));
    }
    factors_.push_back(std::move(factor));
  }

  /// Another size may have to grow first, as a row must for a large k.
  [[nodiscard]] std::optional<Params> with_several_tiles(const SizeAxis& axis) const {
    const Shape lengths{1031, 1024};
    std::optional<Params> found = resizer_.thin_along(ordinary_, axis, lengths, max_ordinary_elements);
    for (const SizeAxis& other : size_axes(*op_)) {
      if (found || other == axis) continue;
      const auto roomy = resizer_.thin_along(ordinary_, other, {2053, 2048}, max_ordinary_elements);
      if (roomy) found = resizer_.fitted(resizer_.with(*roomy, axis, lengths), max_ordinary_elements, axis);
    }
    return found;
  }

  const Resizer& resizer_;
  const Params& ordinary_;
  std::unique_ptr<const Declaration> op_;
  std::vector<Factor> factors_;
  std::map<std::string, Params> extents_;
  std::map<std::pair<std::string, std::string>, ParamValue> values_;  ///< By factor and level
};

}  // namespace

std::vector<Params> paired_edge_params(const Resizer& resizer, const Params& ordinary, std::uint64_t key) {
  const PairedEdges edges(resizer, ordinary);
  std::vector<Params> found;
  const auto is_legal = [&](const Recipe& recipe) { return edges.params_for(recipe).has_value(); };
  for (const Recipe& recipe : covering_pairs(edges.factors(), key, is_legal)) {
    if (auto params = edges.params_for(recipe)) found.push_back(std::move(*params));
  }
  return found;
}

}  // namespace assay

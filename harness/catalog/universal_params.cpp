#include "harness/catalog/universal_params.hpp"

#include <cfloat>

#include "harness/core/layout.hpp"
#include "harness/core/types.hpp"

namespace assay {
namespace {

class UniversalParams {
 public:
  explicit UniversalParams(Declaration& op) : op_(op), builder_(op) {}

  std::int64_t integer(const std::string& name) { return marked(builder_.integer(name, 0)); }
  bool flag(const std::string& name) { return op_.find_param(name) == nullptr && marked(builder_.flag(name, false)); }

  template <class Enum>
  Enum choice(const std::string& name) {
    const auto names = names_of(Enum{});
    const std::string chosen = choice(name, {names.begin(), names.end()});
    return static_cast<Enum>(std::ranges::find(names, chosen) - names.begin());
  }

  /// Whether a tensor is meant by a parameter that names one, or "all".
  std::function<bool(const TensorSpec&)> tensors(const std::string& name) {
    std::vector<std::string> choices{"all"};
    for (const TensorSpec& tensor : op_.tensors) {
      if (tensor.in(op_.passes().back()) || tensor.optional) choices.push_back(tensor.name);
    }
    return [chosen = choice(name, choices)](const TensorSpec& each) { return chosen == "all" || chosen == each.name; };
  }

 private:
  std::string choice(const std::string& name, const std::vector<std::string>& choices) {
    return op_.find_param(name) != nullptr ? choices.front() : marked(builder_.choice(name, choices));
  }

  template <class Value>
  Value marked(Value value) {
    op_.params.back().universal = true;
    return value;
  }

  Declaration& op_;
  OpBuilder builder_;
};

void apply_style(const Declaration& op, DataStyle style, TensorSpec& tensor) {
  Distribution& distribution = tensor.distribution;
  distribution.style = style;
  distribution.nan = distribution.nan || op.takes_nan;
  if (!is_float(tensor.type)) return;
  const Rounding& rounding = rounding_of(tensor.type);
  distribution.nan = distribution.nan && rounding.has_nan;
  distribution.tiny = rounding.tiny_magnitude;
  distribution.max = static_cast<float>(std::min<double>(rounding.max, FLT_MAX));
  distribution.least_normal = rounding.least_normal;
  constexpr std::int64_t parts_of_a_vector = 8;  // One row alone would show one pattern
  const std::int64_t length =
      tensor.shape.size() > 1 ? tensor.shape.back() : element_count(tensor.shape) / parts_of_a_vector;
  distribution.row_length = std::max<std::int64_t>(length, 1);
}

}  // namespace

void add_universal_params(Declaration& op) {
  if (op.find_param("data") != nullptr || op.find_param("misalign") != nullptr) {
    throw std::logic_error(R"(the parameter names "data" and "misalign" are the harness's own)");
  }
  UniversalParams params(op);
  const auto style = params.choice<DataStyle>("data");
  const std::int64_t misalign = params.integer("misalign");
  if (misalign < 0 || misalign > 255) throw ParamError("misalign", "must be from 0 to 255");
  const auto is_misaligned = params.tensors(misaligned_param);
  const auto layout = params.choice<Layout>(strides_param);
  const auto is_strided = params.tensors(strided_param);
  op.after_larger = params.flag(after_larger_param);

  for (TensorSpec& tensor : op.tensors) {
    if (tensor.role != TensorSpec::Role::upstream) apply_style(op, style, tensor);
    if (is_misaligned(tensor) && misalign > 0) tensor.misalign = misalign;
    const bool can_be_strided = !type_of(tensor.type).is_packed() && tensor.shape.size() <= max_strided_axes &&
                                strides_of(tensor.shape, layout) != strides_of(tensor.shape, Layout::contiguous);
    if (is_strided(tensor) && can_be_strided && !tensor.diagnostic) tensor.layout = layout;
  }
}

}  // namespace assay

#include "harness/bounds/error_kind.hpp"

#include <fmt/format.h>

#include "harness/bounds/wrong_region.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

using Kind = Diagnosis::Kind;

struct Account {
  Kind kind;
  std::optional<double> value;
  std::string words;
};

std::string factor_words(double factor) {
  const int digits = std::clamp(3 - static_cast<int>(std::log10(std::abs(factor - 1) + 1e-15)), 4, 12);
  return fmt::format("the truth times a constant factor of {:.{}g}", factor, digits);
}

class Classifier {
 public:
  Classifier(const WrongValues& wrong, const Sources& sources)
      : wrong_(wrong), sources_(sources), count_(wrong.got.size()) {}

  [[nodiscard]] std::optional<Account> special() const {
    if (holds([&](std::size_t i) { return std::isnan(wrong_.got[i]); })) return Account{Kind::not_finite, {}, "NaN"};
    if (holds([&](std::size_t i) { return !std::isfinite(wrong_.got[i]); }))
      return Account{Kind::not_finite, {}, "not finite"};
    if (holds([&](std::size_t i) { return wrong_.got[i] == 0; })) return Account{Kind::zeros, {}, "zeros"};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Account> copied() const {
    for (const TensorSpec& input : sources_.op.tensors) {
      const Tensor& values = sources_.inputs[input.index];
      if (!values || values.size() != sources_.truth.size()) continue;
      const std::vector<double> given = values_at(wrong_.places, values, sources_.executor);
      if (!holds([&](std::size_t i) { return wrong_.got[i] == given[i]; })) continue;
      return Account{
          Kind::input,
          {},
          &input == &sources_.output ? "left as it was before the call" : "equal to the input " + input.name};
    }
    const double first = wrong_.got[count_ / 2];
    if (holds([&](std::size_t i) { return wrong_.got[i] == first; }) &&
        !holds([&](std::size_t i) { return wrong_.want[i] == wrong_.want[count_ / 2]; }))
      return Account{Kind::constant, first, fmt::format("the constant {:.6g}", first)};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Account> misplaced() const {
    const Shape& shape = sources_.truth.shape();
    std::int64_t stride = 1;
    for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; stride *= shape[axis--]) {
      const std::int64_t length = shape[axis];
      for (const std::int64_t shift : {1, -1, 2, -2}) {
        const auto source = [&](std::int64_t i) {
          const std::int64_t along = i / stride % length;
          return i + ((along + shift + 2 * length) % length - along) * stride;
        };
        if (length == 1 || !comes_from(source)) continue;
        return Account{
            Kind::shifted, shift,
            fmt::format("shifted by {} along {}: index i holds the truth of index i {} {}", std::abs(shift),
                        axis_name(sources_.op, sources_.output, axis), shift > 0 ? '+' : '-', std::abs(shift))};
      }
    }
    const std::int64_t side = shape.size() >= 2 && shape.back() == shape[shape.size() - 2] ? shape.back() : 0;
    if (side > 0 &&
        comes_from([&](std::int64_t i) { return i - i % (side * side) + i % side * side + i / side % side; }))
      return Account{Kind::transposed, {}, "transposed in the last two axes"};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Account> changed_evenly() const {
    const double factor = median([&](std::size_t i) { return wrong_.got[i] / wrong_.want[i]; });
    const double offset = median([&](std::size_t i) { return wrong_.got[i] - wrong_.want[i]; });
    const double as_factor = unexplained([&](std::size_t i) { return factor * wrong_.want[i]; });
    // The few elements that noise takes just past the bound are all off by about that bound.
    const bool is_tail =
        count_ < 16 && std::abs(offset) < 1.5 * median([&](std::size_t i) { return wrong_.leeway[i]; });
    const double as_offset = is_tail ? INFINITY : unexplained([&](std::size_t i) { return wrong_.want[i] + offset; });
    if (std::min(as_factor, as_offset) > max_unexplained) return std::nullopt;
    if (as_offset < as_factor)
      return Account{Kind::offset, offset, fmt::format("the truth plus a constant offset of {:.4g}", offset)};
    return Account{Kind::factor, factor, factor_words(factor)};
  }

  /// As when a softmax or a norm gets its row's sum wrong. Each value is predicted from the one before it in its row.
  [[nodiscard]] std::optional<Account> changed_by_row() const {
    const std::int64_t length = sources_.truth.shape().empty() ? 1 : sources_.truth.dim(-1);
    const auto follows = [&](std::size_t i) {
      return i > 0 && wrong_.places[i] / length == wrong_.places[i - 1] / length;
    };
    const auto predicted = [&](std::size_t i) {
      return follows(i) ? wrong_.want[i] * wrong_.got[i - 1] / wrong_.want[i - 1] : NAN;
    };
    if (unexplained(predicted) > max_unexplained) return std::nullopt;
    return Account{Kind::row_factor, {}, "the truth times a factor that differs from row to row"};
  }

  [[nodiscard]] Account patternless() const {
    const double size = median([&](std::size_t i) { return std::abs(wrong_.got[i] / wrong_.want[i] - 1); });
    const bool is_noise = size < 0.5 && is_float(sources_.output.type);
    if (!is_noise) return {Kind::irregular, {}, "values that bear no simple relation to the truth"};
    return {Kind::noise, size,
            fmt::format("noise, or an error without a simple pattern, of about {} of the truth", ratio_text(size))};
  }

 private:
  /// An account may leave this share of a typical error unexplained.
  static constexpr double max_unexplained = 0.2;

  /// A few exceptions are allowed, since a value can be special by chance, and a shift has an end.
  template <class Test>
  [[nodiscard]] bool holds(Test test) const {
    std::size_t fitting = 0;
    for (std::size_t i = 0; i < count_; ++i) fitting += test(i) ? 1 : 0;
    return 5 * fitting >= 4 * count_;
  }

  template <class Value>
  [[nodiscard]] double quantile(double share, Value value_at) const {
    std::vector<double> values;
    for (std::size_t i = 0; i < count_; ++i) {
      if (const double value = value_at(i); !std::isnan(value)) values.push_back(value);
    }
    if (values.size() < 2) return INFINITY;
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
    std::ranges::nth_element(values, place);
    return *place;
  }

  template <class Value>
  [[nodiscard]] double median(Value value_at) const {
    return quantile(0.5, value_at);
  }

  /// The share of an error that a prediction misses, in all but a fifth of the values.
  template <class Predict>
  [[nodiscard]] double unexplained(Predict predict) const {
    return quantile(
        0.8, [&](std::size_t i) { return std::abs((wrong_.got[i] - predict(i)) / (wrong_.got[i] - wrong_.want[i])); });
  }

  template <class Source>
  [[nodiscard]] bool comes_from(Source source) const {
    Places places = wrong_.places;
    std::ranges::transform(places, places.begin(), source);
    const std::vector<double> others = values_at(places, sources_.truth, sources_.executor);
    return holds([&](std::size_t i) {
      const double miss = std::abs(wrong_.got[i] - others[i]);
      return miss <= 2 * wrong_.leeway[i] && miss <= max_unexplained * std::abs(wrong_.got[i] - wrong_.want[i]);
    });
  }

  const WrongValues& wrong_;
  const Sources& sources_;
  std::size_t count_;
};

}  // namespace

void classify(const WrongValues& wrong, const Sources& sources, Diagnosis& diagnosis) {
  constexpr std::size_t least_for_a_pattern = 3;
  const Classifier classifier(wrong, sources);
  std::optional<Account> account = classifier.special();
  if (!account && wrong.places.size() < least_for_a_pattern) return;
  for (const auto attempt :
       {&Classifier::copied, &Classifier::misplaced, &Classifier::changed_evenly, &Classifier::changed_by_row}) {
    if (!account) account = (classifier.*attempt)();
  }
  const Account found = account ? *account : classifier.patternless();
  diagnosis.kind = found.kind;
  diagnosis.value = found.value;
  diagnosis.how = found.words;
}

void describe_as_factor(double factor, Diagnosis& diagnosis) {
  diagnosis.kind = Kind::factor;
  diagnosis.value = factor;
  diagnosis.how = factor_words(factor);
}

}  // namespace assay

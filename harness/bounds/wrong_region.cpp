#include "harness/bounds/wrong_region.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <numeric>
#include <span>

#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::int64_t max_listed = 4;

bool holds(const AxisSpan& span, std::int64_t index) {
  return index >= span.start && index < span.stop && (index - span.start) % span.period < span.width;
}

std::int64_t count_within(const AxisSpan& span, const Places& indices) {
  return std::ranges::count_if(indices, [&](std::int64_t index) { return holds(span, index); });
}

/// The stretch of residues that holds all the wrong indices with the fewest others, if that is far fewer than all.
std::optional<AxisSpan> periodic_span(const Places& wrong, const AxisEvidence& axis) {
  std::int64_t step = 0;
  for (const std::int64_t index : wrong) step = std::gcd(step, index - wrong.front());
  const auto next_run = std::ranges::adjacent_find(wrong, [](auto one, auto next) { return next > one + 1; });
  if (wrong.size() < 3 || next_run == wrong.end()) return std::nullopt;
  const std::int64_t first_width = *next_run + 1 - wrong.front();
  const AxisSpan span{.start = wrong.front(),
                      .stop = wrong.back() + 1,
                      .period = step > 1 ? step : *std::next(next_run) - wrong.front(),
                      .width = step > 1 ? 1 : first_width};
  const bool fits = count_within(span, wrong) == std::ssize(wrong) && 4 * span.width <= 3 * span.period &&
                    span.stop - span.start > 2 * span.period;
  return fits && 2 * std::ssize(wrong) >= count_within(span, axis.indices) ? std::optional(span) : std::nullopt;
}

std::string range_words(const AxisSpan& span, std::int64_t length) {
  if (span.stop == span.start + 1)
    return fmt::format("only index {}{}", span.start, span.stop == length ? ", the last" : "");
  if (span.stop < length) return fmt::format("indices {} to {}", span.start, span.stop - 1);
  constexpr std::uint64_t least_tile = 8;
  const auto rest = static_cast<std::uint64_t>(length - span.start);
  const bool is_partial_tile = span.start % std::max(std::bit_ceil(rest + 1), least_tile) == 0;
  return fmt::format("every index from {} on{}", span.start, is_partial_tile ? ", as in a last partial tile" : "");
}

std::string slice_text(const AxisSpan& span, std::int64_t length) {
  if (span.stop == span.start + 1) return std::to_string(span.start);
  const bool reaches_end = span.stop + span.period - span.width >= length;
  return fmt::format("{}:{}{}", span.start > 0 ? std::to_string(span.start) : "",
                     reaches_end ? "" : std::to_string(span.stop),
                     span.period > 1 && span.width == 1 ? fmt::format(":{}", span.period) : "");
}

AxisEvidence whole_axis(std::string name, const std::vector<bool>& is_wrong) {
  Places indices(is_wrong.size());
  std::iota(indices.begin(), indices.end(), 0);
  const std::int64_t length = std::ssize(indices);
  return {std::move(name), length, std::move(indices), is_wrong};
}

std::span<const std::uint8_t> flags_of(const Tensor& is_wrong) {
  return {is_wrong.data<std::uint8_t>(), static_cast<std::size_t>(is_wrong.size())};
}

/// Which rows have a wrong element, with all axes but the last as one, and which columns.
std::pair<std::vector<bool>, std::vector<bool>> wrong_rows_and_columns(const Tensor& is_wrong) {
  const std::int64_t length = is_wrong.dim(-1);
  std::vector<bool> rows(is_wrong.size() / length);
  std::vector<std::uint8_t> columns(length);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto flags = flags_of(is_wrong).subspan(row * length, length);
    rows[row] = std::ranges::find(flags, 1) != flags.end();
    if (rows[row]) std::ranges::transform(flags, columns, columns.begin(), std::bit_or());
  }
  return {rows, {columns.begin(), columns.end()}};
}

std::vector<bool> wrong_along(int axis, const Shape& shape, const std::vector<bool>& rows) {
  const std::int64_t stride = element_count({shape.begin() + axis + 1, shape.end() - 1});
  std::vector<bool> is_wrong(shape[axis]);
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    if (rows[row]) is_wrong[row / stride % shape[axis]] = true;
  }
  return is_wrong;
}

std::optional<std::string> side_of_diagonal(const Tensor& is_wrong) {
  constexpr std::int64_t enough = 256;
  constexpr std::size_t beyond_chance = 16;
  const Places places = wrong_places(is_wrong, enough);
  if (is_wrong.shape().size() < 2 || is_wrong.dim(-2) != is_wrong.dim(-1) || places.size() < beyond_chance)
    return std::nullopt;
  const std::int64_t side = is_wrong.dim(-1);
  const auto all_are = [&](auto relation) {
    return std::ranges::all_of(places, [&](std::int64_t i) { return relation(i % side, i / side % side); });
  };
  if (all_are(std::equal_to())) return "on the diagonal";
  if (all_are(std::greater())) return "above the diagonal";
  return all_are(std::less()) ? std::optional("below the diagonal") : std::nullopt;
}

/// A kernel that sees its tensor as one long vector gets a stretch of that wrong.
AxisPattern flat_pattern(const Tensor& is_wrong) {
  const auto flags = flags_of(is_wrong);
  const AxisSpan span{.start = std::ranges::find(flags, 1) - flags.begin(),
                      .stop = flags.rend() - std::find(flags.rbegin(), flags.rend(), 1)};
  if (2 * std::ranges::count(flags, 1) < span.stop - span.start) return {};
  return {.words = "in the flattened tensor, " + range_words(span, is_wrong.size()),
          .share = static_cast<double>(span.stop - span.start) / static_cast<double>(is_wrong.size())};
}

/// Another view of the tensor may fit the wrong elements more closely than the axes' own `shares` do.
void prefer_closer_view(const Tensor& is_wrong, const std::vector<bool>& rows, const std::vector<double>& shares,
                        Diagnosis& diagnosis) {
  double share = std::accumulate(shares.begin(), shares.end(), 1.0, std::multiplies());
  AxisPattern by_rows = shares.size() > 2
                            ? pattern_along(whole_axis("its rows, with all axes but the last as one", rows))
                            : AxisPattern();
  by_rows.share *= shares.back();
  for (const AxisPattern& other : {flat_pattern(is_wrong), by_rows}) {
    if (other.words.empty() || other.share > 0.9 * share) continue;
    share = other.share;
    diagnosis.where = other.words;
    diagnosis.spans.clear();
  }
  if (const auto side = side_of_diagonal(is_wrong); side && share > 0.5) {
    diagnosis.where = *side + " of the last two axes";
    diagnosis.spans.clear();
  }
}

}  // namespace

AxisPattern pattern_along(const AxisEvidence& axis) {
  Places wrong;
  for (std::size_t i = 0; i < axis.indices.size(); ++i) {
    if (axis.is_wrong[i]) wrong.push_back(axis.indices[i]);
  }
  if (wrong.empty() || wrong.size() == axis.indices.size()) return {};
  const auto share_of = [&](std::int64_t count) {
    return static_cast<double>(count) / static_cast<double>(axis.indices.size());
  };
  const auto described = [&](const AxisSpan& span, const std::string& words) {
    return AxisPattern{span, fmt::format("along {}, {}", axis.name, words), share_of(count_within(span, axis.indices))};
  };
  if (const std::optional<AxisSpan> span = periodic_span(wrong, axis)) {
    return described(*span, fmt::format("{} in every {}, from {} to {}",
                                        span->width == 1 ? "one index" : fmt::format("{} indices", span->width),
                                        span->period, span->start, span->stop - 1));
  }
  AxisSpan hull{.start = wrong.front(), .stop = wrong.back() + 1};
  const std::int64_t covered = count_within(hull, axis.indices);
  if (covered > std::ssize(wrong) && std::ssize(wrong) <= max_listed && 2 * wrong.size() <= axis.indices.size())
    return {.words = fmt::format("along {}, indices {}", axis.name, fmt::join(wrong, ", ")),
            .share = share_of(std::ssize(wrong))};
  // Where some indices inside are right by chance, so may as many at the ends be as chance allows once in a thousand.
  const double right_share = 1 - static_cast<double>(wrong.size()) / static_cast<double>(covered);
  const auto slack = right_share > 0 ? static_cast<std::int64_t>(std::log(1e-3) / std::log(right_share)) : 0;
  if (count_within({.stop = hull.start}, axis.indices) <= slack) hull.start = 0;
  if (count_within({.start = hull.stop, .stop = axis.length}, axis.indices) <= slack) hull.stop = axis.length;
  if (hull.start > 0 || hull.stop < axis.length) return described(hull, range_words(hull, axis.length));
  return {};
}

std::string axis_name(const Declaration& op, const TensorSpec& tensor, int axis) {
  for (const TensorSpec::Binding& binding : (tensor.is_backward() ? op.tensors[tensor.partner] : tensor).bindings) {
    if (binding.axis == axis) return fmt::format("{} (axis {})", op.params[binding.param].name, axis);
  }
  return fmt::format("axis {}", axis);
}

void locate(const Tensor& is_wrong, const Declaration& op, const TensorSpec& output, const Places& sampled_rows,
            Diagnosis& diagnosis) {
  const Shape& shape = is_wrong.shape();
  const int rank = static_cast<int>(shape.size());
  const std::int64_t count = std::ranges::count(flags_of(is_wrong), 1);
  diagnosis.where = count == is_wrong.size() ? "everywhere" : "throughout";
  if (count == is_wrong.size()) return;

  const auto [rows, columns] = wrong_rows_and_columns(is_wrong);
  std::vector<std::string> slices;
  std::vector<std::string> phrases;
  std::vector<double> shares;
  for (int axis = 0; axis < rank; ++axis) {
    AxisEvidence evidence =
        whole_axis(axis_name(op, output, axis), axis == rank - 1 ? columns : wrong_along(axis, shape, rows));
    if (axis == output.row_axis && !sampled_rows.empty()) evidence.indices = sampled_rows;
    evidence.length = output.shape[axis];
    AxisPattern pattern = pattern_along(evidence);
    shares.push_back(pattern.share);
    slices.push_back(pattern.span ? slice_text(*pattern.span, evidence.length) : ":");
    if (!pattern.words.empty()) phrases.push_back(pattern.words);
    if (pattern.span) diagnosis.spans.emplace_back(*pattern.span).axis = axis;
  }
  const std::string region = diagnosis.spans.empty() ? "" : fmt::format("{}[{}]", output.name, join(slices));
  if (count == 1) phrases = {"this one element alone"};
  if (!phrases.empty()) diagnosis.where = region + (region.empty() ? "" : ", that is ") + join(phrases, "; ");
  if (!sampled_rows.empty() || count == 1) return;

  prefer_closer_view(is_wrong, rows, shares, diagnosis);
}

ErrorMap map_of(const Tensor& is_wrong, const TensorSpec& output) {
  // A power of two, so that a kernel's tiles fall on the cells' edges.
  const auto cell_length = [](std::int64_t length, std::int64_t max_cells) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>((length + max_cells - 1) / max_cells)));
  };
  constexpr std::int64_t max_cells_down = 32;
  constexpr std::int64_t max_cells_across = 64;
  const std::int64_t columns = is_wrong.shape().empty() ? 1 : is_wrong.dim(-1);
  const std::int64_t rows = is_wrong.size() / columns;
  const std::int64_t height = cell_length(rows, max_cells_down);
  const std::int64_t width = cell_length(columns, max_cells_across);
  ErrorMap map{.output = output.name,
               .shape = {rows, columns},
               .cell = {height, width},
               .rows = std::vector<std::string>((rows + height - 1) / height),
               .sampled = is_wrong.shape() != output.shape};
  const auto fill_row_of_cells = [&](std::int64_t down) {
    const std::int64_t bottom = std::min((down + 1) * height, rows);
    for (std::int64_t left = 0; left < columns; left += width) {
      const std::int64_t length = std::min(width, columns - left);
      std::int64_t wrong = 0;
      for (std::int64_t row = down * height; row < bottom; ++row)
        wrong += std::ranges::count(flags_of(is_wrong).subspan(row * columns + left, length), 1);
      const std::int64_t all = (bottom - down * height) * length;
      map.rows[down] += static_cast<char>('0' + (wrong == all ? 9 : (8 * wrong + all - 1) / all));
    }
  };
  parallel_for(std::ssize(map.rows), fill_row_of_cells, is_wrong.size());
  return map;
}

Places wrong_places(const Tensor& is_wrong, std::int64_t max_count) {
  const auto flags = flags_of(is_wrong);
  // Neighbours are taken in pairs, so that some points share a row however many rows there are.
  const std::int64_t stride = (std::ranges::count(flags, 1) + max_count - 1) / max_count | 1;
  Places places;
  for (std::int64_t i = 0, seen = 0; i < is_wrong.size(); ++i) {
    if (flags[i] != 0 && seen++ / 2 % stride == 0) places.push_back(i);
  }
  return places;
}

}  // namespace assay

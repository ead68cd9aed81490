#include "harness/ops/minhash/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace assay::ops {
namespace {

std::span<std::int64_t> offsets_in(const Tensor& row_ptr) {
  return {row_ptr.data<std::int64_t>(), static_cast<std::size_t>(row_ptr.size())};
}

/// In proportion to 1 / rank as far as a row can hold them, then shuffled.
void fill_zipf_lengths(std::span<std::int64_t> lengths, std::int64_t total, std::int64_t dim, Random& random) {
  double shares_left = 0;
  for (std::size_t rank = lengths.size(); rank > 0; --rank) shares_left += 1.0 / static_cast<double>(rank);
  for (std::int64_t rank = 1; std::int64_t & length : lengths) {
    const double share = 1.0 / static_cast<double>(rank);
    const std::int64_t least = total - (std::ssize(lengths) - rank++) * dim;
    length = std::min(
        {std::max<std::int64_t>(std::llround(static_cast<double>(total) * share / shares_left), least), dim, total});
    total -= length;
    shares_left -= share;
  }
  for (std::int64_t i = std::ssize(lengths) - 1; i > 0; --i) std::swap(lengths[i], lengths[random.integer(0, i)]);
}

/// One from each equal stretch of the columns, so that none repeats. Every other row is in falling order.
void fill_columns(std::span<const std::int64_t> offsets, std::int32_t* cols, std::int64_t dim, const Random& start) {
#pragma omp parallel for schedule(dynamic, 256) if (offsets.back() > 1 << 15)
  for (std::size_t row = 0; row < offsets.size() - 1; ++row) {
    Random random = start.ahead(offsets[row]);
    const std::int64_t length = offsets[row + 1] - offsets[row];
    std::int32_t* first = cols + offsets[row];
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t low = dim * i / length;
      first[i] = static_cast<std::int32_t>(random.integer(low, std::max(low, dim * (i + 1) / length - 1)));
    }
    if (row % 2 == 1) std::reverse(first, first + length);
  }
}

double draw_weight(const std::string& kind, Random random) {
  if (kind == "counts") return static_cast<double>(random.integer(0, 3));
  return std::exp(kind == "wide" ? 160 * random.uniform() - 80 : random.normal());
}

std::optional<BadValue> bad_offset(std::span<const std::int64_t> offsets, std::int64_t nnz) {
  const std::int64_t rows = std::ssize(offsets) - 1;
  if (offsets[0] != 0) return BadValue{0, "row 0 must start at 0"};
  for (std::int64_t row = 0; row < rows; ++row) {
    if (offsets[row + 1] < offsets[row])
      return BadValue{row + 1, "row " + std::to_string(row) + " starts at " + std::to_string(offsets[row]) +
                                   ", and offsets can't decrease"};
    if (offsets[row + 1] > nnz)
      return BadValue{row + 1,
                      "row " + std::to_string(row) + " can't end beyond the " + std::to_string(nnz) + " entries"};
  }
  if (offsets[rows] == nnz) return std::nullopt;
  return BadValue{rows, "the last row must end with the " + std::to_string(nnz) + " entries"};
}

std::optional<BadValue> entry_out_of_range(const Tensor& values, std::span<const std::int64_t> offsets, double end,
                                           const std::string& rule) {
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (values.at(i) >= 0 && values.at(i) < end) continue;
    return BadValue{
        i, rule + " (in row " + std::to_string(std::ranges::upper_bound(offsets, i) - offsets.begin() - 1) + ")"};
  }
  return std::nullopt;
}

/// SciPy reads a column that comes twice as the sum of its entries, while the kernels would take the larger. The first
/// entry gets the sum, and the others a weight of 0, which counts as absent.
std::optional<std::string> sum_repeated_columns(const std::int32_t* cols, float* weights,
                                                std::span<const std::int64_t> offsets) {
  std::vector<std::int64_t> order;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    order.resize(offsets[row + 1] - offsets[row]);
    std::iota(order.begin(), order.end(), offsets[row]);
    std::ranges::stable_sort(order, {}, [&](std::int64_t entry) { return cols[entry]; });
    for (std::size_t first = 0, next = 1; next < order.size(); ++next) {
      if (cols[order[next]] != cols[order[first]]) {
        first = next;
        continue;
      }
      weights[order[first]] += std::exchange(weights[order[next]], 0);
      if (std::isinf(weights[order[first]]))
        return "row " + std::to_string(row) + " repeats a column, whose weights add up to more than f32 holds";
    }
  }
  return std::nullopt;
}

}  // namespace

SparseMatrix declare_sparse_matrix(OpBuilder& op, std::int64_t example_dim) {
  const std::optional<Shape> given = op.given("cols");
  const Size rows = op.size("rows", 64);
  const Size dim = op.size("dim", example_dim);
  const Size row_nnz = op.size("row_nnz", given ? element_count(*given) / std::max<std::int64_t>(rows, 1) : 40);
  const bool zipf = op.choice("row_lengths", {"equal", "zipf"}) == "zipf";
  const std::string weight_kind = op.choice("weight_values", {"log_normal", "counts", "wide"});
  const std::int64_t length = std::min(row_nnz, dim);
  op.dtypes({DType::f32});
  op.require(dim <= INT32_MAX, "dim", "must be below 2^31");
  op.require(static_cast<double>(rows) * static_cast<double>(std::max<std::int64_t>(dim, 1)) < 0x1p62, "rows",
             "is too large for any memory");
  op.require(op.given("row_ptr").has_value() == given.has_value(), "row_ptr", "and cols must be given together");
  const std::int64_t nnz = given ? element_count(*given) : rows * length;

  const TensorRef row_ptr = op.input("row_ptr", {rows + 1}, DType::i64);
  row_ptr.validate([=](const Call& call) { return bad_offset(offsets_in(call[row_ptr]), nnz); });
  row_ptr.fill([=](const Call&, const Tensor& values, Random& random) {
    const auto lengths = offsets_in(values).subspan(1);
    std::ranges::fill(lengths, length);
    if (zipf) fill_zipf_lengths(lengths, nnz, dim, random);
    std::partial_sum(lengths.begin(), lengths.end(), lengths.begin());
  });
  const TensorRef cols =
      op.input("cols", {nnz}, DType::i32).fill([=](const Call& call, const Tensor& values, Random& random) {
        fill_columns(offsets_in(call[row_ptr]), values.data<std::int32_t>(), dim, random);
      });
  const TensorRef weights = op.input("weights", {nnz}).fill([=](const Call&, const Tensor& values, Random& random) {
#pragma omp parallel for if (nnz > 1 << 15)
    for (std::int64_t i = 0; i < nnz; ++i) values.set(i, draw_weight(weight_kind, random.ahead(i)));
  });
  cols.validate([=](const Call& call) {
    return entry_out_of_range(call[cols], offsets_in(call[row_ptr]), static_cast<double>(dim),
                              "a column must be from 0 to " + std::to_string(dim - 1));
  });
  op.canonicalise([=](const Call& call) {
    return sum_repeated_columns(call[cols].data<std::int32_t>(), call[weights].data<float>(),
                                offsets_in(call[row_ptr]));
  });
  weights.validate([=](const Call& call) {
    return entry_out_of_range(call[weights], offsets_in(call[row_ptr]), INFINITY,
                              "a weight must be finite and not negative");
  });
  return {.rows = rows, .dim = dim, .row_ptr = row_ptr, .cols = cols, .weights = weights};
}

}  // namespace assay::ops

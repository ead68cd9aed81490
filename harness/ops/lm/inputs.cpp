#include "harness/ops/lm/inputs.hpp"

#include <array>

#include "harness/core/philox.hpp"

namespace assay::ops {
namespace {

/// Below `end`, with the chance of n about proportional to 1 / (n + 1).
std::int64_t draw_zipf(std::int64_t end, Random& random) {
  return std::min(end, static_cast<std::int64_t>(std::pow(static_cast<double>(end + 1), random.uniform()))) - 1;
}

void fill_segments(const Tensor& segments, const std::string& layout, std::int64_t outputs, std::int64_t width,
                   Random& random) {
  for (std::int64_t row = 0; row < segments.dim(0) && outputs > 0 && width > 0; ++row) {
    const std::int64_t word = layout == "zipf" ? draw_zipf(outputs, random) : random.integer(0, outputs - 1);
    const std::int64_t first = layout == "overlapping" ? word : word / width * width;
    const std::int64_t count = std::min(width, outputs - first);
    segments.set(2 * row, static_cast<double>(first));
    segments.set(2 * row + 1, static_cast<double>(layout == "overlapping" ? random.integer(0, count) : count));
  }
}

std::optional<BadValue> find_bad_segment(const Tensor& segments, std::int64_t outputs, std::int64_t width) {
  const auto* pairs = segments.data<std::int32_t>();
  for (std::int64_t i = 0; i < segments.size(); i += 2) {
    if (pairs[i] < 0 || pairs[i] > outputs)
      return BadValue{i, "a first column must be from 0 to " + std::to_string(outputs)};
    const std::int64_t most = std::min(width, outputs - pairs[i]);
    if (pairs[i + 1] < 0 || pairs[i + 1] > most) {
      return BadValue{i + 1, "this row's count must be from 0 to " + std::to_string(most) +
                                 ", to stay within the width and the outputs"};
    }
  }
  return std::nullopt;
}

}  // namespace

TensorRef id_input(OpBuilder& op, const std::string& name, const Dims& dims, std::int64_t end) {
  const std::string law = op.choice("law", {"uniform", "zipf", "constant"});
  const TensorRef ids = op.input(name, dims, DType::i32).indices(-1, end);
  if (law == "uniform") return ids;
  return ids.fill([=](const Call&, const Tensor& values, Random& random) {
    std::generate_n(values.data<std::int32_t>(), values.size(),
                    [&] { return law == "zipf" ? draw_zipf(end, random) : end - 1; });
  });
}

std::string layout_param(OpBuilder& op) { return op.choice("layout", {"classes", "zipf", "overlapping"}); }

TensorRef segments_input(OpBuilder& op, Size batch, std::int64_t outputs, std::int64_t width) {
  const std::string layout = layout_param(op);
  const TensorRef segments = op.input("segments", {batch, 2}, DType::i32);
  return segments
      .fill([=](const Call&, const Tensor& values, Random& random) {
        fill_segments(values, layout, outputs, width, random);
      })
      .validate([=](const Call& call) { return find_bad_segment(call[segments], outputs, width); });
}

float dropout_noise(std::uint64_t seed, std::int64_t step, std::int64_t i) {
  const auto low = [](std::int64_t number) { return static_cast<std::uint32_t>(number); };
  const RandomBits bits = philox(seed, RandomBits{low(i >> 2), low(i >> 34), low(step), low(step >> 32)});
  return unit_uniform(std::array{bits.a, bits.b, bits.c, bits.d}[i % 4]);
}

TensorRef matrix_input(OpBuilder& op, const std::string& name, const Shape& example, bool in_out) {
  const Dims dims = tensor_shape(op, example);
  op.require(dims.shape().size() == 2, "shape", "must have two axes");
  return in_out ? op.in_out(name, dims) : op.input(name, dims);
}

}  // namespace assay::ops

#include "harness/ops/rna/sequences.hpp"

#include <algorithm>

namespace assay::ops {
namespace {

/// Ragged lengths lie in the upper half of their range and leave a path. The first sample is always full.
TensorRef lengths_input(OpBuilder& op, const char* name, Size batch, std::int64_t most, bool ragged,
                        std::optional<TensorRef> frames) {
  return op.input(name, {batch}, DType::i32)
      .indices(0, most + 1)
      .fill([=](const Call& earlier, const Tensor& lengths, Random& random) {
        for (std::int64_t n = 0; n < lengths.size(); ++n) {
          const std::int64_t limit =
              frames ? std::min<std::int64_t>(most, earlier[*frames].data<std::int32_t>()[n]) : most;
          lengths.set(n, static_cast<double>(ragged && n > 0 ? random.integer(limit / 2, limit) : most));
        }
      });
}

}  // namespace

Lengths lengths_inputs(OpBuilder& op, Size batch, std::int64_t max_frames, std::int64_t max_labels, bool ragged,
                       bool labels_take_frames) {
  const TensorRef frames = lengths_input(op, "frame_lengths", batch, max_frames, ragged, std::nullopt);
  return {frames, lengths_input(op, "label_lengths", batch, max_labels, ragged,
                                labels_take_frames ? std::optional(frames) : std::nullopt)};
}

TensorRef labels_input(OpBuilder& op, const Dims& dims, TensorRef lengths, std::int64_t vocab, std::int64_t blank) {
  const TensorRef labels = op.input("labels", dims, DType::i32);
  op.require(vocab > 1 || dims.shape()[1] == 0 || op.given("labels"), "vocab",
             "must be at least 2, to hold a label beside blank");
  labels.fill([=](const Call&, const Tensor& values, Random& random) {
    for (std::int64_t i = 0; i < values.size(); ++i)
      values.set(i, static_cast<double>((blank + random.integer(1, vocab - 1)) % vocab));
  });
  return labels.validate([=](const Call& call) -> std::optional<BadValue> {
    const std::int64_t width = call[labels].dim(1);
    for (std::int64_t i = 0; i < call[labels].size(); ++i) {
      const std::int32_t label = call[labels].data<std::int32_t>()[i];
      if (i % width >= call[lengths].data<std::int32_t>()[i / width]) continue;  // Padding may hold anything
      if (label == blank) return BadValue{i, "that is the blank symbol"};
      if (label < 0 || label >= vocab) return BadValue{i, "must be from 0 to " + std::to_string(vocab - 1)};
    }
    return std::nullopt;
  });
}

void require_symbol(OpBuilder& op, std::int64_t blank, std::int64_t vocab) {
  op.require(blank >= 0 && blank < vocab, "blank",
             "must be from 0 to " + std::to_string(vocab - 1) + ", as vocab is " + std::to_string(vocab));
}

double cells_in_band(const Tensor& frame_lengths, const Tensor& label_lengths, bool labels_take_frames) {
  double cells = 0;
  for (std::int64_t n = 0; n < frame_lengths.size(); ++n) {
    const double labels = label_lengths.at(n);
    const double frames = frame_lengths.at(n);
    if (!labels_take_frames) {
      cells += frames * (labels + 1);
    } else if (frames >= labels) {
      cells += (frames - labels + 1) * (labels + 1) - 1;
    }
  }
  return cells;
}

}  // namespace assay::ops

#include "harness/launch/sample.hpp"

#include "harness/device/device.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::int64_t row_size(const TensorSpec& tensor) { return element_count(tensor.shape) / tensor.shape[0]; }

}  // namespace

Sample::Sample(const Experiment& experiment, const Declaration& op, Executor executor) : executor_(executor) {
  const std::int64_t total = op.rows.value_or(0);
  if (total <= 3 || !op.splits_by_row(experiment.widest_pass())) return;
  std::int64_t row_elements = 0;
  for (const TensorSpec& tensor : op.tensors) {
    if (tensor.by_row && tensor.in(Pass::forward)) row_elements += row_size(tensor);
  }
  const std::int64_t fewest = row_elements > (1 << 24) ? 2 : 3;
  const std::int64_t count =
      std::max(fewest, experiment.settings.reference_elements / std::max<std::int64_t>(row_elements, 1));
  if (count >= total) return;

  // The first, the last, and a run from each equal stretch between them. Every run costs a copy, so they are few.
  constexpr std::int64_t max_runs = 256;
  const std::int64_t runs = std::min(count - 2, max_runs);
  Random random(stream_key(experiment.settings.seed, "sampled rows"));
  const auto share = [&](std::int64_t whole, std::int64_t i) {
    return static_cast<std::int64_t>(static_cast<long double>(whole) * i / runs);
  };
  rows_.push_back(0);
  for (std::int64_t i = 0; i < runs; ++i) {
    const std::int64_t left_out = random.integer(share(total - count, i), share(total - count, i + 1));
    for (std::int64_t taken = share(count - 2, i); taken < share(count - 2, i + 1); ++taken)
      rows_.push_back(1 + left_out + taken);
  }
  rows_.push_back(total - 1);
}

std::optional<std::int64_t> Sample::row_count() const {
  return rows_.empty() ? std::nullopt : std::optional(std::ssize(rows_));
}

Shape Sample::shape_of(const TensorSpec& tensor) const {
  Shape shape = tensor.shape;
  if (cuts(tensor)) shape[0] = std::ssize(rows_);
  return shape;
}

void Sample::for_each_part(const TensorSpec& tensor, const Tensor& sampled,
                           const std::function<void(const Tensor&, std::int64_t)>& body) const {
  if (!cuts(tensor)) {
    body(sampled, 0);
    return;
  }
  for (std::int64_t first = 0, end = 1; first < std::ssize(rows_); first = end++) {
    while (end < std::ssize(rows_) && rows_[end] == rows_[end - 1] + 1) ++end;
    body(sampled.rows(first, end - first), rows_[first] * row_size(tensor));
  }
}

OwnedTensor Sample::cut(const TensorSpec& tensor, const OwnedTensor& whole) const {
  if (!cuts(tensor)) return executor_.from_host(whole);
  OwnedTensor sampled = executor_.zeros(whole.dtype(), shape_of(tensor));
  for_each_part(tensor, sampled,
                [&](const Tensor& part, std::int64_t first) { executor_.copy(part, element_address(whole, first)); });
  return sampled;
}

OwnedTensor Sample::cut(const TensorSpec& tensor, const Tensor& whole, Device& device) const {
  OwnedTensor sampled = executor_.zeros(whole.dtype(), shape_of(tensor));
  for_each_part(tensor, sampled, [&](const Tensor& part, std::int64_t first) {
    device.copy(part.data(), element_address(whole, first), part.bytes());
  });
  return sampled;
}

std::string Sample::element_name(const TensorSpec& tensor, std::int64_t sampled_index) const {
  const std::int64_t size = cuts(tensor) ? row_size(tensor) : 0;
  const std::int64_t index = size > 0 ? rows_[sampled_index / size] * size + sampled_index % size : sampled_index;
  return element_text(tensor.name, tensor.shape, index);
}

}  // namespace assay

#include "harness/launch/sample.hpp"

#include "harness/device/device.hpp"
#include "harness/device/element_tasks.hpp"
#include "harness/support/text.hpp"

namespace assay {

RowLayout::RowLayout(const TensorSpec& tensor, std::int64_t rows)
    : blocks(element_count({tensor.shape.begin(), tensor.shape.begin() + tensor.row_axis})),
      length(element_count({tensor.shape.begin() + tensor.row_axis, tensor.shape.end()}) / rows) {}

void RowLayout::copy(Device& device, Place target, Place source, std::int64_t count) const {
  std::byte* const to = element_address(target.tensor, target.first * length);
  std::byte* const from = element_address(source.tensor, source.first * length);
  if (blocks <= 1) return device.copy(to, from, size_of(target.tensor.dtype(), blocks * count * length));
  const std::size_t size = size_of(target.tensor.dtype());
  const StridedCopy task{
      .target = {to, size},
      .source = {from, size},
      .rank = 2,
      .axes = {{blocks, target.tensor.size() / blocks, source.tensor.size() / blocks}, {count * length, 1, 1}}};
  Executor(device).for_each(blocks * count * length, task);
}

Sample::Sample(const Experiment& experiment, const Declaration& op, Executor executor)
    : total_(op.rows.value_or(0)), executor_(executor) {
  const std::int64_t total = total_;
  if (total <= 3 || !op.splits_by_row(experiment.widest_pass())) return;
  std::int64_t row_elements = 0;
  for (const TensorSpec& tensor : op.tensors) {
    if (tensor.by_row && tensor.in(Pass::forward)) row_elements += element_count(tensor.shape) / total;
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
  if (cuts(tensor)) shape[tensor.row_axis] = shape[tensor.row_axis] / total_ * std::ssize(rows_);
  return shape;
}

std::vector<std::int64_t> Sample::indices_of(const TensorSpec& tensor) const {
  if (!cuts(tensor)) return {};
  const std::int64_t per_row = tensor.shape[tensor.row_axis] / total_;
  std::vector<std::int64_t> indices(rows_.size() * per_row);
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = rows_[i / per_row] * per_row + i % per_row;
  return indices;
}

void Sample::for_each_run(const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& body) const {
  for (std::int64_t first = 0, end = 1; first < std::ssize(rows_); first = end++) {
    while (end < std::ssize(rows_) && rows_[end] == rows_[end - 1] + 1) ++end;
    body(first, rows_[first], end - first);
  }
}

OwnedTensor Sample::generated(const TensorSpec& tensor, std::uint64_t key, Device& device) const {
  // A GPU makes the same bytes, and many of them come sooner from there.
  const bool in_runs = cuts(tensor) && tensor.row_axis == 0;
  const Shape shape = in_runs ? shape_of(tensor) : tensor.shape;
  const std::int64_t size = element_count(shape);
  const bool borrows_device = size > (1 << 22) && size_of(tensor.type, size) < device.free_bytes() / 2;
  const Executor maker = borrows_device ? Executor(device) : executor_;
  OwnedTensor values = maker.zeros(tensor.type, shape);
  if (in_runs) {
    const std::int64_t per_row = tensor.shape[0] / total_;
    for_each_run([&](std::int64_t in_sample, std::int64_t in_whole, std::int64_t count) {
      maker.generate(values.rows(in_sample * per_row, count * per_row), tensor.distribution, key,
                     in_whole * RowLayout(tensor, total_).length);
    });
  } else {
    maker.generate(values, tensor.distribution, key, 0);
    if (cuts(tensor)) return cut(tensor, values, device);
  }
  return executor_.is_gpu() ? values : maker.to_host(values);
}

OwnedTensor Sample::cut(const TensorSpec& tensor, const OwnedTensor& whole) const {
  if (!cuts(tensor)) return executor_.from_host(whole);
  OwnedTensor sampled = executor_.zeros(whole.dtype(), shape_of(tensor));
  const RowLayout layout(tensor, total_);
  for_each_run([&](std::int64_t in_sample, std::int64_t in_whole, std::int64_t count) {
    for (std::int64_t block = 0; block < layout.blocks; ++block) {
      const Tensor part(element_address(sampled, (block * std::ssize(rows_) + in_sample) * layout.length),
                        whole.dtype(), {count * layout.length});
      executor_.copy(part, element_address(whole, (block * total_ + in_whole) * layout.length));
    }
  });
  return sampled;
}

OwnedTensor Sample::cut(const TensorSpec& tensor, const Tensor& whole, Device& device) const {
  OwnedTensor sampled = executor_.zeros(whole.dtype(), shape_of(tensor));
  if (!cuts(tensor)) {
    device.copy(sampled.data(), whole.data(), sampled.bytes());
    return sampled;
  }
  for_each_run([&](std::int64_t in_sample, std::int64_t in_whole, std::int64_t count) {
    RowLayout(tensor, total_).copy(device, {sampled, in_sample}, {whole, in_whole}, count);
  });
  return sampled;
}

void Sample::paste(const TensorSpec& tensor, const Tensor& sampled, const Tensor& whole, Device& device) const {
  if (!cuts(tensor)) return device.copy(whole.data(), sampled.data(), sampled.bytes());
  for_each_run([&](std::int64_t in_sample, std::int64_t in_whole, std::int64_t count) {
    RowLayout(tensor, total_).copy(device, {whole, in_whole}, {sampled, in_sample}, count);
  });
}

std::string Sample::element_name(const TensorSpec& tensor, std::int64_t sampled_index) const {
  if (!cuts(tensor)) return element_text(tensor.name, tensor.shape, sampled_index);
  const std::int64_t length = RowLayout(tensor, total_).length;
  const auto [block, row] = std::div(sampled_index / length, std::ssize(rows_));
  return element_text(tensor.name, tensor.shape, (block * total_ + rows_[row]) * length + sampled_index % length);
}

}  // namespace assay

#pragma once

#include "harness/config/experiment.hpp"
#include "harness/device/executor.hpp"

namespace assay {

/// A tensor as `blocks` stretches, each of which holds `length` elements of every row.
struct RowLayout {
  RowLayout(const TensorSpec& tensor, std::int64_t rows);

  /// Some rows of a tensor that holds all of them or a sample, from `first` on.
  struct Place {
    const Tensor& tensor;
    std::int64_t first;
  };
  /// With more than one block, both tensors must lie on the device.
  void copy(Device& device, Place target, Place source, std::int64_t count) const;

  std::int64_t blocks, length;
};

/// The independent rows that the reference covers: all of them, unless that would cost too much.
class Sample {
 public:
  Sample(const Experiment& experiment, const Declaration& op, Executor executor = {});

  /// Where the sampled tensors lie.
  [[nodiscard]] const Executor& executor() const { return executor_; }

  /// Empty when nothing is left out.
  [[nodiscard]] const std::vector<std::int64_t>& rows() const { return rows_; }
  [[nodiscard]] std::optional<std::int64_t> row_count() const;
  [[nodiscard]] bool cuts(const TensorSpec& tensor) const { return tensor.by_row && !rows_.empty(); }
  [[nodiscard]] Shape shape_of(const TensorSpec& tensor) const;

  /// The sampled indices along the axis of its rows. Empty unless it is cut.
  [[nodiscard]] std::vector<std::int64_t> indices_of(const TensorSpec& tensor) const;

  /// The sampled part of a stream of values. `device` makes it if it is large.
  [[nodiscard]] OwnedTensor generated(const TensorSpec& tensor, std::uint64_t key, Device& device) const;
  /// The sampled part of a whole tensor in host memory.
  [[nodiscard]] OwnedTensor cut(const TensorSpec& tensor, const OwnedTensor& whole) const;
  /// A copy of that of one on a device.
  [[nodiscard]] OwnedTensor cut(const TensorSpec& tensor, const Tensor& whole, Device& device) const;
  /// The reverse.
  void paste(const TensorSpec& tensor, const Tensor& sampled, const Tensor& whole, Device& device) const;

  /// "name[1,2]", by its position in the whole tensor.
  [[nodiscard]] std::string element_name(const TensorSpec& tensor, std::int64_t sampled_index) const;

 private:
  /// Calls `body` for each stretch of neighbouring rows, with where it starts in the sample and in the whole.
  void for_each_run(
      const std::function<void(std::int64_t in_sample, std::int64_t in_whole, std::int64_t count)>& body) const;

  std::int64_t total_;
  std::vector<std::int64_t> rows_;
  Executor executor_;
};

}  // namespace assay

#pragma once

#include "harness/config/experiment.hpp"
#include "harness/device/executor.hpp"

namespace assay {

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

  /// Calls `body(part, first)` for each stretch of a sampled tensor, with where it starts in the whole.
  void for_each_part(const TensorSpec& tensor, const Tensor& sampled,
                     const std::function<void(const Tensor& part, std::int64_t first)>& body) const;

  /// The sampled part of a whole tensor in host memory.
  [[nodiscard]] OwnedTensor cut(const TensorSpec& tensor, const OwnedTensor& whole) const;
  /// A copy of that of one on a device.
  [[nodiscard]] OwnedTensor cut(const TensorSpec& tensor, const Tensor& whole, Device& device) const;

  /// "name[1,2]", by its position in the whole tensor.
  [[nodiscard]] std::string element_name(const TensorSpec& tensor, std::int64_t sampled_index) const;

 private:
  std::vector<std::int64_t> rows_;
  Executor executor_;
};

}  // namespace assay

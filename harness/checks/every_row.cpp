// Where the reference covers only a sample, further runs fill every row with a copy of a sampled one. The device
// screens their results, and the host looks at the few rows that it flags.

#include "harness/bounds/comparison_tasks.hpp"
#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/support/hash.hpp"

namespace assay {
namespace {

std::shared_ptr<std::byte> uploaded(Device& device, const Tensor& tensor) {
  std::shared_ptr<std::byte> memory = device.allocate(std::max<std::size_t>(tensor.bytes(), 1));
  device.copy(memory.get(), tensor.data(), tensor.bytes());
  return memory;
}

OwnedTensor right_ranges(Oracle& oracle, const TensorSpec& output, const Tensor& first_run) {
  const Tensor units = in_whole_bytes(first_run);
  OwnedTensor ranges = oracle.executor().zeros(DType::i64, {units.size(), 2});
  const Truth& truth = oracle.truth();
  const bool is_ordered =
      !oracle.reference().is_exact(output) && !type_of(output.type).is_packed() && rounding_of(output.type).compute;
  oracle.executor().for_each(units.size(), RightRanks{.ranges = ranges.data<std::int64_t>(),
                                                      .first_run = elements_of(units),
                                                      .stored = units,
                                                      .truths = truth.values[output.index],
                                                      .bound = oracle.bound(truth, output),
                                                      .is_ordered = is_ordered});
  return ranges;
}

class RowCheck {
 public:
  RowCheck(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first)
      : oracle_(oracle), caller_(caller), device_(caller.device()), rows_(caller.op().rows.value()) {
    constexpr std::int64_t least_rows = 8;
    constexpr std::int64_t enough_elements = 1 << 20;
    const std::int64_t row_elements = std::max<std::int64_t>(caller.op().max_elements() / rows_, 1);
    const std::int64_t sampled = oracle.sample().row_count().value();
    const auto leads = [](const TensorSpec& tensor) { return tensor.row_axis == 0; };
    source_rows_ = std::ranges::all_of(caller.op().tensors, leads)
                       ? std::min(sampled, std::max(least_rows, enough_elements / row_elements))
                       : sampled;
    const auto sources_in = [&](const Tensor& sample) {
      return sample.rows(0, sample.dim(0) * source_rows_ / sampled);
    };
    for (const TensorSpec* input : caller.op().inputs(caller.pass())) {
      if (input->by_row) sources_[input->index] = uploaded(device_, sources_in(oracle.truth().inputs[input->index]));
    }
    for (const TensorSpec* output : caller.written()) {
      results_[output->index] = oracle.executor().converted(sources_in(first.results[output->index]), output->type);
      ranges_[output->index] = uploaded(device_, right_ranges(oracle, *output, results_[output->index]));
    }
  }

  void run(std::uint64_t key, CheckResult& result) const {
    for (const auto& [index, source] : sources_) {
      const Tensor target = in_whole_bytes(caller_.inputs()[index]);
      Executor(device_).for_each(target.size(), RowCopy{elements_of(target),
                                                        {source.get(), size_of(target.dtype())},
                                                        order(key, caller_.op().tensors[index])});
    }
    caller_.run();
    for (const TensorSpec* output : caller_.written()) {
      for (const std::int64_t row : flagged_rows(*output, key)) {
        if (result.failed()) return;
        look_at(*output, row, order(key, *output).source_row(row), result);
      }
    }
  }

 private:
  [[nodiscard]] RowOrder order(std::uint64_t key, const TensorSpec& tensor) const {
    const std::int64_t length = RowLayout(tensor, rows_).length;
    return {key, rows_, source_rows_, type_of(tensor.type).is_packed() ? length / 2 : length};
  }

  [[nodiscard]] std::vector<std::int64_t> flagged_rows(const TensorSpec& output, std::uint64_t key) const {
    const Tensor values = in_whole_bytes(caller_.output(output));
    const std::shared_ptr<std::byte> memory = device_.allocate(rows_);
    const Tensor flags(memory.get(), DType::u8, {rows_});
    const Tensor ranges(ranges_.at(output.index).get(), DType::i64, {});
    device_.fill(flags.data(), 0, flags.bytes());
    Executor(device_).for_each(values.size(), RowScreen{elements_of(values), ranges.data<std::int64_t>(),
                                                        order(key, output), flags.data<std::uint8_t>()});
    if (device_.find({flags, 1}, {}).count == 0) return {};
    std::vector<std::uint8_t> on_host(rows_);
    device_.copy(on_host.data(), flags.data(), flags.bytes());
    std::vector<std::int64_t> rows;
    for (std::int64_t row = 0; row < rows_; ++row) {
      if (on_host[row] != 0) rows.push_back(row);
    }
    return rows;
  }

  void look_at(const TensorSpec& output, std::int64_t row, std::int64_t source_row, CheckResult& result) const {
    const Tensor& results = results_.at(output.index);
    RowLayout(output, rows_).copy(device_, {results, source_row}, {caller_.output(output), row}, 1);
    compare_row(oracle_, output, results, {source_row, row}, "with every row a copy of one that was right, ", result);
    Phase::progress();
  }

  Oracle& oracle_;
  const GuardedCaller& caller_;
  Device& device_;
  std::int64_t rows_;
  std::int64_t source_rows_ = 0;
  std::map<int, std::shared_ptr<std::byte>> sources_, ranges_;
  std::map<int, OwnedTensor> results_;
};

}  // namespace

CheckResult check_every_row(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  // Among few rows, one that is taken from the wrong place may by chance be an equal one.
  const int orders = oracle.sample().row_count() < 1000 ? 2 : 1;
  CheckResult result{"every_row"};
  const RowCheck check(oracle, caller, first);
  for (int order = 0; order < orders && !result.failed(); ++order)
    check.run(combine_keys(stream_key(oracle.experiment().settings.seed, "every row"), order), result);
  caller.inputs().load();
  return result;
}

}  // namespace assay

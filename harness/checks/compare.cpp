#include "harness/checks/compare.hpp"

#include <fmt/format.h>

#include <bit>

#include "harness/bounds/comparison_tasks.hpp"
#include "harness/config/host_inputs.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// Some elements of an output, and what they should be.
struct Comparand {
  const TensorSpec& output;
  const Tensor& got;
  const Tensor& want;
  std::int64_t first, count;
};

template <class IsNearTie>
IntegerErrors<IsNearTie> integer_errors(const Comparand& part, IsNearTie is_near_tie) {
  return {elements_of(part.got), elements_of(part.want), part.got, part.want, part.first, is_near_tie};
}

template <class Task>
constexpr bool can_run_on_gpu = std::is_same_v<Task, FloatErrors> || std::is_same_v<Task, IntegerErrors<CanFlip>>;

/// Gives `use` the task that finds the errors of this kind of output.
template <class Use>
auto with_error_finder(const Oracle& oracle, const Truth& truth, const Comparand& part, const Use& use) {
  const TensorSpec& output = part.output;
  if (is_float(output.type))
    return use(FloatErrors{part.got, part.want, part.first, oracle.bound(truth, output), rounding_of(output.type)});
  if (output.admits) {
    // `want` may be a config's expected values, computed in f32 elsewhere, so both sides must be admitted.
    const Call::State inputs = host_call(oracle.op(), Pass::forward, truth.inputs);
    return use(integer_errors(part, [&](std::int64_t i, double, double) {
      return output.admits(Call(inputs), part.got, i) && output.admits(Call(inputs), part.want, i);
    }));
  }
  CanFlip can_flip;
  for (const Tensor& each : oracle.allowance(truth, output).alternatives)
    can_flip.alternatives.at(can_flip.count++) = each;
  return use(integer_errors(part, can_flip));
}

Errors errors_of(const Oracle& oracle, const Truth& truth, const Comparand& part) {
  return with_error_finder(oracle, truth, part, [&]<class Find>(const Find& find) {
    if constexpr (can_run_on_gpu<Find>) {
      return oracle.executor().fold(part.count, find);
    } else {
      return parallel_fold<Errors>(part.count, find);
    }
  });
}

/// A power of two, so that a kernel's tiles fall on the cells' edges.
std::int64_t cell_length(std::int64_t length, std::int64_t max_cells) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>((length + max_cells - 1) / max_cells)));
}

char digit_for(double share) {
  return static_cast<char>('0' + (share == 1 ? 9 : static_cast<int>(std::ceil(8 * share))));
}

OutputError compare_part(const Oracle& oracle, const Truth& truth, const Comparand& part, std::string_view context,
                         const std::function<std::string(std::int64_t)>& name_of_element, CheckResult& result) {
  const Errors errors = errors_of(oracle, truth, part);
  result.near_ties += errors.near_ties;
  result.share_of_bound = std::max(result.share_of_bound.value_or(0), errors.worst.share);
  result.max_abs_error = std::max(result.max_abs_error.value_or(0), errors.absolute);
  OutputError error{
      .share_of_bound = errors.worst.share, .max_abs_error = errors.absolute, .max_bound = errors.max_bound};
  if (errors.failures == 0 || result.failed()) return error;

  const Offender worst{.element = name_of_element(errors.worst.index),
                       .got = errors.worst.got,
                       .want = errors.worst.want,
                       .bound = errors.worst.bound};
  result.worst = std::make_shared<Offender>(worst);
  result.fail(fmt::format("{}{} is {:.10g} but should be {:.10g} (bound {:.3g}); {} of {} elements are off", context,
                          worst.element, worst.got, worst.want, worst.bound, errors.failures, part.count));
  return error;
}

}  // namespace

OutputError compare(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                    const Tensor& want, std::string_view context, CheckResult& result) {
  const auto name = [&](std::int64_t i) { return oracle.sample().element_name(output, i); };
  return compare_part(oracle, truth, {.output = output, .got = got, .want = want, .first = 0, .count = got.size()},
                      context, name, result);
}

ErrorMap map_errors(Oracle& oracle, const TensorSpec& output, const Tensor& got) {
  constexpr std::int64_t max_cells_down = 32;
  constexpr std::int64_t max_cells_across = 64;
  const Truth& truth = oracle.truth();
  const std::int64_t columns = got.shape().empty() ? 1 : got.shape().back();
  const std::int64_t rows = got.size() / columns;
  const std::int64_t cell_rows = cell_length(rows, max_cells_down);
  const std::int64_t cell_columns = cell_length(columns, max_cells_across);
  const std::int64_t across = (columns + cell_columns - 1) / cell_columns;
  const OwnedTensor shares = oracle.executor().zeros(DType::f64, {(rows + cell_rows - 1) / cell_rows, across});
  const Comparand whole{
      .output = output, .got = got, .want = truth.values[output.index], .first = 0, .count = got.size()};
  with_error_finder(oracle, truth, whole, [&]<class Find>(const Find& find) {
    const MapErrors<Find> task{shares.data<double>(), find, rows, columns, cell_rows, cell_columns, across};
    if constexpr (can_run_on_gpu<Find>) {
      oracle.executor().for_each(shares.size(), task, got.size());
    } else {
      parallel_for(shares.size(), task, got.size());
    }
  });
  ErrorMap map{.output = output.name,
               .shape = {rows, columns},
               .cell = {cell_rows, cell_columns},
               .rows = std::vector<std::string>(shares.dim(0)),
               .sampled = got.shape() != output.shape};
  const OwnedTensor on_host = oracle.executor().to_host(shares);
  for (std::int64_t cell = 0; cell < on_host.size(); ++cell) map.rows[cell / across] += digit_for(on_host.at(cell));
  return map;
}

void compare_all(const Oracle& oracle, const TensorSet& results, const Truth& truth, std::string_view context,
                 CheckResult& result) {
  for (const TensorSpec& output : oracle.op().tensors) {
    const int i = output.index;
    if (!results[i] || !truth.values[i]) continue;
    compare(oracle, truth, output, results[i], truth.values[i], context, result);
  }
}

void compare_row(Oracle& oracle, const TensorSpec& output, const Tensor& got, CopiedRow row, std::string_view context,
                 CheckResult& result) {
  const Truth& truth = oracle.truth();
  const std::int64_t length = got.size() / got.dim(0);
  const auto name = [&](std::int64_t i) {
    return element_text(output.name, output.shape, row.in_whole * length + i % length);
  };
  const Comparand part{.output = output,
                       .got = got,
                       .want = truth.values[output.index],
                       .first = row.in_sample * length,
                       .count = length};
  compare_part(oracle, truth, part, context, name, result);
}

}  // namespace assay

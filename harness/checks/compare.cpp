#include "harness/checks/compare.hpp"

#include <fmt/format.h>

#include <span>
#include "harness/bounds/comparison_tasks.hpp"
#include "harness/bounds/error_kind.hpp"
#include "harness/bounds/wrong_region.hpp"
#include "harness/config/host_inputs.hpp"
#include "harness/launch/guarded_caller.hpp"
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

/// Outputs start with every bit set, which is a NaN that no arithmetic makes from numbers.
bool holds_poison(const Tensor& got, const Places& places, const Executor& executor) {
  if (type_of(got.dtype()).is_packed()) return false;
  const HostTensor element(got.dtype(), {1});
  return std::ranges::all_of(std::array{places.front(), places[places.size() / 2], places.back()}, [&](std::int64_t i) {
    executor.copy(element, element_address(got, i));
    const std::span bytes(static_cast<const unsigned char*>(element.data()), element.bytes());
    return std::ranges::count(bytes, first_poison) == std::ssize(bytes);
  });
}

void add_diagnosis(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                   const Tensor& want, CheckResult& result) {
  constexpr std::int64_t max_values = 2048;
  const Executor& executor = oracle.executor();
  const OwnedTensor is_wrong = mark_wrong(oracle, truth, output, got, want);
  Diagnosis diagnosis{.output = output.name, .shape = output.shape};
  locate(is_wrong, oracle.op(), output, oracle.sample().indices_of(output), diagnosis);

  WrongValues wrong{.places = wrong_places(is_wrong, max_values)};
  wrong.got = values_at(wrong.places, got, executor);
  wrong.want = values_at(wrong.places, want, executor);
  wrong.leeway = is_float(output.type)
                     ? values_at(wrong.places, executor.changed(want, BoundOf{oracle.bound(truth, output)}), executor)
                     : std::vector<double>(wrong.places.size());
  if (holds_poison(got, wrong.places, executor)) {
    diagnosis.kind = Diagnosis::Kind::unwritten;
    diagnosis.how = "never written, or made from memory that never was";
  } else {
    classify(wrong, {oracle.op(), output, want, truth.inputs, executor}, diagnosis);
  }
  result.detail += ". " + diagnosis.text();
  result.diagnosis = std::make_shared<Diagnosis>(std::move(diagnosis));
  result.error_map = std::make_shared<ErrorMap>(map_of(is_wrong, output));
}

}  // namespace

OutputError compare(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                    const Tensor& want, std::string_view context, CheckResult& result) {
  const auto name = [&](std::int64_t i) { return oracle.sample().element_name(output, i); };
  const bool had_failed = result.failed();
  OutputError error = compare_part(oracle, truth, {output, got, want, 0, got.size()}, context, name, result);
  if (result.failed() && !had_failed) add_diagnosis(oracle, truth, output, got, want, result);
  return error;
}

bool is_within_bound(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got) {
  return errors_of(oracle, truth, {output, got, truth.values[output.index], 0, got.size()}).failures == 0;
}

OwnedTensor mark_wrong(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                       const Tensor& want) {
  const OwnedTensor is_wrong = oracle.executor().zeros(DType::u8, got.shape());
  with_error_finder(oracle, truth, {output, got, want, 0, got.size()}, [&]<class Find>(const Find& find) {
    const MarkWrong<Find> task{is_wrong.data<std::uint8_t>(), find};
    if constexpr (can_run_on_gpu<Find>) {
      oracle.executor().for_each(got.size(), task);
    } else {
      parallel_for(got.size(), task);
    }
  });
  return oracle.executor().to_host(is_wrong);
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
  const RowLayout layout(output, oracle.op().rows.value());
  const std::int64_t length = layout.length;
  const std::int64_t block_length = got.size() / layout.blocks;
  const auto name = [&](std::int64_t i) {
    return element_text(output.name, output.shape,
                        (i / block_length * *oracle.op().rows + row.in_whole) * length + i % length);
  };
  // The other rows that lie between its blocks are right.
  const Comparand part{.output = output,
                       .got = got,
                       .want = truth.values[output.index],
                       .first = row.in_sample * length,
                       .count = (layout.blocks - 1) * block_length + length};
  compare_part(oracle, truth, part, context, name, result);
}

}  // namespace assay

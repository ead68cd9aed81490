// Buffers that a variant reuses: whether it has declared that, and which declaration it lacks.

#include <fmt/format.h>

#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

using Route = RunOptions::Route;
using Tensors = std::vector<const TensorSpec*>;

bool has_two_halves(const GuardedCaller& caller) {
  return caller.pass() == Pass::train && caller.variant().backward && !caller.variant().fused;
}

std::string names_in(const Tensors& tensors, fmt::format_string<const std::string&> form) {
  std::vector<std::string> names;
  for (const TensorSpec* tensor : tensors) names.push_back(fmt::format(form, tensor->name));
  return join(names);
}

std::string scratch_spelling(const GuardedCaller& caller, const Tensors& inputs) {
  if (!caller.variant().is_in_framework())
    return fmt::format(".scratch({{{}}}) on the variant", names_in(inputs, "{}"));
  if (caller.op().is_temporary) return names_in(inputs, "assay.scratch({})");
  return fmt::format("scratch=[{}] on the variant", names_in(inputs, R"("{}")"));
}

const char* consumes_spelling(const GuardedCaller& caller) {
  return caller.variant().is_in_framework() ? "consumes_saved=True" : ".consumes_saved() on the variant";
}

}  // namespace

std::optional<std::string> undeclared_reuse(const GuardedCaller& caller) {
  Tensors modified = caller.modified_inputs();
  Tensors by_forward = modified;
  std::erase_if(by_forward, [](const TensorSpec* input) { return input->is_backward(); });
  if (has_two_halves(caller) && (!by_forward.empty() || caller.variant().consumes_saved)) {
    if (!modified.empty()) caller.inputs().load();
    caller.run({.route = Route::first_half});
    by_forward = caller.modified_inputs(true);
    if (modified.empty()) modified = by_forward;
  }
  if (modified.empty()) return std::nullopt;
  std::string complaint = fmt::format(fmt::runtime(modified.size() > 1 ? "the inputs {} were" : "the input {} was"),
                                      names_in(modified, "{}")) +
                          " modified";
  if (caller.variant().declaring == VariantSpec::Declaring::by_option) return complaint;  // A solution has no say
  std::vector<std::string> declarations;
  if (!by_forward.empty() || !has_two_halves(caller)) {
    declarations.push_back(scratch_spelling(caller, by_forward.empty() ? modified : by_forward));
  }
  if (modified.size() > by_forward.size() && has_two_halves(caller))
    declarations.emplace_back(consumes_spelling(caller));
  return fmt::format("{}{}. If that is meant, say {}", complaint, by_forward.empty() ? " by the backward pass" : "",
                     join(declarations, " and "));
}

std::string note_on_overwritten_outputs(Oracle& oracle, const GuardedCaller& caller) {
  if (!has_two_halves(caller) || caller.variant().consumes_saved) return "";
  caller.run({.route = Route::first_half});
  const TensorSet results = caller.results(oracle.sample(), {.route = Route::forward_only});
  for (const TensorSpec* output : caller.op().outputs(Pass::forward)) {
    if (!is_within_bound(oracle, oracle.truth(), *output, results[output->index])) return "";
  }
  const std::vector<std::uint64_t> before = caller.hashes();
  caller.run({.route = Route::backward_again});
  const std::vector<std::uint64_t> after = caller.hashes();
  for (std::size_t i = 0; const TensorSpec* output : caller.written()) {
    if (!output->is_backward() && before[i] != after[i]) {
      return fmt::format("{} was right until the backward pass overwrote it. If that is meant, say {}", output->name,
                         consumes_spelling(caller));
    }
    ++i;
  }
  return "";
}

CheckResult check_second_backward(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  CheckResult result{"second_backward"};
  caller.run({.route = Route::separate});
  try {
    caller.run({.route = Route::backward_again});
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::exception& error) {
    caller.device().finish();  // Throws again after an error that sticks
    const std::string_view text = error.what();
    result.warn(
        fmt::format("it refuses a second backward call after one forward call: {}", text.substr(text.rfind('\n') + 1)));
    return result;
  }
  require_still_right(oracle, caller, first, "in a second backward call after one forward call, ", result);
  if (result.failed())
    result.detail += fmt::format(". If the first is meant to use up what was saved, say {}", consumes_spelling(caller));
  return result;
}

}  // namespace assay

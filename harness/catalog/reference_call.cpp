#include "harness/catalog/reference_call.hpp"

#include <omp.h>

#include <exception>

#include "harness/core/types.hpp"
#include "harness/support/parallel.hpp"

namespace assay {
namespace {

void run_hooks(Call::State state, const ReferenceOptions& options) {
  state.op->reference(Call(state));
  if (state.pass == Pass::forward || state.op->framework_reference) return;
  TensorSet stored;
  for (const TensorSpec* output : state.op->outputs(Pass::forward)) {
    Tensor& values = state.tensors[output->index];
    if (options.as_stored && is_float(output->type)) values = stored.emplace_back(options.as_stored(*output, values));
  }
  state.op->backward_reference(Call(state));
}

Call::State slice(const Call::State& whole, std::int64_t first, std::int64_t count) {
  Call::State part = whole;
  for (const TensorSpec& tensor : whole.op->tensors) {
    if (!tensor.by_row) continue;
    part.tensors[tensor.index] = whole.tensors[tensor.index].rows(first, count);
    part.magnitudes[tensor.index] = whole.magnitudes[tensor.index].rows(first, count);
  }
  return part;
}

void run_by_rows(const Call::State& state, std::int64_t rows, const ReferenceOptions& options) {
  const std::int64_t cores = omp_get_max_threads();
  const std::int64_t parts = std::min(rows, 4 * cores);
  const auto threads = static_cast<int>(std::min(rows, cores));
  std::vector<std::exception_ptr> errors(parts);
  omp_set_max_active_levels(2);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (std::int64_t part = 0; part < parts; ++part) {
    omp_set_num_threads(static_cast<int>(cores / threads));  // Spare cores go to a reference that threads within a row
    try {
      const std::int64_t first = rows * part / parts;
      run_hooks(slice(state, first, rows * (part + 1) / parts - first), options);
    } catch (...) {
      errors[part] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

bool takes_as_it_is(const Declaration& op, const TensorSpec& declared, const Tensor& input) {
  const bool widens_itself =
      op.framework_reference && op.framework_reference->widens_inputs && !type_of(input.dtype()).is_packed();
  return widens_itself || declared.unwidened || input.dtype() == widened(input.dtype());
}

void run_on_storage(const Declaration& op, Pass pass, const Call& call) {
  std::vector<Tensor> tensors;
  ReferenceOptions options;
  for (const TensorSpec& tensor : op.tensors) {
    tensors.push_back(call[tensor.name]);
    options.diagnostics = options.diagnostics || (tensor.diagnostic && tensors.back());
  }
  const Evaluation result = evaluate_reference(op, pass, tensors, options);
  for (const TensorSpec& tensor : op.tensors) {
    if (result.values[tensor.index]) convert_into(result.values[tensor.index], tensors[tensor.index]);
  }
}

}  // namespace

Evaluation evaluate_reference(const Declaration& op, Pass pass, const std::vector<Tensor>& inputs,
                              const ReferenceOptions& options) {
  const std::int64_t rows = options.rows.value_or(op.rows.value_or(0));
  Evaluation result{TensorSet(op.tensors.size()), TensorSet(op.tensors.size())};
  TensorSet widened_inputs(op.tensors.size());
  Call::State state(op, pass);
  const Executor& executor = options.executor;
  state.on_gpu = executor.is_gpu();
  state.step_run = options.step_run;
  std::int64_t elements = 0;
  for (const TensorSpec& tensor : op.tensors) {
    if (!tensor.in(pass) && !(tensor.diagnostic && options.diagnostics)) continue;
    const int i = tensor.index;
    const DType type = widened(tensor.type);
    if (tensor.is_written()) {
      Shape shape = tensor.shape;
      if (tensor.by_row && rows != op.rows) shape[tensor.row_axis] = shape[tensor.row_axis] / *op.rows * rows;
      state.tensors[i] = result.values[i] =
          tensor.is_read() ? executor.converted(inputs[i], type) : executor.zeros(type, shape);
      if (options.magnitudes && tensor.scale == Scale::reference) {
        state.magnitudes[i] = result.magnitudes[i] = executor.zeros(DType::f64, shape);
      }
    } else {
      state.tensors[i] =
          takes_as_it_is(op, tensor, inputs[i]) ? inputs[i] : widened_inputs[i] = executor.converted(inputs[i], type);
    }
    elements += state.tensors[i].size();
  }

  executor.finish();  // A framework has its own stream
  if (!op.framework_reference && op.splits_by_row(pass) && rows > 1 && elements > parallel_block) {
    run_by_rows(state, rows, options);
  } else {
    run_hooks(state, options);
  }
  executor.finish();
  return result;
}

VariantSpec cpu_variant(const Declaration& op) {
  VariantSpec variant;
  variant.name = "cpu";
  variant.on_gpu = false;
  variant.forward = [&op](const Call& call) { run_on_storage(op, Pass::forward, call); };
  if (op.backward_reference) variant.fused = [&op](const Call& call) { run_on_storage(op, Pass::train, call); };
  return variant;
}

}  // namespace assay

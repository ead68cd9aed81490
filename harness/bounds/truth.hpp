#pragma once

#include "harness/bounds/element_bound.hpp"
#include "harness/catalog/reference_call.hpp"
#include "harness/core/framework.hpp"
#include "harness/support/phase.hpp"

namespace assay {

/// One size for each stretch of `pool` elements.
struct PoolSizes {
  OwnedTensor sizes;
  std::int64_t pool = 1;
};

/// What an arithmetic may do to one output before it is stored.
struct Allowance {
  double growth = 0;       ///< The error of a sum, relative to the size of its terms
  double slope = 0;        ///< The relative error that all elements may share
  double truncation = 0;   ///< The part of `growth` that is the same in every run
  double stagnation = 0;   ///< The part from a narrow accumulator, which can go one way too
  OwnedTensor spread;      ///< A further error for each element. Absent if there is none
  PoolSizes capped_rows;   ///< If present, they replace the truth's magnitudes
  TensorSet alternatives;  ///< Of an integer output: what it becomes when roundings fall otherwise
  bool is_exact = false;
  bool is_unbounded = false;        ///< Rounding changes it beyond recognition, so it is not compared
  bool distrusts_overflow = false;  ///< See `ElementBound`
};

/// Some inputs with the right results for them. All tensors hold the sampled rows, and lie at the sample's executor.
struct Truth {
  TensorSet inputs;                   ///< In their storage types
  TensorSet values;                   ///< Floats as f64
  std::vector<PoolSizes> magnitudes;  ///< The size of the terms behind each element, where that isn't its own
  mutable std::map<Arithmetic, std::vector<Allowance>> allowances;  ///< Those that have been needed, by output
};

/// An op's reference, on the sampled rows.
struct Reference {
  const Declaration& op;
  Pass pass;
  std::optional<std::int64_t> rows;
  std::uint64_t seed;
  Executor executor;
  const Steps* steps;  ///< Null unless it is traced

  [[nodiscard]] bool is_exact(const TensorSpec& output) const {
    return output.scale == Scale::exact || (steps != nullptr && steps->roundings == 0 && !output.is_backward());
  }

  [[nodiscard]] TensorSet values(const TensorSet& inputs, ReferenceOptions options = {}) const {
    options.rows = rows;
    options.executor = executor;
    Evaluation result = evaluate_reference(op, pass, views_of(inputs), options);
    Phase::progress();
    return std::move(result.values);
  }

  /// Those that rounding can move. A scale that is a power of two is applied exactly.
  [[nodiscard]] std::vector<const TensorSpec*> roundable_inputs() const {
    std::vector<const TensorSpec*> inputs = op.inputs(pass);
    std::erase_if(inputs,
                  [](const TensorSpec* each) { return !is_float(each->type) || !rounding_of(each->type).compute; });
    return inputs;
  }
};

/// `change(value, index)` of each element of a host tensor, as f64.
template <class Change>
HostTensor changed(const Tensor& tensor, Change change) {
  HostTensor result(DType::f64, tensor.shape());
  parallel_for(result.size(), ChangeEach<Change>{result, tensor, change});
  return result;
}

}  // namespace assay

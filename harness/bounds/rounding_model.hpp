#pragma once

// Decides where a kernel of some arithmetic may round, and works out what that allows. docs/bounds.md describes it.

#include "harness/bounds/bound.hpp"
#include "harness/bounds/perturbation.hpp"
#include "harness/bounds/structure.hpp"
#include "harness/device/device.hpp"

namespace assay {

class RoundingModel {
 public:
  /// It learns the op's structure from `first`, which must outlive it.
  RoundingModel(const Reference& reference, const Truth& first, TensorCoreSums tensor_cores);

  [[nodiscard]] const Awkwardness& awkwardness() const { return awkwardness_; }

  /// By tensor.
  std::vector<Allowance> allowances(const Truth& truth, Arithmetic arithmetic);

 private:
  /// Which roundings to the declared type reach one output.
  struct Roundings {
    bool of_wider_inputs = false;  ///< They are rounded to become operands
    double of_operands = 0;        ///< Jitter on inputs that already fit, in roundoffs, standing in for intermediates
    bool of_result = true;
  };

  Roundings roundings_for(const TensorSpec& output, Compute compute);
  bool takes_step_rounding(const TensorSpec& output, Arithmetic arithmetic);
  Peak peak_for(const TensorSpec& output, Compute compute);
  Degree degree_in(const std::vector<const TensorSpec*>& operands, const TensorSpec& output);
  [[nodiscard]] bool may_be_one_product(const TensorSpec& output) const;
  [[nodiscard]] Allowance allowance_for_sums(const TensorSpec& output, Arithmetic arithmetic) const;
  [[nodiscard]] Perturbation perturbation_for(Arithmetic arithmetic, const Roundings& roundings) const;
  void add_deviation(const TensorSpec& output, const Truth& truth, Arithmetic arithmetic, const Deviation& deviation,
                     Allowance& allowance);
  void add_declared(const TensorSpec& output, const Truth& truth, Compute compute, Allowance& allowance);
  void add_log_space(const TensorSpec& output, const Truth& truth, Allowance& allowance) const;

  Reference reference_;
  const Truth& first_;
  TensorCoreSums tensor_cores_;
  Awkwardness awkwardness_;
  std::vector<std::int64_t> terms_;
  std::map<std::vector<const TensorSpec*>, std::vector<Degree>> degrees_;
};

}  // namespace assay

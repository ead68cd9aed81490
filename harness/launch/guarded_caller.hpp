#pragma once

#include "harness/launch/device_inputs.hpp"
#include "harness/launch/own_allocations.hpp"
#include "harness/launch/strided_mirror.hpp"

namespace assay {

/// NaN in every float type, and -1 in integers.
inline constexpr unsigned char first_poison = 0xFF;
/// Huge but finite, for code that a NaN slips through, such as a running maximum.
inline constexpr unsigned char second_poison = 0x7B;

struct RunOptions {
  enum class Route {
    usual,
    forward_only,
    first_half,      ///< The forward call of the case's own pass
    separate,        ///< Forward then backward, even where the variant can fuse them
    backward_again,  ///< On what the last run left
  };

  Route route = Route::usual;
  unsigned char poison = first_poison;
  bool diagnostics = false;
  bool in_place = false;
  bool as_timed = false;  ///< A framework's variant keeps to its framework's allocator
  Action replay;          ///< Such as a captured graph, to run in place of the variant's hooks
  Action just_before;     ///< Queues work that the variant's first kernel is to follow directly
};

/// One case's buffers, and the means to call its variant on them.
class GuardedCaller {
 public:
  GuardedCaller(const DeviceInputs& inputs, const VariantSpec& variant, Pass pass);

  [[nodiscard]] Device& device() const { return inputs_.device(); }
  [[nodiscard]] const DeviceInputs& inputs() const { return inputs_; }
  [[nodiscard]] const Declaration& op() const { return inputs_.op(); }
  [[nodiscard]] const VariantSpec& variant() const { return variant_; }
  [[nodiscard]] Pass pass() const { return pass_; }
  [[nodiscard]] const Tensor& output(const TensorSpec& tensor) const { return outputs_[tensor.index].tensor(); }
  /// A contiguous input as the variant gets it.
  [[nodiscard]] const Tensor& as_given(const TensorSpec& input) const {
    return outputs_[input.index] ? output(input) : inputs_[input.index];
  }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes().size; }

  [[nodiscard]] std::size_t scratch_bytes() const {
    return workspace_bytes() + saved_.bytes().size + prepared_.bytes().size;
  }

  /// Why the variant declines the case, if it does. If it doesn't, this allocates the scratch memory that it asks for.
  std::optional<std::string> accept();

  /// The outputs that a run writes, and those among them that an in-place run lays over an input.
  [[nodiscard]] std::vector<const TensorSpec*> written(const RunOptions& options = {}) const;
  [[nodiscard]] std::vector<const TensorSpec*> overwriters() const;

  /// Poisons, restores, prepares and calls, without waiting.
  void queue(const RunOptions& options) const;
  void run(const RunOptions& options = {}) const;
  /// After a run that was only queued: puts outputs that may come in any order in the reference's.
  void arrange_outputs() const;

  // The parts of a run that timing keeps apart. `bare_call` does nothing but call the variant, whose caches
  // and modules stay as the last call left them, so its results needn't be right.
  [[nodiscard]] bool has_state() const;
  void restore_state() const;
  void prepare() const;
  [[nodiscard]] Action bare_call() const;

  /// The host time of a framework's variant's calls so far, without Assay's own.
  [[nodiscard]] double user_function_ns() const { return user_function_ns_; }

  [[nodiscard]] bool has_used_tf32() const { return has_used_tf32_; }

  /// Replaces the last run's forward outputs by those of the variant's very first call.
  void recall_first_call() const;

  /// The sampled rows of what the last run wrote.
  [[nodiscard]] TensorSet results(const Sample& sample, const RunOptions& options = {}) const;
  [[nodiscard]] std::vector<std::uint64_t> hashes() const;

  /// Says which guard zone or gap was written, if one was.
  [[nodiscard]] std::optional<std::string> breach() const;
  /// The inputs that the last run changed, other than those that it may have changed in that half of the pass.
  [[nodiscard]] std::vector<const TensorSpec*> modified_inputs(bool by_first_half = false) const;
  /// Says either.
  [[nodiscard]] std::optional<std::string> damage() const;

 private:
  [[nodiscard]] Call::State call_state(const RunOptions& options) const;
  [[nodiscard]] AllocationChecks allocation_checks_for(const RunOptions& options) const;
  void set_up(const RunOptions& options) const;
  void poison(const GuardedBuffer& buffer, const RunOptions& options) const;
  void launch_keeping_outputs(const Call::State& state, const RunOptions& options) const;
  void collect(const Call::State& state) const;
  void launch(const Call::State& state, RunOptions::Route route, const Action& between_halves) const;

  const DeviceInputs& inputs_;
  const VariantSpec& variant_;
  Pass pass_;
  std::vector<GuardedBuffer> outputs_;              ///< And the copies of `overwritable_`
  std::vector<const TensorSpec*> overwritable_;     ///< The inputs of which it gets a copy, made afresh for each call
  std::map<int, std::shared_ptr<std::byte>> kept_;  ///< Room for the outputs that its backward pass may overwrite
  std::map<int, StridedMirror> mirrors_;            ///< By tensor
  GuardedBuffer workspace_, saved_, prepared_;
  mutable OwnAllocations own_allocations_;
  mutable double user_function_ns_ = 0;
  mutable bool has_used_tf32_ = false;
};

}  // namespace assay

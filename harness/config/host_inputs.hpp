#pragma once

#include "harness/config/experiment.hpp"
#include "harness/support/hash.hpp"

namespace assay {

/// Whether an input is made on the host. The rest are generated where they are used, and may be too large to move.
bool is_host_made(const Experiment& experiment, const Declaration& op, const TensorSpec& input);

struct HostInputs {
  TensorSet tensors;
  Hashes given;  ///< Of the config's own, as it gave them
};

/// Loads or generates the inputs that are made on the host.
HostInputs make_host_inputs(const Experiment& experiment, const Declaration& op);

/// Other values for the integer inputs, where the op's rules show which are valid. The floats stay as they are.
TensorSet with_other_integers(const Experiment& experiment, const Declaration& op, const TensorSet& first);

/// Refuses a config's tensors if the op's types can't hold their values, or the op objects to them. Returns a hash of
/// each, under "expect.NAME" for expected values.
Hashes validate_given_values(const Experiment& experiment, const Declaration& op);

/// A call that shows `tensors` to hooks that run on the host.
Call::State host_call(const Declaration& op, Pass pass, const TensorSet& tensors);

}  // namespace assay

#pragma once

#include "assay/assay.hpp"

namespace faults {

/// Declares `<name>` on the GPU, where the plugin has CUDA, and `cpu_<name>` unless the fault exists only on a GPU.
template <class Declare>
void on_each_device(assay::OpBuilder& op, const std::string& name, bool also_cpu, Declare declare) {
#if ASSAY_PLUGIN_HAS_CUDA
  declare(op.variant(name), std::true_type());
#endif
  if (also_cpu) declare(op.variant("cpu_" + name).on_cpu(), std::false_type());
}

}  // namespace faults

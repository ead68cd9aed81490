#pragma once

// Tensors to and from DLPack.

#include <nanobind/ndarray.h>

#include "harness/device/device.hpp"
#include "python/native/harness/bindings.hpp"

namespace assay::python {

using Imported = nb::ndarray<nb::ro>;
using Exported = nb::ndarray<nb::array_api>;

/// Throws for a name that no type has.
DType type_named(const std::string& name);

/// Where a tensor's elements lie.
struct Placement {
  Shape strides;
  std::optional<int> gpu;
  std::shared_ptr<std::byte> owner;
};

/// A packed tensor goes as its bytes. `as_bits` gives integers of the same size for the types that NumPy lacks.
Exported exported(const Tensor& tensor, const Placement& placement, bool as_bits);

bool is_contiguous(const Imported& array);

/// Queues a copy into a contiguous tensor of the same size on that device.
void copy_from(Device& device, const Imported& array, const Tensor& target);

}  // namespace assay::python

#include "python/native/harness/arrays.hpp"

#include "harness/core/layout.hpp"
#include "harness/core/types.hpp"
#include "harness/device/element_tasks.hpp"
#include "harness/device/executor.hpp"

namespace assay::python {
namespace {

nb::dlpack::dtype dlpack_type(DType type, bool as_bits) {
  const ElementType& row = type_of(type);
  const DlpackCode code = as_bits && row.dumped_as ? DlpackCode::integer : row.dlpack_code;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

}  // namespace

DType type_named(const std::string& name) {
  if (const std::optional<DType> type = dtype_named(name)) return *type;
  throw nb::type_error(("Assay has no type " + name).c_str());
}

Exported exported(const Tensor& tensor, const Placement& placement, bool as_bits) {
  using Owner = std::shared_ptr<std::byte>;
  const Tensor units = in_whole_bytes(tensor);
  const std::vector<std::size_t> shape(units.shape().begin(), units.shape().end());
  const Shape strides = placement.strides.empty() ? strides_of(units.shape(), Layout::contiguous) : placement.strides;
  const nb::capsule owner(new Owner(placement.owner), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  return {units.data(),
          shape.size(),
          shape.data(),
          owner,
          strides.data(),
          dlpack_type(units.dtype(), as_bits),
          placement.gpu ? nb::device::cuda::value : nb::device::cpu::value,
          placement.gpu.value_or(0)};
}

bool is_contiguous(const Imported& array) {
  std::int64_t expected = 1;
  for (std::size_t axis = array.ndim(); axis-- > 0; expected *= static_cast<std::int64_t>(array.shape(axis))) {
    if (array.shape(axis) > 1 && array.stride(axis) != expected) return false;
  }
  return true;
}

void copy_from(Device& device, const Imported& array, const Tensor& target) {
  if (array.nbytes() != target.bytes()) throw std::logic_error("an array's size differs from its declaration");
  if (array.size() == 0) return;
  if (is_contiguous(array)) return device.copy(target.data(), array.data(), target.bytes());
  StridedCopy task{.target = {target.data(), array.itemsize()},
                   .source = {const_cast<void*>(array.data()), array.itemsize()},
                   .rank = 0};
  auto target_stride = static_cast<std::int64_t>(array.size());
  for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
    const auto length = static_cast<std::int64_t>(array.shape(axis));
    if (length == 1) continue;
    if (task.rank == max_strided_axes) throw nb::value_error("a tensor of more than 8 axes must be contiguous");
    task.axes[task.rank++] = {length, target_stride /= length, array.stride(axis)};
  }
  Executor(device).for_each(static_cast<std::int64_t>(array.size()), task);
}

}  // namespace assay::python

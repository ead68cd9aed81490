#include "harness/launch/strided_mirror.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/core/layout.hpp"
#include "harness/data/host_tensor.hpp"

namespace assay {
namespace {

TensorSpec with_gaps(TensorSpec spec) {
  spec.shape = {span_of(spec.shape, spec.strides())};
  return spec;
}

}  // namespace

StridedMirror::StridedMirror(Device& device, Guarding guarding, const TensorSpec& spec, Tensor contiguous)
    : device_(&device),
      name_(spec.name),
      strides_(spec.strides()),
      contiguous_strides_(strides_of(spec.shape, Layout::contiguous)),
      memory_(device, guarding, with_gaps(spec), spec.is_written()),
      contiguous_(std::move(contiguous)),
      strided_(element_address(memory_.tensor(), origin_of(spec.shape, strides_)), spec.type, spec.shape) {}

void StridedMirror::copy(const Tensor& target, const Shape& target_strides, const Tensor& source,
                         const Shape& source_strides) const {
  const std::size_t size = size_of(strided_.dtype());
  StridedCopy task{.target = {target.data(), size}, .source = {source.data(), size}, .rank = strides_.size()};
  for (std::size_t axis = 0; axis < task.rank; ++axis)
    task.axes[axis] = {strided_.shape()[axis], target_strides[axis], source_strides[axis]};
  Executor(*device_).for_each(strided_.size(), task);
}

void StridedMirror::load(ReadZones zones) const {
  memory_.set_read_zones(zones);
  memory_.fill(memory_.zone_byte());
  copy(strided_, strides_, contiguous_, contiguous_strides_);
}

void StridedMirror::copy_back() const { copy(contiguous_, contiguous_strides_, strided_, strides_); }

std::optional<std::string> StridedMirror::breach() const {
  if (auto found = memory_.breach()) return found;
  // With the elements overwritten by the gaps' poison, whatever differs from it is a gap that was written.
  const std::shared_ptr<std::byte> poison = device_->allocate(sizeof(double));
  device_->fill(poison.get(), memory_.zone_byte(), sizeof(double));
  copy(strided_, strides_, {poison.get(), strided_.dtype(), {}}, Shape(strides_.size()));
  const std::int64_t written =
      memory_.tensor().size() - device_->find({memory_.tensor(), memory_.zone_byte()}, {}).count;
  copy(strided_, strides_, contiguous_, contiguous_strides_);
  if (written == 0) return std::nullopt;
  return fmt::format("{} writes landed in the gaps of {}, whose strides are [{}]", written, name_,
                     fmt::join(strides_, ","));
}

}  // namespace assay

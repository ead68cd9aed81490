#include "harness/launch/guarded_buffer.hpp"

#include <fmt/format.h>
#include <utility>

namespace assay {
namespace {

constexpr std::size_t guard_bytes = 4096;

// As floats, the first is huge, so a stray read spoils the result, and the second is tiny, so
// even a stray addition changes them. Each tensor's differ, so copying one zone onto another shows too.
constexpr unsigned char read_zone_byte = 0x71;
constexpr unsigned char write_zone_byte = 0x11;
constexpr unsigned char nan_byte = 0xFF;

}  // namespace

GuardedBuffer::GuardedBuffer(Device& device, Guarding guarding, std::string name, std::size_t bytes)
    : device_(&device), name_(std::move(name)), bytes_(bytes), zone_byte_(write_zone_byte - 1) {
  allocate(guarding, 0);
}

GuardedBuffer::GuardedBuffer(Device& device, Guarding guarding, const TensorSpec& tensor, bool for_writing)
    : device_(&device),
      name_(tensor.name),
      bytes_(tensor.bytes()),
      zone_byte_((for_writing ? write_zone_byte : read_zone_byte) + tensor.index % 9) {
  if (!for_writing && is_float(tensor.type)) huge_byte_ = std::exchange(zone_byte_, nan_byte);
  allocate(guarding, tensor.misalign * size_of(tensor.type));
  tensor_ = Tensor(start_, tensor.type, tensor.shape);
}

void GuardedBuffer::allocate(Guarding guarding, std::size_t offset) {
  zone_bytes_ = guarding == Guarding::guarded ? guard_bytes : 0;
  memory_ = device_->allocate(std::max<std::size_t>(offset + zone_bytes_ + bytes_ + zone_bytes_, 1));
  start_ = memory_.get() + offset + zone_bytes_;
  fill_zones();
}

void GuardedBuffer::set_read_zones(ReadZones zones) const {
  if (!huge_byte_) return;
  const unsigned char wanted = zones == ReadZones::nan ? nan_byte : *huge_byte_;
  if (std::exchange(zone_byte_, wanted) != wanted) fill_zones();
}

void GuardedBuffer::fill_zones() const {
  device_->fill(start_ - zone_bytes_, zone_byte_, zone_bytes_);
  device_->fill(start_ + bytes_, zone_byte_, zone_bytes_);
}

void GuardedBuffer::fill(unsigned char byte) const {
  if (*this) device_->fill(start_, byte, bytes_);
}

std::optional<std::string> GuardedBuffer::breach() const {
  if (!*this) return std::nullopt;
  std::vector<unsigned char> zone(zone_bytes_);
  const auto written = [this](unsigned char byte) { return byte != zone_byte_; };
  const std::size_t unit = tensor_ ? size_of(tensor_.dtype()) : 1;
  const auto message = [&](std::size_t distance, std::string_view side) {
    return fmt::format("a write landed {} {}{} {} {}", distance / unit + 1, tensor_ ? "element" : "byte",
                       distance < unit ? "" : "s", side, name_);
  };

  device_->copy(zone.data(), start_ + bytes_, zone_bytes_);
  const std::size_t after = std::find_if(zone.begin(), zone.end(), written) - zone.begin();
  if (after < zone_bytes_) return message(after, "past the end of");
  device_->copy(zone.data(), start_ - zone_bytes_, zone_bytes_);
  const std::size_t before = std::find_if(zone.rbegin(), zone.rend(), written) - zone.rbegin();
  if (before < zone_bytes_) return message(before, "before the start of");
  return std::nullopt;
}

}  // namespace assay

#include "assay/tensor.hpp"

#include <functional>
#include <numeric>
#include <stdexcept>

#include "harness/core/types.hpp"

namespace assay {

std::string_view name_of(DType type) { return type_of(type).name; }
std::size_t size_of(DType type, std::int64_t elements) { return type_of(type).bytes(elements); }
bool is_float(DType type) { return type_of(type).rounding.has_value(); }

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

Tensor::Tensor(void* data, DType type, Shape shape)
    : data_(data), type_(type), shape_(std::move(shape)), size_(element_count(shape_)), present_(true) {}

Tensor Tensor::outline(DType type, Shape shape) {
  Tensor tensor(nullptr, type, std::move(shape));
  tensor.present_ = false;
  return tensor;
}

std::int64_t Tensor::dim(int axis) const { return shape_.at(axis < 0 ? shape_.size() + axis : axis); }

Tensor Tensor::rows(std::int64_t first, std::int64_t count) const {
  if (!present_) return {};
  if (first < 0 || count < 0 || first + count > dim(0)) throw std::out_of_range("rows outside the tensor");
  Shape part = shape_;
  part[0] = count;
  const std::size_t offset = first == 0 ? 0 : bytes() / dim(0) * first;
  return {static_cast<std::byte*>(data_) + offset, type_, std::move(part)};
}

double Tensor::at(std::int64_t index) const { return type_of(type_).convert.load(data_, index); }

void Tensor::set(std::int64_t index, double value) const { type_of(type_).convert.store(data_, index, value); }

void Tensor::require_element(std::size_t bytes, bool integral) const {
  if (!present_ || (bytes == size_of(type_) && (bytes <= 2 || integral != is_float(type_)))) return;
  throw std::invalid_argument("a tensor of " + std::string(name_of(type_)) + " was asked for " + std::to_string(bytes) +
                              (integral ? "-byte integers" : "-byte floats"));
}

}  // namespace assay

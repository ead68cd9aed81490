#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace assay {

enum class DType { f32, f16, bf16, f64, i32, u32, i64 };

std::string_view name_of(DType type);
std::size_t size_of(DType type);
bool is_float(DType type);

using Shape = std::vector<std::int64_t>;

std::int64_t element_count(const Shape& shape);

/// As configs spell it: "8x16", and "" for a scalar.
std::string shape_text(const Shape& shape);

/// A row-major, contiguous view. It owns nothing, and is false when the tensor is absent from a call.
class Tensor {
 public:
  Tensor() = default;
  Tensor(void* data, DType type, Shape shape);

  explicit operator bool() const { return present_; }

  /// Null if the tensor is absent. Throws if `T` is not the element type; any two-byte type fits f16 and bf16.
  template <class T = void>
  [[nodiscard]] T* data() const {
    if constexpr (!std::is_void_v<T>) require_element(sizeof(T), std::is_integral_v<T>);
    return static_cast<T*>(data_);
  }

  [[nodiscard]] DType dtype() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(size_) * size_of(type_); }

  /// A negative axis counts from the end.
  [[nodiscard]] std::int64_t dim(int axis) const;

  /// `count` entries of the first axis.
  [[nodiscard]] Tensor rows(std::int64_t first, std::int64_t count) const;

  /// Element access whatever the type, for tensors in host memory. `set` rounds to nearest, the half types
  /// by way of f32, as a kernel does.
  [[nodiscard]] double at(std::int64_t index) const;
  void set(std::int64_t index, double value) const;

 private:
  void require_element(std::size_t bytes, bool integral) const;

  void* data_ = nullptr;
  DType type_ = DType::f32;
  Shape shape_;
  std::int64_t size_ = 0;
  bool present_ = false;
};

}  // namespace assay

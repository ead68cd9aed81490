#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace assay {

/// e4m3 and e5m2 are FP8, and e8m0 is the power of two that scales a block. e2m1 is FP4: two elements share a byte,
/// the first in its low bits, so a tensor's last axis must be even.
enum class DType { f32, f16, bf16, f64, i32, u32, i64, i8, u8, boolean, e4m3, e5m2, e8m0, e2m1, i16, u16 };

std::string_view name_of(DType type);
/// Rounded up to a byte.
std::size_t size_of(DType type, std::int64_t elements = 1);
bool is_float(DType type);

using Shape = std::vector<std::int64_t>;

std::int64_t element_count(const Shape& shape);

/// As configs spell it: "8x16", and "" for a scalar.
std::string shape_text(const Shape& shape);

/// A row-major view, contiguous unless the variant has asked for other layouts. It owns nothing, and is false when the
/// tensor is absent from a call.
class Tensor {
 public:
  Tensor() = default;
  Tensor(void* data, DType type, Shape shape);

  /// A tensor without data, which is false but knows its type and size.
  static Tensor outline(DType type, Shape shape);

  explicit operator bool() const { return present_; }

  /// Null if the tensor is absent. Throws if `T` is not the element type; any type of their size fits the types of
  /// one and two bytes.
  template <class T = void>
  [[nodiscard]] T* data() const {
    if constexpr (!std::is_void_v<T>) require_element(sizeof(T), std::is_integral_v<T>);
    return static_cast<T*>(data_);
  }

  [[nodiscard]] DType dtype() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_of(type_, size_); }

  /// A negative axis counts from the end.
  [[nodiscard]] std::int64_t dim(int axis) const;

  /// `count` entries of the first axis.
  [[nodiscard]] Tensor rows(std::int64_t first, std::int64_t count) const;

  /// Element access whatever the type, for tensors in host memory. `set` rounds to nearest, as a kernel does: the
  /// half types by way of f32, and FP8 and FP4 with saturation.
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

#pragma once

// Refusing a call's arguments, by name.

#include "assay/kernels/extents.hpp"
#include "kernels/common/arena.hpp"
#include "kernels/runtime/cuda_status.hpp"

#define ASSAY_REQUIRE(holds, cause) \
  if (!(holds)) return ::assay::kernels::Status(::assay::kernels::Status::Code::invalid_argument, __func__, cause)

/// Refuses with `objection` unless that is null.
#define ASSAY_REFUSE(objection) \
  if (const char* objected = (objection)) ASSAY_REQUIRE(false, objected)

#define ASSAY_REQUIRE_TENSOR(name, count) ASSAY_REQUIRE((count) == 0 || args.name != nullptr, #name " is null")

/// For two to six members of `args`.
#define ASSAY_REQUIRE_TENSORS(count, ...) ASSAY_REQUIRE_SIX(count, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__)
#define ASSAY_REQUIRE_SIX(count, a, b, c, d, e, f, ...) \
  ASSAY_REQUIRE_TENSOR(a, count);                       \
  ASSAY_REQUIRE_TENSOR(b, count);                       \
  ASSAY_REQUIRE_TENSOR(c, count);                       \
  ASSAY_REQUIRE_TENSOR(d, count);                       \
  ASSAY_REQUIRE_TENSOR(e, count);                       \
  ASSAY_REQUIRE_TENSOR(f, count)

#define ASSAY_REQUIRE_WORKSPACE(bytes) \
  ASSAY_REQUIRE(holds(workspace, bytes), "the workspace is too small or misaligned")

namespace assay::kernels {

inline constexpr std::int64_t max_elements = std::int64_t{1} << 56;

/// Whether these are the sizes of a tensor that could exist.
inline bool addressable(std::initializer_list<std::int64_t> sizes) {
  std::int64_t room = max_elements;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > room) return false;
    if (size > 0) room /= size;
  }
  return true;
}

inline int element_bytes(FloatType type) { return type == FloatType::f32 ? 4 : 2; }

/// A tensor as [outer, length, inner] around one axis.
struct AxisView {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
  const char* objection = nullptr;  ///< To the shape or the axis

  AxisView(const Extents& shape, int axis) {
    if (shape.rank() > Extents::max_axes) objection = "the shape has more than 8 axes";
    if (axis < -shape.rank() || axis >= shape.rank()) objection = "the axis is not one of the shape's";
    const int along = axis < 0 ? axis + shape.rank() : axis;
    for (int i = 0; i < shape.rank() && objection == nullptr; ++i) {
      if (addressable({outer, length, inner, shape[i]})) {
        (i < along ? outer : i == along ? length : inner) *= shape[i];
      } else {
        objection = "the shape has a negative size, or is too large";
      }
    }
  }

  [[nodiscard]] std::int64_t count() const { return outer * length * inner; }
  [[nodiscard]] std::int64_t lines() const { return outer * inner; }
};

}  // namespace assay::kernels

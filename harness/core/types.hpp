#pragma once

// The table of element types. Whatever differs between types is a column here, so a new type is a new row.

#include <optional>
#include <vector>

#include "assay/op.hpp"

namespace assay {

/// It has 64 bits of mantissa or more on x86-64 and Arm, so it holds every value of every type.
using Exact = long double;

/// Access to the element at an index of an array.
struct Conversions {
  double (*load)(const void* elements, std::int64_t index);
  void (*store)(void* elements, std::int64_t index, double value);
  Exact (*load_exact)(const void* elements, std::int64_t index);
  /// Floats round to nearest. False if the value is beyond the range, or has a fraction that an integer can't keep.
  bool (*store_exact)(void* elements, std::int64_t index, Exact value);
};

/// How a floating-point type rounds.
struct Rounding {
  double ulp;            ///< Relative spacing, at its widest
  double underflow;      ///< Below this, results may be flushed or coarsely rounded
  double max;            ///< The largest finite value
  double sum_roundoff;   ///< The unit roundoff of the type in which kernels compute such results
  double sensitivity;    ///< The relative change that a bound must be able to reject
  float tiny_magnitude;  ///< The scale of "tiny" data
  double least_normal;
  std::optional<Compute> compute;  ///< The arithmetic whose operands have this type. Absent for a type of scales
  bool saturates = false;          ///< Whether a result beyond `max` may be stored as that
  bool has_nan = true;
};

/// DLPack's numbers for the kinds of element.
enum class DlpackCode : std::uint8_t {
  integer = 0,
  unsigned_integer = 1,
  ieee_float = 2,
  bfloat = 4,
  boolean = 6,
  e4m3 = 10,
  e5m2 = 12,
  e8m0 = 14
};

struct ElementType {
  std::optional<DType> dtype;  ///< Absent for a type that only files hold
  std::string_view name;
  std::vector<std::string_view> spellings;  ///< Other names that a config may use
  int bits;
  std::optional<Rounding> rounding;  ///< Absent for integers
  Conversions convert;               ///< Null for bytes of no stated type
  std::string_view npy_code;         ///< Without the mark of byte order
  std::string_view safetensors_code;
  std::optional<DType> dumped_as;  ///< A type that holds the same values, where plain NumPy lacks this one
  std::string_view python_name;    ///< In PyTorch, and in NumPy or ml_dtypes
  DlpackCode dlpack_code = DlpackCode::integer;

  [[nodiscard]] bool is_packed() const { return bits < 8; }
  [[nodiscard]] std::size_t bytes(std::int64_t elements = 1) const { return (elements * bits + 7) / 8; }
};

const std::vector<ElementType>& element_types();
const ElementType& type_of(DType type);

/// Throws for an integer type.
const Rounding& rounding_of(DType type);

/// By any spelling, in any case, and with or without a prefix such as "torch.".
std::optional<DType> dtype_named(std::string_view text);

}  // namespace assay

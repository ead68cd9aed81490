#include "harness/core/types.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>

namespace assay {
namespace {

template <class T>
double load(const void* elements, std::int64_t index) {
  return static_cast<double>(static_cast<const T*>(elements)[index]);
}

template <class T>
void store(void* elements, std::int64_t index, double value) {
  static_cast<T*>(elements)[index] = static_cast<T>(value);
}

template <class T>
Exact load_exact(const void* elements, std::int64_t index) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<const T*>(elements)[index];
  } else {
    return load<T>(elements, index);
  }
}

template <class T>
bool store_exact(void* elements, std::int64_t index, Exact value) {
  if constexpr (std::is_integral_v<T>) {
    const bool in_range = value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
    if (!in_range || value != std::trunc(value)) return false;
    static_cast<T*>(elements)[index] = static_cast<T>(value);
    return true;
  } else {
    store<T>(elements, index, static_cast<double>(value));
    return !std::isinf(load<T>(elements, index)) || std::isinf(value);
  }
}

template <class T>
constexpr Conversions conversions{load<T>, store<T>, load_exact<T>, store_exact<T>};

template <class T>
ElementType integer_type(std::optional<DType> dtype, std::string_view name, std::vector<std::string_view> spellings,
                         std::string_view npy_code, std::string_view safetensors_code) {
  return {.dtype = dtype,
          .name = name,
          .spellings = std::move(spellings),
          .bits = 8 * sizeof(T),
          .convert = conversions<T>,
          .npy_code = npy_code,
          .safetensors_code = safetensors_code};
}

constexpr float squares_fit_f32 = 0x1p-60F;

/// The rows of `DType` come first, in its order.
std::vector<ElementType> make_table() {
  return {
      {.dtype = DType::f32,
       .name = "f32",
       .spellings = {"float32", "fp32", "float", "single"},
       .bits = 32,
       .rounding = Rounding{.ulp = 0x1p-23,
                            .underflow = FLT_MIN,
                            .max = FLT_MAX,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 0.001,
                            .tiny_magnitude = squares_fit_f32},
       .convert = conversions<float>,
       .npy_code = "f4",
       .safetensors_code = "F32"},
      {.dtype = DType::f16,
       .name = "f16",
       .spellings = {"float16", "fp16", "half"},
       .bits = 16,
       .rounding = Rounding{.ulp = 0x1p-10,
                            .underflow = 0x1p-24,
                            .max = 65504,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 0.01,
                            .tiny_magnitude = 0x1p-14F},  // Its least normal number
       .convert = conversions<Eigen::half>,
       .npy_code = "f2",
       .safetensors_code = "F16"},
      {.dtype = DType::bf16,
       .name = "bf16",
       .spellings = {"bfloat16"},
       .bits = 16,
       .rounding = Rounding{.ulp = 0x1p-7,
                            .underflow = FLT_MIN,
                            .max = 0x1.FEp127,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 0.05,
                            .tiny_magnitude = squares_fit_f32},
       .convert = conversions<Eigen::bfloat16>,
       .npy_code = "V2",  // As ml_dtypes saves it
       .safetensors_code = "BF16",
       .dumped_as = DType::f32},
      {.dtype = DType::f64,
       .name = "f64",
       .spellings = {"float64", "fp64", "double"},
       .bits = 64,
       .rounding = Rounding{.ulp = 0x1p-52,
                            .underflow = DBL_MIN,
                            .max = DBL_MAX,
                            .sum_roundoff = 0x1p-53,
                            .sensitivity = 0.001,
                            .tiny_magnitude = squares_fit_f32},
       .convert = conversions<double>,
       .npy_code = "f8",
       .safetensors_code = "F64"},
      integer_type<std::int32_t>(DType::i32, "i32", {"int32", "int"}, "i4", "I32"),
      integer_type<std::uint32_t>(DType::u32, "u32", {"uint32"}, "u4", "U32"),
      integer_type<std::int64_t>(DType::i64, "i64", {"int64", "long"}, "i8", "I64"),
      integer_type<std::int8_t>(std::nullopt, "i8", {}, "i1", "I8"),
      integer_type<std::uint8_t>(std::nullopt, "u8", {}, "u1", "U8"),
      integer_type<std::uint8_t>(std::nullopt, "bool", {}, "b1", "BOOL"),
      integer_type<std::int16_t>(std::nullopt, "i16", {}, "i2", "I16"),
      integer_type<std::uint16_t>(std::nullopt, "u16", {}, "u2", "U16"),
      integer_type<std::uint64_t>(std::nullopt, "u64", {}, "u8", "U64"),
  };
}

}  // namespace

const std::vector<ElementType>& element_types() {
  static const std::vector<ElementType> table = make_table();
  return table;
}

const ElementType& type_of(DType type) { return element_types()[static_cast<std::size_t>(type)]; }

const Rounding& rounding_of(DType type) { return type_of(type).rounding.value(); }

std::optional<DType> dtype_named(std::string_view text) {
  std::string name(text.substr(text.rfind('.') + 1));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  for (const ElementType& type : element_types()) {
    if (type.name == name || std::ranges::count(type.spellings, name) > 0) return type.dtype;
  }
  return std::nullopt;
}

}  // namespace assay

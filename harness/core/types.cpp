#include "harness/core/types.hpp"
#include "harness/core/minifloat.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <atomic>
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

/// Access to formats of one byte, or of half of one.
template <const auto& format, int bits>
struct Codes {
  static constexpr int per_byte = 8 / bits;
  static constexpr unsigned mask = (1U << bits) - 1;

  static double load(const void* elements, std::int64_t index) {
    return format.decode(static_cast<const std::uint8_t*>(elements)[index / per_byte] >> index % per_byte * bits &
                         mask);
  }

  static void store(void* elements, std::int64_t index, double value) {
    std::uint8_t& byte = static_cast<std::uint8_t*>(elements)[index / per_byte];
    if constexpr (per_byte == 1) {
      byte = format.encode(value);
    } else {  // Another thread may be setting the other half
      const auto shift = index % per_byte * bits;
      std::atomic_ref(byte).fetch_and(~(mask << shift));
      std::atomic_ref(byte).fetch_or(format.encode(value) << shift);
    }
  }

  static Exact load_exact(const void* elements, std::int64_t index) { return load(elements, index); }

  static bool store_exact(void* elements, std::int64_t index, Exact exact) {
    const auto value = static_cast<double>(exact);
    store(elements, index, value);
    const double kept = format.decode(format.encode(value));
    if (!std::isfinite(value)) return kept == value || (std::isnan(kept) && std::isnan(value));
    const double largest = format.decode(format.encode(DBL_MAX));
    const bool has_zero_and_sign = format.decode(0) == 0;
    return std::abs(value) <= largest * (1 + 0x1p-5) && (has_zero_and_sign || value > 0);
  }

  static constexpr Conversions conversions{load, store, load_exact, store_exact};
};

void store_truth(void* elements, std::int64_t index, double value) {
  store<std::uint8_t>(elements, index, value != 0 ? 1 : 0);
}

bool store_exact_truth(void* elements, std::int64_t index, Exact value) {
  return (value == 0 || value == 1) && store_exact<std::uint8_t>(elements, index, value);
}

template <class T>
ElementType integer_type(std::optional<DType> dtype, std::string_view name,
                         std::initializer_list<std::string_view> spellings, std::string_view npy_code,
                         std::string_view safetensors_code) {
  return {.dtype = dtype,
          .name = name,
          .spellings = spellings,
          .bits = 8 * sizeof(T),
          .convert = conversions<T>,
          .npy_code = npy_code,
          .safetensors_code = safetensors_code,
          .python_name = dtype ? *spellings.begin() : "",
          .dlpack_code = std::is_signed_v<T> ? DlpackCode::integer : DlpackCode::unsigned_integer};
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
                            .tiny_magnitude = squares_fit_f32,
                            .least_normal = FLT_MIN,
                            .compute = Compute::f32},
       .convert = conversions<float>,
       .npy_code = "f4",
       .safetensors_code = "F32",
       .python_name = "float32",
       .dlpack_code = DlpackCode::ieee_float},
      {.dtype = DType::f16,
       .name = "f16",
       .spellings = {"float16", "fp16", "half"},
       .bits = 16,
       .rounding = Rounding{.ulp = 0x1p-10,
                            .underflow = 0x1p-24,
                            .max = 65504,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 0.01,
                            .tiny_magnitude = 0x1p-14F,
                            .least_normal = 0x1p-14,
                            .compute = Compute::f16},
       .convert = conversions<Eigen::half>,
       .npy_code = "f2",
       .safetensors_code = "F16",
       .python_name = "float16",
       .dlpack_code = DlpackCode::ieee_float},
      {.dtype = DType::bf16,
       .name = "bf16",
       .spellings = {"bfloat16"},
       .bits = 16,
       .rounding = Rounding{.ulp = 0x1p-7,
                            .underflow = FLT_MIN,
                            .max = 0x1.FEp127,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 0.05,
                            .tiny_magnitude = squares_fit_f32,
                            .least_normal = FLT_MIN,
                            .compute = Compute::bf16},
       .convert = conversions<Eigen::bfloat16>,
       .npy_code = "V2",  // As ml_dtypes saves it
       .safetensors_code = "BF16",
       .dumped_as = DType::f32,
       .python_name = "bfloat16",
       .dlpack_code = DlpackCode::bfloat},
      {.dtype = DType::f64,
       .name = "f64",
       .spellings = {"float64", "fp64", "double"},
       .bits = 64,
       .rounding = Rounding{.ulp = 0x1p-52,
                            .underflow = DBL_MIN,
                            .max = DBL_MAX,
                            .sum_roundoff = 0x1p-53,
                            .sensitivity = 0.001,
                            .tiny_magnitude = squares_fit_f32,
                            .least_normal = DBL_MIN,
                            .compute = Compute::f64},
       .convert = conversions<double>,
       .npy_code = "f8",
       .safetensors_code = "F64",
       .python_name = "float64",
       .dlpack_code = DlpackCode::ieee_float},
      integer_type<std::int32_t>(DType::i32, "i32", {"int32", "int"}, "i4", "I32"),
      integer_type<std::uint32_t>(DType::u32, "u32", {"uint32"}, "u4", "U32"),
      integer_type<std::int64_t>(DType::i64, "i64", {"int64", "long"}, "i8", "I64"),
      integer_type<std::int8_t>(DType::i8, "i8", {"int8"}, "i1", "I8"),
      integer_type<std::uint8_t>(DType::u8, "u8", {"uint8"}, "u1", "U8"),
      {.dtype = DType::boolean,
       .name = "bool",
       .spellings = {"boolean"},
       .bits = 8,
       .convert = {load<std::uint8_t>, store_truth, load_exact<std::uint8_t>, store_exact_truth},
       .npy_code = "b1",
       .safetensors_code = "BOOL",
       .python_name = "bool",
       .dlpack_code = DlpackCode::boolean},
      {.dtype = DType::e4m3,
       .name = "e4m3",
       .spellings = {"fp8", "f8", "f8e4m3", "f8_e4m3", "fp8_e4m3", "float8_e4m3", "float8_e4m3fn"},
       .bits = 8,
       .rounding = Rounding{.ulp = 0x1p-3,
                            .underflow = 0x1p-9,
                            .max = 448,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 0.5,
                            .tiny_magnitude = 0x1p-6,
                            .least_normal = 0x1p-6,
                            .compute = Compute::fp8,
                            .saturates = true},
       .convert = Codes<e4m3_format, 8>::conversions,
       .safetensors_code = "F8_E4M3",
       .dumped_as = DType::f32,
       .python_name = "float8_e4m3fn",
       .dlpack_code = DlpackCode::e4m3},
      {.dtype = DType::e5m2,
       .name = "e5m2",
       .spellings = {"f8e5m2", "f8_e5m2", "fp8_e5m2", "float8_e5m2"},
       .bits = 8,
       .rounding = Rounding{.ulp = 0x1p-2,
                            .underflow = 0x1p-16,
                            .max = 57344,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 1,
                            .tiny_magnitude = 0x1p-14,
                            .least_normal = 0x1p-14,
                            .compute = Compute::fp8,
                            .saturates = true},
       .convert = Codes<e5m2_format, 8>::conversions,
       .npy_code = "f1",
       .safetensors_code = "F8_E5M2",
       .dumped_as = DType::f32,
       .python_name = "float8_e5m2",
       .dlpack_code = DlpackCode::e5m2},
      {.dtype = DType::e8m0,
       .name = "e8m0",
       .spellings = {"ue8m0", "f8e8m0", "f8_e8m0", "fp8_e8m0", "float8_e8m0fnu"},
       .bits = 8,
       .rounding = Rounding{.ulp = 0.375,
                            .underflow = 0x1p-127,
                            .max = 0x1p127,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 3,
                            .tiny_magnitude = 1,
                            .least_normal = 0x1p-127,
                            .saturates = true},
       .convert = Codes<e8m0_format, 8>::conversions,
       .safetensors_code = "F8_E8M0",
       .dumped_as = DType::f32,
       .python_name = "float8_e8m0fnu",
       .dlpack_code = DlpackCode::e8m0},
      {.dtype = DType::e2m1,
       .name = "e2m1",
       .spellings = {"fp4", "f4", "f4e2m1", "fp4_e2m1", "float4_e2m1fn", "float4_e2m1fn_x2"},
       .bits = 4,
       .rounding = Rounding{.ulp = 0.25,
                            .underflow = 0.5,
                            .max = 6,
                            .sum_roundoff = 0x1p-24,
                            .sensitivity = 1,
                            .tiny_magnitude = 1,
                            .least_normal = 1,
                            .compute = Compute::fp8,
                            .saturates = true,
                            .has_nan = false},
       .convert = Codes<e2m1_format, 4>::conversions,
       .safetensors_code = "F4",
       .dumped_as = DType::f32,
       .python_name = "float4_e2m1fn_x2"},
      integer_type<std::int16_t>(DType::i16, "i16", {"int16", "short"}, "i2", "I16"),
      integer_type<std::uint16_t>(DType::u16, "u16", {"uint16"}, "u2", "U16"),
      // ml_dtypes saves most of its one-byte types alike, so the tensor's own type says how to read them.
      {.name = "raw bytes", .bits = 8, .npy_code = "V1"},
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

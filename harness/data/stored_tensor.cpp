#include "harness/data/stored_tensor.hpp"

#include <bit>
#include <limits>

#include "harness/support/failure.hpp"
#include "harness/support/parallel.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

using Kind = StoredTensor::Kind;

/// It has 64 bits of mantissa or more on x86-64 and Arm, so it holds every integer and float of a file exactly.
using Exact = long double;

std::int64_t stored_index(const StoredTensor& stored, std::int64_t index) {
  if (!stored.fortran_order) return index;
  std::int64_t position = 0;
  for (std::size_t axis = stored.shape.size(); axis-- > 0;) {
    position = position * stored.shape[axis] + index % stored.shape[axis];
    index /= stored.shape[axis];
  }
  return position;
}

double half_value(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -size : size;
}

Exact value_at(const StoredTensor& stored, std::int64_t index) {
  const int size = stored.element_bytes;
  const int unused_bits = 64 - 8 * size;
  std::uint64_t bits = 0;
  std::memcpy(&bits, stored.bytes.data() + stored_index(stored, index) * size, size);
  if (stored.big_endian) bits = __builtin_bswap64(bits) >> unused_bits;
  if (stored.kind == Kind::unsigned_integer) return static_cast<Exact>(bits);
  if (stored.kind == Kind::signed_integer) {
    return static_cast<Exact>(static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
  }
  if (stored.kind == Kind::brain_float) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
  if (size == 2) return half_value(bits);
  return size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

template <class Integer>
bool store_integer(const Tensor& tensor, std::int64_t index, Exact value) {
  const bool in_range = value >= std::numeric_limits<Integer>::min() && value <= std::numeric_limits<Integer>::max();
  if (!in_range || value != std::trunc(value)) return false;
  static_cast<Integer*>(tensor.data())[index] = static_cast<Integer>(value);
  return true;
}

bool store(const Tensor& tensor, std::int64_t index, Exact value) {
  if (tensor.dtype() == DType::i32) return store_integer<std::int32_t>(tensor, index, value);
  if (tensor.dtype() == DType::u32) return store_integer<std::uint32_t>(tensor, index, value);
  if (tensor.dtype() == DType::i64) return store_integer<std::int64_t>(tensor, index, value);
  tensor.set(index, static_cast<double>(value));
  return !std::isinf(tensor.at(index)) || std::isinf(value);
}

}  // namespace

std::size_t StoredTensor::needed_bytes() const {
  double elements = 1;
  for (const std::int64_t size : shape) elements *= static_cast<double>(std::max<std::int64_t>(size, 1));
  if (elements > 0x1p56) throw bad_input("the shape {} can't fit in any memory", shape_phrase(shape));
  return static_cast<std::size_t>(element_count(shape)) * element_bytes;
}

HostTensor StoredTensor::read_as(DType type, std::string_view name) const {
  static_assert(std::endian::native == std::endian::little);
  HostTensor tensor(type, shape);
  const Matches unfit =
      parallel_find(tensor.size(), [&](std::int64_t i) { return !store(tensor, i, value_at(*this, i)); });
  if (unfit.count > 0) {
    throw bad_input("{} is {}, which {} can't hold", element_text(name, shape, unfit.first),
                    static_cast<double>(value_at(*this, unfit.first)), name_of(type));
  }
  return tensor;
}

}  // namespace assay

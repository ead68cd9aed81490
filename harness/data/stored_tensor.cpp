#include "harness/data/stored_tensor.hpp"

#include <bit>

#include "harness/support/failure.hpp"
#include "harness/support/parallel.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::int64_t stored_index(const StoredTensor& stored, std::int64_t index) {
  if (!stored.fortran_order) return index;
  std::int64_t position = 0;
  for (std::size_t axis = stored.shape.size(); axis-- > 0;) {
    position = position * stored.shape[axis] + index % stored.shape[axis];
    index /= stored.shape[axis];
  }
  return position;
}

/// How a file's elements are read for a tensor of the type `wanted`.
const Conversions& reading_of(const ElementType& stored, const ElementType& wanted) {
  const bool wants_codes = wanted.rounding && wanted.bits <= 8;
  if (stored.convert.load == nullptr) {
    if (wants_codes) return wanted.convert;
    throw bad_input(
        "its elements are bytes of an unnamed type, as ml_dtypes saves FP8 and FP4, but the tensor is {}; "
        "save them as float32",
        wanted.name);
  }
  if (wants_codes && stored.dtype == DType::u8) {
    throw bad_input("its elements are u8, which could be numbers or the codes of {}; save them as float32 or as {}",
                    wanted.name, wanted.name);
  }
  return stored.convert;
}

Exact value_at(const StoredTensor& stored, const Conversions& reading, std::int64_t index) {
  if (stored.type->is_packed()) return reading.load_exact(stored.bytes.data(), index);
  const std::size_t size = stored.type->bytes();
  std::uint64_t bits = 0;
  std::memcpy(&bits, stored.bytes.data() + stored_index(stored, index) * size, size);
  if (stored.big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * size);
  return reading.load_exact(&bits, 0);
}

}  // namespace

std::size_t StoredTensor::needed_bytes() const {
  double elements = 1;
  for (const std::int64_t size : shape) elements *= static_cast<double>(std::max<std::int64_t>(size, 1));
  if (elements > 0x1p56) throw bad_input("the shape {} can't fit in any memory", shape_phrase(shape));
  return type->bytes(element_count(shape));
}

HostTensor StoredTensor::read_as(DType wanted, std::string_view name) const {
  static_assert(std::endian::native == std::endian::little);
  HostTensor tensor(wanted, shape);
  const Conversions& reading = reading_of(*type, type_of(wanted));
  const auto store = type_of(wanted).convert.store_exact;
  const Matches unfit = parallel_find(
      tensor.size(), [&](std::int64_t i) { return !store(tensor.data(), i, value_at(*this, reading, i)); });
  if (unfit.count > 0) {
    throw bad_input("{} is {}, which {} can't hold", element_text(name, shape, unfit.first),
                    static_cast<double>(value_at(*this, reading, unfit.first)), name_of(wanted));
  }
  return tensor;
}

}  // namespace assay

#include "harness/data/host_tensor.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "harness/core/types.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/parallel.hpp"
#include "harness/support/text.hpp"

namespace assay {

std::shared_ptr<std::byte> allocate_host(std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  const bool large = bytes >= 4 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : 256, std::max<std::size_t>(bytes, 1)) != 0) {
    throw OutOfMemory(fmt::format("out of host memory, asking for {}", bytes_text(static_cast<double>(bytes))));
  }
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  auto* start = static_cast<std::byte*>(memory);
  in_pieces(bytes, [&](std::size_t offset, std::size_t count) { std::memset(start + offset, 0, count); });
  return {start, std::free};
}

void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

std::size_t host_memory_bytes() {
  std::size_t bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    std::size_t limit = 0;
    if (std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

HostTensor::HostTensor(DType type, const Shape& shape)
    : OwnedTensor(allocate_host(size_of(type, element_count(shape))), type, shape) {}

void convert_into(const Tensor& from, const Tensor& to) {
  if (from.dtype() == to.dtype()) {
    in_pieces(from.bytes(), [&](std::size_t offset, std::size_t count) {
      std::memmove(static_cast<std::byte*>(to.data()) + offset, static_cast<std::byte*>(from.data()) + offset, count);
    });
  } else {
    const auto load = type_of(from.dtype()).convert.load;
    const auto store = type_of(to.dtype()).convert.store;
    parallel_for(from.size(), [&](std::int64_t i) { store(to.data(), i, load(from.data(), i)); });
  }
}

HostTensor converted(const Tensor& tensor, DType type) {
  HostTensor result(type, tensor.shape());
  convert_into(tensor, result);
  return result;
}

void generate(const Tensor& tensor, const Distribution& distribution, std::uint64_t key, std::int64_t first) {
  if (is_float(tensor.dtype())) {
    const auto store = type_of(tensor.dtype()).convert.store;
    parallel_for(tensor.size(),
                 [&](std::int64_t i) { store(tensor.data(), i, distribution.draw_float(key, first + i)); });
    return;
  }
  with_bits(tensor, [&]<class Bits>(Bits* elements, std::int64_t count) {
    parallel_for(count,
                 [&](std::int64_t i) { elements[i] = static_cast<Bits>(distribution.draw_integer(key, first + i)); });
  });
}

Tensor in_whole_bytes(const Tensor& tensor) {
  if (!type_of(tensor.dtype()).is_packed()) return tensor;
  Shape shape = tensor.shape();
  shape.back() /= 2;
  return {tensor.data(), DType::u8, shape};
}

std::uint64_t hash_of(const Tensor& tensor) {
  return with_bits(tensor, [&](const auto* bits, std::int64_t count) {
    return parallel_sum(count, [&](std::int64_t i) { return hash_term(bits[i], i); });
  });
}

}  // namespace assay

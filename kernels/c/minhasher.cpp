// The C calls on host memory.

#include "assay/kernels/minhasher.hpp"

#include <algorithm>

#include "kernels/c/status.hpp"
#include "kernels/minhash/sizes.hpp"

using namespace assay::kernels;

struct assay_minhasher : MinHasher {};  // NOLINT(readability-identifier-naming): the C header names it.

namespace {

/// No exception may reach a C caller.
template <class Body>
assay_status allocating(const char* call, Body body) {
  try {
    return c::reported(body());
  } catch (const std::bad_alloc&) {
    return c::reported({Status::Code::out_of_memory, call, "there is too little host memory"});
  }
}

template <class Hash>
assay_status hash_rows(const char* call, assay_minhasher* hasher, const HostCsr& matrix, Hash* hashes,
                       int64_t* refused_row) {
  if (hasher == nullptr) return c::refusal(call, "hasher is null");
  const assay_status status = allocating(call, [&] { return hasher->hash(matrix, hashes); });
  if (refused_row != nullptr) *refused_row = hasher->refused_row();
  return status;
}

}  // namespace

assay_status assay_datasketch_tables(int64_t dim, int64_t samples, uint32_t seed, float* tables) {
  if (const char* fault = minhash::table_size_fault(dim, samples)) return c::refusal(__func__, fault);
  if (tables == nullptr) return c::refusal(__func__, "tables is null");
  const int64_t count = dim * samples;
  return c::reported(datasketch_tables(
      {.dim = dim, .samples = samples, .seed = seed, .r = tables, .ln_c = tables + count, .beta = tables + 2 * count}));
}

assay_status assay_philox_tables(int64_t dim, int64_t samples, uint64_t seed, int device, float* tables) {
  if (tables == nullptr) return c::refusal(__func__, "tables is null");
  MinHashTables made;
  const Status status = made.generate_philox(dim, samples, seed, device);
  std::ranges::copy(made.values, tables);
  return c::reported(status);
}

assay_status assay_minhasher_create(int64_t dim, int64_t samples, const float* tables, uint64_t seed,
                                    const int* devices, int device_count, assay_minhasher** hasher) {
  if (const char* fault = minhash::table_size_fault(dim, samples)) return c::refusal(__func__, fault);
  if (devices == nullptr || device_count < 1) return c::refusal(__func__, "there are no devices");
  if (hasher == nullptr) return c::refusal(__func__, "hasher is null");
  return allocating(__func__, [&] {
    const MinHasherOptions options{.devices = {devices, devices + device_count}};
    auto made = std::make_unique<assay_minhasher>();
    const Status status = tables == nullptr
                              ? made->create_seeded(dim, samples, seed, options)
                              : made->create({dim, samples, {tables, tables + 3 * dim * samples}}, options);
    *hasher = status.ok() ? made.release() : nullptr;
    return status;
  });
}

assay_status assay_minhasher_hash(assay_minhasher* hasher, int64_t rows, int64_t nnz, const float* weights,
                                  const int32_t* cols, const int64_t* row_ptr, int32_t* hashes, int64_t* refused_row) {
  return hash_rows(__func__, hasher, {rows, nnz, weights, cols, row_ptr}, hashes, refused_row);
}

assay_status assay_minhasher_hash_wide(assay_minhasher* hasher, int64_t rows, int64_t nnz, const float* weights,
                                       const int32_t* cols, const int64_t* row_ptr, int64_t* hashes,
                                       int64_t* refused_row) {
  return hash_rows(__func__, hasher, {rows, nnz, weights, cols, row_ptr}, hashes, refused_row);
}

void assay_minhasher_destroy(assay_minhasher* hasher) { delete hasher; }

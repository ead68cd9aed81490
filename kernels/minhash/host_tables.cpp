#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "assay/kernels/context.hpp"
#include "assay/kernels/memory.hpp"
#include "assay/kernels/minhasher.hpp"
#include "kernels/minhash/sizes.hpp"
#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels {
namespace {

/// What NumPy writes for any three-axis array: version 1, and a header that ends at byte 128.
constexpr std::string_view npy_start("\x93NUMPY\1\0\x76\0", 10);
constexpr std::size_t npy_header_bytes = 128;
constexpr const char* npy_dictionary =
    "{'descr': '<f4', 'fortran_order': False, 'shape': (3, %" SCNd64 ", %" SCNd64 "), }";

Status make_room(const char* call, MinHashTables& tables) {
  if (const char* fault = minhash::table_size_fault(tables.dim, tables.samples))
    return {Status::Code::invalid_argument, call, fault};
  try {
    tables.values.resize(3 * tables.samples * tables.dim);
    return {};
  } catch (const std::bad_alloc&) {
    return {Status::Code::out_of_memory, call, "the tables don't fit in host memory"};
  }
}

MinHashTablesArgs arguments_for(const MinHashTables& tables, std::uint64_t seed, float* values) {
  const std::int64_t count = tables.samples * tables.dim;
  return {.dim = tables.dim,
          .samples = tables.samples,
          .seed = seed,
          .r = values,
          .ln_c = values + count,
          .beta = values + 2 * count};
}

}  // namespace

Status MinHashTables::generate_datasketch(std::int64_t new_dim, std::int64_t new_samples, std::uint32_t seed) {
  MinHashTables made{new_dim, new_samples, {}};
  ASSAY_TRY(make_room("MinHashTables::generate_datasketch", made));
  ASSAY_TRY(datasketch_tables(arguments_for(made, seed, made.values.data())));
  *this = std::move(made);
  return {};
}

Status MinHashTables::generate_philox(std::int64_t new_dim, std::int64_t new_samples, std::uint64_t seed, int device) {
  MinHashTables made{new_dim, new_samples, {}};
  ASSAY_TRY(make_room("MinHashTables::generate_philox", made));
  Context context;
  DeviceBuffer buffer;
  ASSAY_TRY(context.create(device));
  ASSAY_TRY(buffer.allocate(device, made.values.size() * sizeof(float)));
  ASSAY_TRY(on_device(
      device, [&] { return minhash_tables(arguments_for(made, seed, buffer.data<float>()), {}, context.stream()); }));
  ASSAY_TRY(copy_async(made.values.data(), buffer.data(), buffer.bytes(), context.stream()));
  ASSAY_TRY(context.synchronize());
  *this = std::move(made);
  return {};
}

Status MinHashTables::load(const std::string& path) {
  constexpr const char* call = "MinHashTables::load";
  std::ifstream file(path, std::ios::binary);
  if (!file) return {Status::Code::system_error, call, strerror(errno)};
  std::array<char, npy_header_bytes + 1> header{};
  MinHashTables read;
  if (!file.read(header.data(), npy_header_bytes) || std::string_view(header.data(), npy_start.size()) != npy_start ||
      std::sscanf(header.data() + npy_start.size(), npy_dictionary, &read.samples, &read.dim) != 2 ||
      minhash::table_size_fault(read.dim, read.samples)) {
    return {Status::Code::invalid_argument, call, "not a row-major .npy file of f32 with the shape [3,samples,dim]"};
  }
  const std::uintmax_t bytes = 3 * sizeof(float) * read.samples * read.dim;
  std::error_code ignored;
  if (std::filesystem::file_size(path, ignored) != npy_header_bytes + bytes) {
    return {Status::Code::invalid_argument, call, "the file is truncated, or longer than its shape"};
  }
  ASSAY_TRY(make_room(call, read));
  if (!file.read(reinterpret_cast<char*>(read.values.data()), static_cast<std::streamsize>(bytes))) {
    return {Status::Code::system_error, call, strerror(errno)};
  }
  *this = std::move(read);
  return {};
}

Status MinHashTables::save(const std::string& path) const {
  constexpr const char* call = "MinHashTables::save";
  if (const char* fault = minhash::host_tables_fault(*this)) return {Status::Code::invalid_argument, call, fault};
  std::array<char, npy_header_bytes> dictionary{};
  std::snprintf(dictionary.data(), dictionary.size(), npy_dictionary, samples, dim);
  std::string header = std::string(npy_start) + dictionary.data();
  header.resize(npy_header_bytes - 1, ' ');

  const std::string draft = path + ".partial";  // A failed write must not cost the tables that stored hashes depend on
  std::ofstream file(draft, std::ios::binary);
  file << header << '\n';
  file.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(float)));
  file.close();
  if (file && std::rename(draft.c_str(), path.c_str()) == 0) return {};
  const Status failure(Status::Code::system_error, call, strerror(errno));
  std::remove(draft.c_str());
  return failure;
}

}  // namespace assay::kernels

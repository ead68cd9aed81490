// Divides a matrix between devices by its non-zeros, and each device's rows between its workers as they come free.

#include <mutex>
#include <thread>

#include "kernels/minhash/sizes.hpp"
#include "kernels/minhash/stream_worker.hpp"
#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels {
namespace {

using minhash::RowStatus;
using minhash::StreamWorker;

Status prepare_on(int device, const MinHashTables& tables, MinHashArgs& setting, DeviceBuffer& prepared) {
  Context context;
  DeviceBuffer plain;
  ASSAY_TRY(context.create(device));
  ASSAY_TRY(plain.allocate(device, tables.values.size() * sizeof(float)));
  ASSAY_TRY(prepared.allocate(device, minhash_prepared_bytes(setting)));
  setting.prepared = prepared.as_workspace();
  MinHashArgs args = setting;
  args.r = plain.data<float>();
  args.ln_c = args.r + tables.samples * tables.dim;
  args.beta = args.ln_c + tables.samples * tables.dim;
  ASSAY_TRY(copy_async(plain.data(), tables.values.data(), plain.bytes(), context.stream()));
  ASSAY_TRY(on_device(device, [&] { return minhash_prepare(args, {}, context.stream()); }));
  return context.synchronize();
}

RowStatus check_offsets(const HostCsr& matrix, const void* hashes) {
  const auto refusal = [](const char* cause, std::int64_t row = -1) {
    return RowStatus{{Status::Code::invalid_argument, "MinHasher::hash", cause}, row};
  };
  if (matrix.rows < 0 || matrix.nnz < 0) return refusal("rows or nnz is negative");
  if (matrix.rows == 0) return {};
  if (!matrix.row_ptr || !hashes || (matrix.nnz > 0 && (!matrix.weights || !matrix.cols)))
    return refusal("a pointer is null");
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    if (matrix.row_ptr[row + 1] < matrix.row_ptr[row]) return refusal("row_ptr decreases", row);
    if (matrix.row_ptr[row] < 0 || matrix.row_ptr[row + 1] > matrix.nnz)
      return refusal("row_ptr is outside [0, nnz]", row);
  }
  return {};
}

/// One call's chunks, handed out in order. After a refusal only earlier rows go on, so the first bad row is the one
/// named.
class Job {
 public:
  Job(const HostCsr& matrix, Indices hashes, std::size_t shards)
      : matrix_(matrix), hashes_(hashes), limit_(matrix.rows) {
    const std::int64_t* offsets = matrix.row_ptr;
    const auto share = static_cast<double>(offsets[matrix.rows] - offsets[0]) / static_cast<double>(shards);
    for (std::size_t shard = 0; shard < shards; ++shard) {
      const std::int64_t start = offsets[0] + static_cast<std::int64_t>(share * static_cast<double>(shard));
      next_.push_back(std::lower_bound(offsets, offsets + matrix.rows, start) - offsets);
    }
    ends_.assign(next_.begin() + 1, next_.end());
    ends_.push_back(matrix.rows);
  }

  void serve(std::size_t shard, StreamWorker& worker) {
    std::unique_lock lock(mutex_);
    while (next_[shard] < std::min(ends_[shard], limit_)) {
      const std::int64_t first = next_[shard];
      const std::int64_t end = next_[shard] = worker.chunk_end(matrix_, first, ends_[shard]);
      lock.unlock();
      const RowStatus chunk = worker.hash(matrix_, first, end, hashes_);
      lock.lock();
      if (chunk.status.ok() || chunk.row >= limit_) continue;
      result_ = chunk;
      limit_ = chunk.row;
    }
  }

  [[nodiscard]] RowStatus result() const { return result_; }

 private:
  const HostCsr& matrix_;
  Indices hashes_;
  std::mutex mutex_;
  std::vector<std::int64_t> next_, ends_;
  std::int64_t limit_;
  RowStatus result_;
};

}  // namespace

struct MinHasher::Shard {
  DeviceBuffer prepared;
  std::vector<StreamWorker> workers;
};

MinHasher::MinHasher() = default;
MinHasher::MinHasher(MinHasher&& other) noexcept = default;
MinHasher& MinHasher::operator=(MinHasher&& other) noexcept = default;
MinHasher::~MinHasher() = default;

Status MinHasher::create(const MinHashTables& tables, const MinHasherOptions& options) {
  return create({.dim = tables.dim, .samples = tables.samples}, &tables, options);
}

Status MinHasher::create_seeded(std::int64_t dim, std::int64_t samples, std::uint64_t seed,
                                const MinHasherOptions& options) {
  return create({.dim = dim, .samples = samples, .seed = seed}, nullptr, options);
}

Status MinHasher::create(const MinHashArgs& setting, const MinHashTables* tables, const MinHasherOptions& options) {
  const char* fault =
      tables ? minhash::host_tables_fault(*tables) : minhash::table_size_fault(setting.dim, setting.samples);
  if (options.devices.empty()) fault = "devices is empty";
  if (options.lanes_per_device < 1 || options.lanes_per_device > 256) fault = "lanes_per_device must be from 1 to 256";
  if (options.chunk_entries < 1 || options.chunk_entries > INT32_MAX)
    fault = "chunk_entries must be from 1 to 2^31 - 1";
  if (fault) return {Status::Code::invalid_argument, "MinHasher::create", fault};

  std::vector<Shard> shards;
  for (const int device : options.devices) {
    Shard& shard = shards.emplace_back();
    MinHashArgs own = setting;
    if (tables) ASSAY_TRY(prepare_on(device, *tables, own, shard.prepared));
    shard.workers.resize(options.lanes_per_device);
    for (StreamWorker& worker : shard.workers)
      ASSAY_TRY(worker.create(device, own, tables == nullptr, options.chunk_entries));
  }
  shards_ = std::move(shards);
  return {};
}

Status MinHasher::hash(const HostCsr& matrix, Indices hashes) {
  RowStatus result = check_offsets(matrix, hashes);
  if (shards_.empty()) result = {{Status::Code::invalid_argument, "MinHasher::hash", "the hasher was never created"}};
  if (result.status.ok() && matrix.rows > 0) {
    Job job(matrix, hashes, shards_.size());
    try {
      std::vector<std::jthread> threads;
      for (std::size_t shard = 0; shard < shards_.size(); ++shard) {
        for (StreamWorker& worker : shards_[shard].workers)
          threads.emplace_back(&Job::serve, &job, shard, std::ref(worker));
      }
    } catch (const std::system_error&) {
      result = {{Status::Code::system_error, "MinHasher::hash", "can't start a thread"}};
    }
    if (result.status.ok()) result = job.result();
  }
  refused_row_ = result.row;
  return result.status;
}

}  // namespace assay::kernels

// The public calls on device memory: argument checks and the choice of algorithm.

#include "kernels/common/arena.hpp"
#include "kernels/minhash/sampling.cuh"
#include "kernels/minhash/sizes.hpp"

namespace assay::kernels {
namespace {

using namespace minhash;

const char* size_fault(const MinHashArgs& args) {
  constexpr std::int64_t limit = std::int64_t{1} << 40;
  if (args.rows < 0 || args.rows > limit) return "rows must be from 0 to 2^40";
  if (args.nnz < 0 || args.nnz > limit) return "nnz must be from 0 to 2^40";
  return table_size_fault(args.dim, args.samples);
}

const char* prepared_fault(const MinHashArgs& args) {
  return holds(args.prepared, minhash_prepared_bytes(args))
             ? nullptr
             : "prepared must hold minhash_prepared_bytes(), aligned to 16";
}

const char* memory_fault(const MinHashArgs& args, bool seeded, Workspace workspace) {
  if (!args.row_ptr) return "row_ptr is null";
  if (args.nnz > 0 && (!args.weights || !args.cols)) return "weights or cols is null";
  if (!args.hashes) return "hashes is null";
  if (!holds(workspace, minhash_workspace_bytes(args)))
    return "workspace must hold minhash_workspace_bytes(), aligned to 16";
  if (seeded) return nullptr;
  return args.algorithm == MinHashAlgorithm::simple ? tables_fault(args) : prepared_fault(args);
}

Status hash(const char* call, const MinHashArgs& args, bool seeded, Workspace workspace, Stream stream) {
  const char* fault = size_fault(args);
  if (!fault && args.rows * args.samples == 0) return {};
  if (!fault) fault = memory_fault(args, seeded, workspace);
  if (fault) return {Status::Code::invalid_argument, call, fault};
  Launcher launcher(call, stream);
  if (args.algorithm == MinHashAlgorithm::simple) {
    hash_simply(args, seeded, launcher);
  } else {
    (seeded ? hash_from_seed : hash_from_sorted_tables)(args, static_cast<Pick*>(workspace.data), launcher);
  }
  return launcher.status();
}

bool is_tuned_and_sound(const MinHashArgs& args) {
  return args.algorithm == MinHashAlgorithm::tuned && !size_fault(args);
}

}  // namespace

Status minhash_tables(const MinHashTablesArgs& args, Workspace /*workspace*/, Stream stream) {
  if (const char* fault = tables_fault(args)) return {Status::Code::invalid_argument, "minhash_tables", fault};
  Launcher launcher("minhash_tables", stream);
  write_philox_tables(args, launcher);
  return launcher.status();
}

std::size_t minhash_workspace_bytes(const MinHashArgs& args) {
  return is_tuned_and_sound(args) ? partial_picks_bytes(args) : 0;
}
std::size_t minhash_prepared_bytes(const MinHashArgs& args) {
  return is_tuned_and_sound(args) ? sorted_tables_bytes(args) : 0;
}

Status minhash_prepare(const MinHashArgs& args, Workspace /*workspace*/, Stream stream) {
  for (const char* fault : {size_fault(args), tables_fault(args), prepared_fault(args)}) {
    if (fault) return {Status::Code::invalid_argument, "minhash_prepare", fault};
  }
  Launcher launcher("minhash_prepare", stream);
  if (args.algorithm == MinHashAlgorithm::tuned) sort_tables(args, launcher);
  return launcher.status();
}

Status weighted_minhash(const MinHashArgs& args, Workspace workspace, Stream stream) {
  return hash("weighted_minhash", args, false, workspace, stream);
}

Status weighted_minhash_seeded(const MinHashArgs& args, Workspace workspace, Stream stream) {
  return hash("weighted_minhash_seeded", args, true, workspace, stream);
}

}  // namespace assay::kernels

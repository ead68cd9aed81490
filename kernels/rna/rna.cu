// The public calls of both losses: argument checks and the choice of algorithm.

#include "assay/kernels/rnnt.hpp"
#include "kernels/common/arena.hpp"
#include "kernels/rna/algorithm.cuh"

namespace assay::kernels {
namespace {

using rna::Halves;
using rna::Loss;
using rna::size_fault;

rna::Algorithm algorithm_of(const Loss& args) {
  return args.algorithm == RnaAlgorithm::simple ? rna::simple_algorithm() : rna::tuned_algorithm();
}

std::size_t saved_bytes(const Loss& args) { return size_fault(args) ? 0 : algorithm_of(args).saved_bytes(args); }

std::size_t workspace_bytes(const Loss& args) {
  return size_fault(args) ? 0 : algorithm_of(args).scratch_bytes(args) + saved_bytes(args);
}

const char* memory_fault(const Loss& args, Halves halves, bool uses_saved, Workspace workspace) {
  if (!args.scores && args.max_frames > 0) return "scores is null";
  if (const char* fault = rna::missing_sequences(args)) return fault;
  if (!args.costs && halves.forward) return "costs is null";
  if (!holds(workspace, workspace_bytes(args))) return "workspace must hold the workspace_bytes, aligned to 16";
  if (uses_saved && !holds(args.saved, saved_bytes(args))) return "saved must hold the saved_bytes, aligned to 16";
  return nullptr;
}

Status run(const char* call, const Loss& args, Halves halves, bool uses_saved, Workspace workspace, Stream stream) {
  const char* fault = size_fault(args);
  if (!fault && args.batch == 0) return {};
  if (!fault) fault = memory_fault(args, halves, uses_saved, workspace);
  if (fault) return {Status::Code::invalid_argument, call, fault};

  halves.backward = halves.backward && args.d_scores != nullptr;
  if (!halves.forward && !halves.backward) return {};
  const rna::Algorithm algorithm = algorithm_of(args);
  void* saved = uses_saved ? args.saved.data : static_cast<std::byte*>(workspace.data) + algorithm.scratch_bytes(args);
  Launcher launcher(call, stream);
  algorithm.run(args, halves, saved, workspace.data, launcher);
  return launcher.status();
}

Loss rna_of(const RnaArgs& args) { return {args, true}; }
Loss rnnt_of(const RnntArgs& args) { return {args, false}; }

}  // namespace

const char* rna::size_fault(const Loss& args) {
  constexpr std::int64_t limit = std::int64_t{1} << 27;  // A row's bytes, and sums of sizes, then fit an int
  const bool gathered = args.kind == RnaScores::gathered;
  const std::int64_t vocab = gathered ? 2 : args.vocab;
  if (args.batch < 0 || args.batch > limit) return "batch must be from 0 to 2^27";
  if (args.max_frames < 0 || args.max_frames > limit) return "max_frames must be from 0 to 2^27";
  if (args.max_labels < 0 || args.max_labels > limit) return "max_labels must be from 0 to 2^27";
  if (vocab < 1 || vocab > limit) return "vocab must be from 1 to 2^27";
  if (!gathered && (args.blank < 0 || args.blank >= vocab)) return "blank must be from 0 to vocab - 1";
  const double elements = static_cast<double>(args.batch) * (args.max_frames + 1) * (args.max_labels + 1) * vocab;
  return elements > 0x1p50 ? "the scores must have at most 2^50 elements" : nullptr;
}

const char* rna::missing_sequences(const Loss& args) {
  if (!args.labels && args.max_labels > 0 && args.kind != RnaScores::gathered) return "labels is null";
  if (!args.frame_lengths) return "frame_lengths is null";
  return !args.label_lengths ? "label_lengths is null" : nullptr;
}

std::size_t rna_saved_bytes(const RnaArgs& args) { return saved_bytes(rna_of(args)); }
std::size_t rna_workspace_bytes(const RnaArgs& args) { return workspace_bytes(rna_of(args)); }

Status rna_loss_forward(const RnaArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, rna_of(args), {true, false}, args.saved.data != nullptr, workspace, stream);
}

Status rna_loss_backward(const RnaArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, rna_of(args), {false, true}, true, workspace, stream);
}

Status rna_loss_fused(const RnaArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, rna_of(args), {true, true}, false, workspace, stream);
}

std::size_t rnnt_saved_bytes(const RnntArgs& args) { return saved_bytes(rnnt_of(args)); }
std::size_t rnnt_workspace_bytes(const RnntArgs& args) { return workspace_bytes(rnnt_of(args)); }

Status rnnt_loss_forward(const RnntArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, rnnt_of(args), {true, false}, args.saved.data != nullptr, workspace, stream);
}

Status rnnt_loss_backward(const RnntArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, rnnt_of(args), {false, true}, true, workspace, stream);
}

Status rnnt_loss_fused(const RnntArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, rnnt_of(args), {true, true}, false, workspace, stream);
}

}  // namespace assay::kernels

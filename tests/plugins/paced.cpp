// Variants that take SLOWDOWN longer than they need to. Two builds of this plugin are a gate's two sides.

#include <thread>

#include "assay/assay.hpp"

#ifdef WITH_RNA_KERNELS
#include "paced.hpp"
#endif

namespace paced {
namespace {

using assay::Call;

// On the CPU the difference is fourfold, so that no load on the machine can hide it.
ASSAY_OP("nap", [](assay::OpBuilder& op) {
  const auto y = op.output("y", {});
  op.reference([=](const Call& call) { call[y].set(0, 1); });
  const assay::Hook nap = [=](const Call& call) {
    std::this_thread::sleep_for(std::chrono::milliseconds(SLOWDOWN > 0 ? 8 : 2));
    call[y].set(0, 1);
  };
  op.variant("asleep").on_cpu().forward(nap);
  if (SLOWDOWN > 0) op.variant("only_when_slowed").on_cpu().forward(nap);
});

#ifdef WITH_RNA_KERNELS
assay::kernels::RnaArgs arguments(const Call& call) {
  const assay::Tensor& scores = call["log_probs"];
  return {.kind = assay::kernels::RnaScores::gathered,
          .batch = scores.dim(0),
          .max_frames = scores.dim(1),
          .max_labels = scores.dim(2) - 1,
          .scores = scores.data<float>(),
          .frame_lengths = call["frame_lengths"].data<std::int32_t>(),
          .label_lengths = call["label_lengths"].data<std::int32_t>(),
          .costs = call["costs"].data<float>(),
          .d_costs = call["d_costs"].data<float>(),
          .d_scores = call["d_log_probs"].data()};
}

ASSAY_EXTEND_OP("rna_loss_gathered", [](assay::OpBuilder& op) {
  for (const auto& [name, slowdown] : {std::pair<const char*, double>{"paced", SLOWDOWN}, {"slowed", 0.06}}) {
    const assay::Hook hook = [slowdown = slowdown](const Call& call) {
      stretched_loss(arguments(call), {call.workspace().data, call.workspace().size}, call.stream(), slowdown);
    };
    op.variant(name).forward(hook).fused(hook).workspace(
        [](const Call& call) { return rna_workspace_bytes(arguments(call)); });
  }
});
#endif

}  // namespace
}  // namespace paced

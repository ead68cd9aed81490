// Small ops for the parts of the API that the built-in ones don't use.

#include "assay/assay.hpp"
#include "assay/eigen.hpp"

namespace {

using assay::Call;
using assay::DType;
using assay::OpBuilder;

// Has a kink at 1, where tied data sits exactly.
ASSAY_OP("hinge", [](OpBuilder& op) {
  const assay::Dims shape = op.shape("shape", {16, 64});
  const auto x = op.input("x", shape);
  const auto y = op.output("y", shape).scale(assay::Scale::exact);
  op.reference([=](const Call& call) { as_row(call[y]) = as_row(call[x]).max(1.0); });
  op.backward_reference(
      [=](const Call& call) { as_row(call[x.grad()]) = (as_row(call[x]) > 1).select(as_row(call[y.grad()]), 0); });
});

ASSAY_OP("accumulate", [](OpBuilder& op) {
  const assay::Size n = op.size("n", 100);
  const double alpha = op.real("alpha", 1);
  const bool negate = op.flag("negate", false);
  const auto x = op.input("x", {n});
  const auto bias = op.input("bias", {n}).optional();
  const auto y = op.in_out("y", {n});
  op.reference([=](const Call& call) {
    as_row(call[y]) += (negate ? -alpha : alpha) * as_row(call[x]);
    if (call[bias]) as_row(call[y]) += as_row(call[bias]);
  });
});

// -1 is a right value here, and also the first poison.
ASSAY_OP("copy_ids", [](OpBuilder& op) {
  const assay::Size n = op.size("n", 100);
  const auto ids = op.input("ids", {n}, DType::i32).indices(-1, 3);
  const auto copied = op.output("copied", {n}, DType::i32);
  const auto copy = [=](const Call& call, bool padding_too) {
    for (std::int64_t i = 0; i < call[ids].size(); ++i) {
      if (padding_too || call[ids].at(i) >= 0) call[copied].set(i, call[ids].at(i));
    }
  };
  op.reference([=](const Call& call) { copy(call, true); });
  op.variant("cpu_skips_padding").on_cpu().forward([=](const Call& call) { copy(call, false); });
});

// Gives the bytes of an element of each input, as the reference receives it.
ASSAY_OP("element_bytes", [](OpBuilder& op) {
  const auto x = op.input("x", {8}, DType::f16);
  const auto table = op.input("table", {8}, DType::f16).unwidened();
  const auto bytes = op.output("bytes", {2}, DType::i32);
  op.reference([=](const Call& call) {
    call[bytes].set(0, static_cast<double>(call[x].bytes()) / 8);
    call[bytes].set(1, static_cast<double>(call[table].bytes()) / 8);
  });
  op.variant("cpu_double_and_half").on_cpu().forward([=](const Call& call) {
    call[bytes].set(0, 8);
    call[bytes].set(1, 2);
  });
});

ASSAY_OP("loose_bound", [](OpBuilder& op) {
  const auto x = op.input("x", {op.size("n", 100)});
  const auto y = op.output("y", x.shape()).scale(assay::Scale::reference);
  op.reference([=](const Call& call) {
    as_row(call[y]) = as_row(call[x]);
    as_row(call.magnitude(y)) = 1e4;
  });
});

/// The RNA loss of full-length samples with no labels, which is a plain sum.
void blanks_only(const Call& call, double backward_error, double gradient_factor) {
  const assay::Tensor& scores = call["log_probs"];
  const std::int64_t frames = scores.dim(1);
  for (std::int64_t n = 0; n < scores.dim(0); ++n) {
    double cost = 0;
    for (std::int64_t cell = n * frames; cell < (n + 1) * frames; ++cell) {
      cost -= scores.at(2 * cell);
      if (call.pass() == assay::Pass::forward) continue;
      call["d_log_probs"].set(2 * cell, -gradient_factor * call["d_costs"].at(n));
      call["d_log_probs"].set(2 * cell + 1, 0);
    }
    call["costs"].set(n, cost);
    if (call["backward_costs"]) call["backward_costs"].set(n, cost + backward_error);
  }
}

ASSAY_EXTEND_OP("rna_loss_gathered", [](OpBuilder& op) {
  const bool has_labels = op.size("max_labels", 0) > 0;
  const auto add = [&](const char* name, double backward_error, double gradient_factor) {
    const assay::Hook hook = [=](const Call& call) { blanks_only(call, backward_error, gradient_factor); };
    op.variant(name).on_cpu().forward(hook).fused(hook).supports(
        [=](const Call&) { return has_labels ? std::optional<std::string>("has labels") : std::nullopt; });
  };
  add("cpu_blanks_only", 0, 1);
  add("cpu_recursions_disagree", 0.01, 1);
  add("cpu_posteriors_leak", 0, 0.999);
});

}  // namespace

// The ops behind the stored config and report beside it, which it replays.

#include <assay/assay.hpp>
#include <assay/eigen.hpp>
#include <cmath>
#include <cstring>

namespace {

using assay::Call;
using assay::DType;
using assay::Scale;

// y = factor x scales[pick] + bias, and whether each row's first result is positive.
ASSAY_OP("v1_scale", [](assay::OpBuilder& op) {
  op.summary("Scales each row");
  op.dtypes({DType::f32, DType::bf16});
  const assay::Size rows = op.size("rows", 6);
  const assay::Size columns = op.size("columns", 20, 1);
  const std::int64_t choices = op.integer("choices", 3);
  const double factor = op.real("factor", 1) * (op.flag("negate", false) ? -1 : 1);
  const double spread = op.choice("spread", {"narrow", "wide"}) == "wide" ? 4 : 1;
  op.require(choices > 0, "choices", "must be positive");

  const auto x = op.input("x", {rows, columns}).normal(0, spread);
  const auto picks = op.input("picks", {rows}, DType::i32).indices(0, choices);
  const auto scales = op.input("scales", {choices}, op.dtype()).uniform(1, 2).no_gradient();
  const auto bias = op.input("bias", {columns}).optional().no_gradient();
  const auto y = op.output("y", x.shape()).scale(Scale::row).terms(2).may_overwrite(x);
  op.independent_rows({x, picks, y});
  op.work([=](const Call& call) { return assay::Work{2.0 * call[x].bytes(), 0, assay::Work::Unit::f32}; });

  const auto apply = [=](const Call& call, const assay::Tensor& from, const assay::Tensor& to, bool biased) {
    for (std::int64_t i = 0; i < from.size(); ++i) {
      const double scale = call[scales].at(call[picks].data<std::int32_t>()[i / from.dim(-1)]);
      to.set(i, factor * scale * from.at(i) + (biased && call[bias] ? call[bias].at(i % from.dim(1)) : 0));
    }
  };
  const assay::Hook forward = [=](const Call& call) { apply(call, call[x], call[y], true); };
  const assay::Hook backward = [=](const Call& call) { apply(call, call[y.grad()], call["d_x"], false); };
  op.reference(forward);
  op.backward_reference(backward);
  const assay::ByteCount some = [](const Call&) { return std::size_t{16}; };
  op.variant("host")
      .on_cpu()
      .deterministic()
      .prepare([](const Call& call) { std::memset(call.prepared().data, 0, call.prepared().size); }, some)
      .workspace(some)
      .saved(some)
      .forward([=](const Call& call) {
        for (const assay::Bytes bytes : {call.workspace(), call.saved()}) std::memset(bytes.data, 0, bytes.size);
        forward(call);
      })
      .backward(backward)
      .fused([=](const Call& call) {
        forward(call);
        if (call.pass() == assay::Pass::train && call.stream() == nullptr) backward(call);
      });
});

// total += the sum of the weights that are finite, and the number of those above a half.
ASSAY_OP("v1_total", [](assay::OpBuilder& op) {
  op.dtypes({DType::f32});
  const auto weights = op.input("weights", op.shape("shape", {4, 9})).allow_infinity(INFINITY);
  weights.fill([](const Call&, const assay::Tensor& values, assay::Random& random) {
    for (std::int64_t i = 0; i < values.size(); ++i) {
      values.set(i, random.integer(0, 1) == 0 ? random.uniform() : std::abs(random.normal()));
    }
  });
  weights.validate([=](const Call& call) -> std::optional<assay::BadValue> {
    if (call[weights].size() > 0 && call[weights].at(0) < 0) return assay::BadValue{0, "is negative"};
    return std::nullopt;
  });
  const auto total = op.in_out("total", {op.given("total").value_or(assay::Shape{1})[0]}).scale(Scale::reference);
  const auto large = op.output("large", {1}, DType::i64).near_ties([](const Call&, const assay::Tensor&, std::int64_t) {
    return false;
  });
  const auto count = op.output("count", {1}, DType::i64).diagnostic();
  op.reference([=](const Call& call) {
    const auto all = assay::as_rows(call[weights]);
    const double sum = all.isFinite().select(all, 0).sum();
    if (call.magnitude(total)) assay::as_row(call.magnitude(total)) = assay::as_row(call[total]).abs() + sum;
    assay::as_row(call[total]) += sum;
    call[large].set(0, static_cast<double>((all > 0.5).count()));
    if (call[count]) call[count].set(0, static_cast<double>(assay::element_count(call[weights].shape())));
  });
  op.invariant("large weights are among all", [=](const Call& call) -> std::optional<std::string> {
    if (call[large].at(0) <= call[count].at(0) && call.bound(total).at(0) >= 0) return std::nullopt;
    return std::string(assay::name_of(call[large].dtype())) + " " + assay::shape_text(call[large].shape());
  });
});

ASSAY_EXTEND_OP("v1_total", [](assay::OpBuilder& op) {
  const auto weights = op.tensor("weights");
  op.variant("declines").on_cpu().forward([](const Call&) {}).supports([=](const Call& call) {
    return std::optional(std::to_string(assay::size_of(call[weights].dtype())) + " bytes are too many");
  });
});

}  // namespace

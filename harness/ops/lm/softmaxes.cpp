#include <array>

#include "assay/kernels/softmax.hpp"
#include "harness/ops/lm/inputs.hpp"
#include "reference/tensor.hpp"

namespace assay::ops {
namespace {

using kernels::SoftmaxPath;

constexpr std::array softmax_paths{std::pair{"tuned", SoftmaxPath::automatic},
                                   std::pair{"portable", SoftmaxPath::portable}};

/// An op's first input, [...,columns], and its segments if it has any.
struct ScoreRows {
  TensorRef scores;
  Shape leading;
  std::int64_t rows, columns;
  std::optional<TensorRef> segments;

  ScoreRows(OpBuilder& op, const std::string& name, bool segmented)
      : scores(segmented ? matrix_input(op, name, {60, 40}) : op.input(name, tensor_shape(op, {60, 300}, 1))),
        leading(scores.shape().begin(), scores.shape().end() - 1),
        rows(element_count(leading)),
        columns(scores.shape().back()) {
    op.require(columns < 1 << 30, "shape", "must have fewer than 2^30 columns");
    if (!segmented) return;
    const std::int64_t outputs =
        op.given("segments") ? INT32_MAX : std::min<std::int64_t>(INT32_MAX, 7 * columns + columns / 2);
    segments = segments_input(op, rows, outputs, columns);
  }

  void share_rows_with(OpBuilder& op, std::vector<TensorRef> others) const {
    others.push_back(scores);
    if (segments) others.push_back(*segments);
    if (!leading.empty()) op.independent_rows(others);
  }

  [[nodiscard]] reference::Segments segments_in(const Call& call) const {
    return segments ? segments_of(call[*segments]) : reference::Segments();
  }

  /// With segments, they are columns of the whole vocabulary that lie in their row's segment.
  TensorRef declare_targets(OpBuilder& op) const {
    const TensorRef targets = op.input("targets", leading, DType::i32);
    if (!segments) return targets.indices(-1, columns);
    targets.fill([self = *this](const Call& earlier, const Tensor& values, Random& random) {
      const reference::Segments spans = self.segments_in(earlier);
      for (std::int64_t row = 0; row < values.size(); ++row) {
        const std::int64_t within = random.integer(-1, spans.count(row, 0) - 1);
        values.set(row, static_cast<double>(within < 0 ? -1 : spans.first(row) + within));
      }
    });
    return targets.validate([self = *this, targets](const Call& call) -> std::optional<BadValue> {
      const reference::Segments spans = self.segments_in(call);
      for (std::int64_t row = 0; row < self.rows; ++row) {
        const std::int64_t target = call[targets].data<std::int32_t>()[row];
        if (target == -1 || (target >= spans.first(row) && target < spans.first(row) + spans.count(row, 0))) continue;
        return BadValue{row, "must be -1, or among the " + std::to_string(spans.count(row, 0)) +
                                 " columns of its segment, from " + std::to_string(spans.first(row))};
      }
      return std::nullopt;
    });
  }

  template <class Args>
  [[nodiscard]] Args arguments(const Call& call) const {
    return {
        .type = float_type(call[scores].dtype()), .rows = rows, .columns = columns, .segments = segments_in(call).data};
  }
};

void declare_softmax(OpBuilder& op, bool segmented) {
  const ScoreRows in(op, "x", segmented);
  const auto x = in.scores.allow_infinity(-INFINITY);
  const auto y = op.output("y", tensor_shape(op, {})).terms(in.columns + 4).scale(Scale::reference).may_overwrite(x);
  const auto d_x = x.grad().terms(in.columns + 4).scale(Scale::reference).may_overwrite(y.grad());
  in.share_rows_with(op, {y});
  op.reference([=](const Call& call) {
    reference::softmax(as_rows(call[x]), in.segments_in(call), as_rows(call[y]), as_rows(call.magnitude(y)));
  });
  op.backward_reference([=](const Call& call) {
    reference::softmax_backward(as_rows(call[x]), in.segments_in(call), as_rows(call[y]), as_rows(call[y.grad()]),
                                as_rows(call[d_x]), as_rows(call.magnitude(d_x)));
  });
  for (const auto& [name, forced] : softmax_paths) {
    const auto args = [=, path = forced](const Call& call) {
      auto made = in.arguments<kernels::SoftmaxArgs>(call);
      made.path = path;
      made.x = call[x].data();
      made.y = call[y].data();
      made.d_y = call[y.grad()].data();
      made.d_x = call[d_x].data();
      return made;
    };
    op.variant(name)
        .deterministic()
        .forward(library_call(ASSAY_KERNEL(softmax), args))
        .backward(library_call(ASSAY_KERNEL(softmax_backward), args))
        .workspace(library_bytes(ASSAY_KERNEL(softmax_workspace_bytes), args));
  }
}

ASSAY_OP("softmax", [](OpBuilder& op) {
  op.summary("Softmax along the last axis");
  op.allow_nan();
  declare_softmax(op, false);
});

ASSAY_OP("segment_softmax", [](OpBuilder& op) {
  op.summary("Softmax over each row's count of columns, and 0 beyond");
  op.allow_nan();
  declare_softmax(op, true);
});

ASSAY_OP("softmax_cross_entropy", [](OpBuilder& op) {
  op.summary("losses = -ln(softmax(logits)[target]), over each row's segment if segmented");
  op.allow_nan();
  layout_param(op);  // An op has the same parameters in every case
  const ScoreRows in(op, "logits", wants_tensor(op, "segmented", "segments"));
  const auto logits = in.scores.allow_infinity(-INFINITY);
  const auto targets = in.declare_targets(op);
  const auto losses = op.output("losses", in.leading, DType::f32).terms(in.columns + 4).scale(Scale::reference);
  const auto d_logits = logits.grad().terms(in.columns + 4).scale(Scale::reference).may_overwrite(logits);
  in.share_rows_with(op, {targets, losses});
  op.reference([=](const Call& call) {
    reference::cross_entropy<double>(as_rows(call[logits]), in.segments_in(call), call[targets].data<std::int32_t>(),
                                     call[losses].data<double>(), nullptr, as_rows({}), as_rows({}));
    as_row(call.magnitude(losses)) = 1;  // The sum under the logarithm is at least that
    for (std::int64_t row = 0; call.magnitude(losses) && row < call[losses].size(); ++row) {
      if (!std::isnan(call[losses].at(row))) continue;
      const auto target = call[targets].data<std::int32_t>()[row] - in.segments_in(call).first(row);
      if (as_rows(call[logits])(row, target) == -INFINITY) call.magnitude(losses).set(row, unspecified);
    }
  });
  op.backward_reference([=](const Call& call) {
    reference::cross_entropy<double>(as_rows(call[logits]), in.segments_in(call), call[targets].data<std::int32_t>(),
                                     nullptr, call[losses.grad()].data<double>(), as_rows(call[d_logits]),
                                     as_rows(call.magnitude(d_logits)));
    for (std::int64_t row = 0; call.magnitude(d_logits) && row < call[losses].size(); ++row) {
      if (std::isnan(call[losses].at(row)))
        as_rows(call.magnitude(d_logits)).row(row).head(in.segments_in(call).count(row, in.columns)) = unspecified;
    }
  });
  for (const auto& [name, forced] : softmax_paths) {
    const auto args = [=, path = forced](const Call& call) {
      auto made = in.arguments<kernels::CrossEntropyArgs>(call);
      made.path = path;
      made.logits = call[logits].data();
      made.targets = call[targets].data<std::int32_t>();
      made.losses = call[losses].data<float>();
      made.d_losses = call[losses.grad()].data<float>();
      made.d_logits = call[d_logits].data();
      return made;
    };
    op.variant(name)
        .deterministic()
        .forward(library_call(ASSAY_KERNEL(softmax_cross_entropy), args))
        .backward(library_call(ASSAY_KERNEL(softmax_cross_entropy_backward), args))
        .fused(library_call(ASSAY_KERNEL(softmax_cross_entropy_fused), args))
        .workspace(library_bytes(ASSAY_KERNEL(softmax_cross_entropy_workspace_bytes), args));
  }
});

void declare_loss(OpBuilder& op, bool segmented) {
  const ScoreRows in(op, "probs", segmented);
  const auto probs = in.scores.uniform(0, 1);
  const auto targets = in.declare_targets(op);
  const auto losses = op.output("losses", in.leading, DType::f32).terms(1).scale(Scale::element);
  const auto grad = op.output("grad", tensor_shape(op, {}))
                        .terms(1)
                        .scale(Scale::element)
                        .may_overwrite(probs)
                        .optional(op.flag("with_grad", true));
  const auto total = op.in_out("total", Shape{}, DType::f32)
                         .terms(in.rows)
                         .scale(Scale::reference)
                         .optional(wants_tensor(op, "with_total", "total"));
  in.share_rows_with(op, {targets, losses, grad});
  op.reference([=](const Call& call) {
    reference::ngram_loss(as_rows(call[probs]), in.segments_in(call), call[targets].data<std::int32_t>(),
                          call[losses].data<double>(), as_rows(call[grad]));
    as_row(call[total]) += as_row(call[losses]).sum();
    as_row(call.magnitude(total)) = as_row(call[losses]).abs().sum();
  });
  if (!op.flag("with_grad", true)) declare_work(op, {bytes_of(op, in.rows) + 8 * static_cast<double>(in.rows)});
  tuned(op, ASSAY_KERNEL_AND_BYTES(ngram_loss), [=](const Call& call) {
    auto made = in.arguments<kernels::NgramLossArgs>(call);
    made.probs = call[probs].data();
    made.targets = call[targets].data<std::int32_t>();
    made.losses = call[losses].data<float>();
    made.grad = call[grad].data();
    made.total = call[total].data<float>();
    return made;
  });
}

ASSAY_OP("ngram_loss", [](OpBuilder& op) {
  op.summary("losses = -ln(max(probs[target], 2.35099e-38)), grad = probs - onehot, total += sum(losses)");
  op.allow_nan();
  declare_loss(op, false);
});

ASSAY_OP("segment_loss", [](OpBuilder& op) {
  op.summary("The same as ngram_loss over each row's segment, where targets are columns of the whole vocabulary");
  op.allow_nan();
  declare_loss(op, true);
});

ASSAY_OP("class_errors", [](OpBuilder& op) {
  op.summary("Counts the rows whose first maximum is not their target");
  op.allow_nan();
  const ScoreRows in(op, "scores", false);
  const auto scores = in.scores.allow_infinity(INFINITY).allow_infinity(-INFINITY);
  const auto targets = in.declare_targets(op);
  const auto count = op.output("count", Shape{}, DType::i64);
  op.reference([=](const Call& call) {
    std::vector<double> values(in.rows);
    std::vector<std::int32_t> firsts(in.rows);
    reference::reduce_max<double>({call[scores].data<double>(), in.rows, in.columns, 1}, values.data(), firsts.data());
    const auto* wanted = call[targets].data<std::int32_t>();
    for (std::int64_t row = 0; row < in.rows; ++row)
      *call[count].data<std::int64_t>() += wanted[row] >= 0 && firsts[row] != wanted[row] ? 1 : 0;
  });
  tuned(op, ASSAY_KERNEL_AND_BYTES(class_errors), [=](const Call& call) {
    return kernels::ClassErrorsArgs{
        float_type(call[scores].dtype()), in.rows, in.columns, call[scores].data(), call[targets].data<std::int32_t>(),
        call[count].data<std::int64_t>()};
  });
});

}  // namespace
}  // namespace assay::ops

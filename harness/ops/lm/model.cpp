#include <array>

#include "assay/kernels/ngram_lm.hpp"
#include "harness/core/philox.hpp"
#include "harness/ops/lm/inputs.hpp"
#include "reference/ngram_lm.hpp"

namespace assay::ops {
namespace {

/// Normal, over the root of the `fan_in`. The `data` parameter leaves it alone: a saturated network amplifies rounding
/// beyond any useful bound.
TensorRef parameter(OpBuilder& op, const std::string& name, const Dims& dims, std::int64_t fan_in, std::int64_t terms) {
  const double spread = 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(fan_in, 1)));
  return op.in_out(name, dims)
      .terms(terms)
      .scale(Scale::reference)
      .fill([=](const Call&, const Tensor& values, Random& random) {
        const auto key = static_cast<std::uint64_t>(random.integer(0, INT64_MAX - 1));
        reference::for_each(values.size(), values.size(),
                            [&](std::int64_t i) { values.set(i, spread * standard_normal(philox(key, i))); });
      });
}

/// Generated classes are equal.
TensorRef class_starts_input(OpBuilder& op, Size classes, std::int64_t vocab, std::int64_t width) {
  const TensorRef starts = op.input("class_starts", {classes + 1}, DType::i32);
  starts.fill([=](const Call&, const Tensor& values, Random&) {
    for (std::int64_t i = 1; i <= classes; ++i)
      values.data<std::int32_t>()[i] = static_cast<std::int32_t>(i * vocab / classes);
  });
  return starts.validate([=](const Call& call) -> std::optional<BadValue> {
    const auto* start = call[starts].data<std::int32_t>();
    if (start[0] != 0) return BadValue{0, "the first class must start at 0"};
    for (std::int64_t i = 1; i <= classes; ++i) {
      if (start[i] < start[i - 1] || start[i] - start[i - 1] > width)
        return BadValue{i, "a class must hold from 0 to width = " + std::to_string(width) + " words"};
    }
    if (classes > 0 && start[classes] != vocab)
      return BadValue{classes, "the last class must end at vocab = " + std::to_string(vocab)};
    return std::nullopt;
  });
}

ASSAY_OP("ngram_lm_step", [](OpBuilder& op) {
  op.summary("One step of gradient descent for a feed-forward n-gram model, with a full softmax if classes is 0");
  op.allow_nan();
  op.dtypes({DType::f32});
  const Size vocab = op.size("vocab", 300, 1);
  const Size classes = op.size("classes", 17);
  const Size context = op.size("context", 3, 1);
  const Size dim = op.size("dim", 16, 1);
  const Size hidden = op.size("hidden", 48, 1);
  const Size batch = op.size("batch", 60);
  op.require(std::max<std::int64_t>({vocab, classes, context, dim, hidden, batch}) < 1 << 30, "vocab",
             "and the other sizes must be below 2^30");
  const std::int64_t equal_width = classes > 0 ? (vocab + classes - 1) / classes : 0;
  const std::int64_t width = std::max(op.integer("width", 0), equal_width);
  const std::int64_t choices =
      classes > 0 ? width + classes : static_cast<std::int64_t>(vocab);  // In the softmaxes of one row
  const bool relu = op.choice("activation", {"tanh", "relu"}) == "relu";
  const float rate = coefficient(op, "rate", 0.5);
  const float decay = coefficient(op, "decay", 0.01);
  const float dropout = coefficient(op, "dropout", 0.25);
  op.require(dropout >= 0 && dropout < 1, "dropout", "must be from 0 to below 1");
  const auto seed = static_cast<std::uint64_t>(op.integer("noise_seed", 0));

  const auto contexts = id_input(op, "contexts", {batch, context}, vocab);
  const auto targets = id_input(op, "targets", {batch}, vocab);
  const auto starts = class_starts_input(op, classes, vocab, width);
  const auto step = op.in_out("step", Shape{}, DType::i64).indices(0, std::int64_t{1} << 40);
  const std::int64_t terms = context * dim + hidden + batch + choices;
  const std::array parameters{parameter(op, "embedding", {vocab, dim}, 1, terms),
                              parameter(op, "hidden_weight", {context * dim, hidden}, context * dim, terms),
                              parameter(op, "hidden_bias", {hidden}, hidden, terms),
                              parameter(op, "class_weight", {hidden, classes}, hidden, terms),
                              parameter(op, "class_bias", {classes}, hidden, terms),
                              parameter(op, "word_weight", {hidden, vocab}, hidden, terms),
                              parameter(op, "word_bias", {vocab}, hidden, terms)};
  const auto loss = op.output("loss", Shape{}).terms(terms).scale(Scale::reference);

  op.reference([=](const Call& call) {
    const auto rows = [&](int i) { return as_rows(call[parameters.at(i)]); };
    const auto integers = [&](const TensorRef& tensor, std::int64_t count) {
      return std::vector(call[tensor].data<std::int32_t>(), call[tensor].data<std::int32_t>() + count);
    };
    std::int64_t& steps = *call[step].data<std::int64_t>();
    reference::NgramStep<double> model{.table = rows(0),
                                       .hidden = {rows(1), rows(2)},
                                       .classes = {rows(3), rows(4)},
                                       .words = {rows(5), rows(6)},
                                       .class_starts = integers(starts, classes > 0 ? call[starts].size() : 0),
                                       .relu = relu,
                                       .rate = rate,
                                       .decay = decay};
    as_row(call[loss]) =
        model.run(call[contexts].data<std::int32_t>(), context, integers(targets, batch),
                  [&](std::int64_t i) { return dropout_noise(seed, steps, i) < dropout ? 0 : 1 / (1.0 - dropout); });
    ++steps;
    // A step's terms are about rate / batch each, which add up like a random walk.
    for (const TensorRef& updated : parameters)
      as_row(call.magnitude(updated)) = std::abs(rate) / std::sqrt(static_cast<double>(batch + 1));
    as_row(call.magnitude(loss)) = 1;
  });
  const auto weights = static_cast<double>(hidden * (context * dim + classes + vocab));
  const auto used = static_cast<double>(hidden * (context * dim + choices));
  declare_work(op, {8 * std::min(weights, used * static_cast<double>(batch)), 6 * used * static_cast<double>(batch)});

  tuned(op, ASSAY_KERNEL(ngram_lm_step), ASSAY_KERNEL(ngram_lm_workspace_bytes), [=](const Call& call) {
    const auto data = [&](int i) { return call[parameters.at(i)].data<float>(); };
    return kernels::NgramLmArgs{{.vocab = vocab,
                                 .context = context,
                                 .dim = dim,
                                 .hidden = hidden,
                                 .classes = classes,
                                 .width = width,
                                 .activation = relu ? kernels::Activation::relu : kernels::Activation::tanh,
                                 .class_starts = call[starts].data<std::int32_t>(),
                                 .embedding = data(0),
                                 .hidden_weight = data(1),
                                 .hidden_bias = data(2),
                                 .class_weight = data(3),
                                 .class_bias = data(4),
                                 .word_weight = data(5),
                                 .word_bias = data(6)},
                                batch,
                                call[contexts].data<std::int32_t>(),
                                call[targets].data<std::int32_t>(),
                                call[loss].data<float>(),
                                rate,
                                decay,
                                dropout,
                                seed,
                                call[step].data<std::int64_t>()};
  }).supports(without_cublas);
});

}  // namespace
}  // namespace assay::ops

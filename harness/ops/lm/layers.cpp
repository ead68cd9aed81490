#include "assay/kernels/layers.hpp"

#include "harness/ops/lm/inputs.hpp"
#include "harness/ops/tensor/unary.hpp"
#include "reference/layers.hpp"
#include "reference/tensor.hpp"

namespace assay::ops {
namespace {

ASSAY_OP("linear", [](OpBuilder& op) {
  using reference::oriented;
  using reference::product;
  using reference::product_magnitude;
  op.summary("y = x weight + bias");
  op.allow_nan();
  const auto x = matrix_input(op, "x", {60, 100});
  const std::int64_t batch = x.shape()[0];
  const std::int64_t inputs = x.shape()[1];
  const Size outputs = op.size("outputs", 80);
  const auto weight = op.input("weight", {inputs, outputs});
  const auto bias = op.input("bias", {outputs});
  const auto y = op.output("y", {batch, outputs}).terms(inputs + 1).scale(Scale::reference);
  x.grad().terms(outputs).scale(Scale::reference);
  for (const TensorRef& summed : {weight, bias}) summed.grad().terms(batch).scale(Scale::reference);
  op.independent_rows({x, y});
  const auto multiply = [](const Call& call, const TensorRef& result, const reference::Matrix<double>& a,
                           const reference::Matrix<double>& b) {
    as_rows(call[result]) = product(a, b).array();
    if (call.magnitude(result)) as_rows(call.magnitude(result)) = product_magnitude(a, b).array();
  };
  op.reference([=](const Call& call) {
    multiply(call, y, as_rows(call[x]).matrix(), as_rows(call[weight]).matrix());
    as_rows(call[y]).rowwise() += as_row(call[bias]);
  });
  op.backward_reference([=](const Call& call) {
    const reference::Matrix<double> d_y = as_rows(call[y.grad()]).matrix();
    multiply(call, x.grad(), d_y, oriented(as_rows(call[weight]), true));
    multiply(call, weight.grad(), oriented(as_rows(call[x]), true), d_y);
    multiply(call, bias.grad(), reference::ones<double>(batch).transpose(), d_y);
  });
  const double bytes = bytes_of(op, batch * inputs + inputs * outputs + batch * outputs);
  const double operations = 2 * static_cast<double>(batch * inputs) * static_cast<double>(outputs);
  op.work([=](const Call& call) {
    return call.pass() == Pass::train ? Work{2 * bytes, 3 * operations} : Work{bytes, operations};
  });
  const auto args = [=](const Call& call) {
    return kernels::LinearArgs{.type = float_type(call[x].dtype()),
                               .batch = batch,
                               .inputs = inputs,
                               .outputs = outputs,
                               .x = call[x].data(),
                               .weight = call[weight].data(),
                               .bias = call[bias].data(),
                               .y = call[y].data(),
                               .d_y = call[y.grad()].data(),
                               .d_x = call[x.grad()].data(),
                               .d_weight = call[weight.grad()].data(),
                               .d_bias = call[bias.grad()].data()};
  };
  tuned(op, ASSAY_KERNEL_AND_BYTES(linear), args)
      .supports(without_cublas)
      .backward(library_call(ASSAY_KERNEL(linear_backward), args))
      .untracked_stores(cublas_may_store_by_tma(op));
});

ASSAY_OP("broadcast_rows", [](OpBuilder& op) {
  op.summary("Every row of y is x");
  op.allow_nan();
  const auto x = op.input("x", tensor_shape(op, {300}));
  op.require(x.shape().size() == 1, "shape", "must have one axis");
  const auto y = op.output("y", {op.size("rows", 60), x.shape()[0]}).scale(Scale::exact);
  op.independent_rows({y});
  op.reference([=](const Call& call) { as_rows(call[y]).rowwise() = as_row(call[x]); });
  tuned(op, ASSAY_KERNEL(broadcast_rows), [=](const Call& call) {
    return kernels::BroadcastRowsArgs{.type = float_type(call[x].dtype()),
                                      .rows = call[y].dim(0),
                                      .count = call[y].dim(1),
                                      .x = call[x].data(),
                                      .y = call[y].data()};
  });
});

ASSAY_OP("batched_axpy", [](OpBuilder& op) {
  op.summary("y += alpha sum_b x[b]");
  op.allow_nan();
  const auto x = matrix_input(op, "x", {60, 300});
  const Shape& shape = x.shape();
  const float alpha = coefficient(op, "alpha", 1);
  const std::int64_t inc_x = increment_param(op, "inc_x");
  const std::int64_t inc_y = increment_param(op, "inc_y");
  const std::int64_t count = spaced_count({shape[1]}, inc_x);
  const auto y = op.in_out("y", spaced_shape(op, "y", count, inc_y)).terms(shape[0]).scale(Scale::reference);
  op.reference([=](const Call& call) {
    Row sums(shape[1]);
    Row sizes(shape[1]);
    reference::reduce_sum<double>(as_cube(call[x], 0), nullptr, 1, false, sums.data(), sizes.data());
    for (std::int64_t i = 0; i < count; ++i) {
      as_row(call[y])[i * inc_y] += alpha * sums[i * inc_x];
      if (call.magnitude(y)) call.magnitude(y).set(i * inc_y, std::abs(alpha) * sizes[i * inc_x]);
    }
  });
  tuned(op, ASSAY_KERNEL_AND_BYTES(batched_axpy), [=](const Call& call) {
    return kernels::BatchedAxpyArgs{
        float_type(call[x].dtype()), shape[0], count, alpha, call[x].data(), call[y].data(), inc_x, inc_y, shape[1]};
  });
});

/// `gradient` gets x and d_y.
template <class Gradient, class Forward, class Backward>
void declare_activation(OpBuilder& op, const Unary& io, Gradient gradient, Forward forward, Backward backward) {
  io.x.grad().terms(4).scale(Scale::element).may_overwrite(io.y.grad());
  op.backward_reference([=](const Call& call) {
    as_row(call[io.x.grad()]) = as_row(call[io.x]).binaryExpr(as_row(call[io.y.grad()]), gradient);
  });
  tuned(op, forward, io).backward(library_call(backward, [=](const Call& call) {
    return kernels::UnaryBackwardArgs{.type = float_type(call[io.x].dtype()),
                                      .count = call[io.x].size(),
                                      .x = call[io.x].data(),
                                      .d_y = call[io.y.grad()].data(),
                                      .d_x = call[io.x.grad()].data()};
  }));
}

ASSAY_OP("relu", [](OpBuilder& op) {
  const Unary io(op, "y = max(x, 0), whose slope at 0 is 0", [](double x) { return x < 0 ? 0 : x; });
  io.y.scale(Scale::exact);
  declare_activation(
      op, io, [](double x, double d_y) { return x > 0 ? d_y : 0; }, ASSAY_KERNEL(relu), ASSAY_KERNEL(relu_backward));
});

ASSAY_OP("tanh", [](OpBuilder& op) {
  const Unary io(op, "y = tanh(x)", [](double x) { return std::tanh(x); });
  declare_activation(
      op, io, [](double x, double d_y) { return d_y / std::cosh(x) / std::cosh(x); }, ASSAY_KERNEL(hyperbolic_tangent),
      ASSAY_KERNEL(hyperbolic_tangent_backward));
});

ASSAY_OP("exp", [](OpBuilder& op) {
  const Unary io(op, "y = exp(x)", [](double x) { return std::exp(x); });
  declare_activation(
      op, io, [](double x, double d_y) { return d_y * std::exp(x); }, ASSAY_KERNEL(exponential),
      ASSAY_KERNEL(exponential_backward));
});

ASSAY_OP("dropout", [](OpBuilder& op) {
  op.summary("y = 0 where noise < threshold, and otherwise x, divided by 1 - threshold if rescale");
  op.allow_nan();
  const Dims shape = tensor_shape(op, {60, 300});
  const float threshold = coefficient(op, "threshold", 0.5);
  const bool rescale = op.flag("rescale", false);
  op.require(threshold >= 0 && (rescale ? threshold < 1 : threshold <= 1), "threshold",
             "must be from 0 to 1, and below 1 with rescale");
  const auto seed = static_cast<std::uint64_t>(op.integer("noise_seed", 0));
  const bool with_noise = wants_tensor(op, "with_noise", "noise");
  const auto x = op.input("x", shape).allow_infinity(INFINITY);
  const auto noise = op.input("noise", shape).uniform(0, 1).optional(with_noise).no_gradient();
  const auto y = op.output("y", shape).terms(1).scale(Scale::element).may_overwrite(x);
  x.grad().terms(1).scale(Scale::element).may_overwrite(y.grad());
  if (with_noise) rows_are_independent(op, {x, noise, y});
  const auto drop = [=](const TensorRef& from, const TensorRef& to) {
    return [=](const Call& call) {
      reference::for_each(call[x].size(), call[x].size(), [&](std::int64_t i) {
        const bool dropped = (with_noise ? call[noise].at(i) : dropout_noise(seed, 0, i)) < threshold;
        call[to].set(i, dropped ? 0 : call[from].at(i) / (rescale ? 1.0 - threshold : 1));
      });
    };
  };
  op.reference(drop(x, y));
  op.backward_reference(drop(y.grad(), x.grad()));
  const auto args = [=](const TensorRef& from, const TensorRef& to) {
    return [=](const Call& call) {
      return kernels::DropoutArgs{{float_type(call[x].dtype()), call[x].size(), call[from].data(), call[to].data()},
                                  threshold,
                                  rescale,
                                  call[noise].data(),
                                  seed};
    };
  };
  tuned(op, ASSAY_KERNEL(dropout), args(x, y))
      .backward(library_call(ASSAY_KERNEL(dropout_backward), args(y.grad(), x.grad())));
});

}  // namespace
}  // namespace assay::ops

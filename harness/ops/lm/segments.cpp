#include "harness/ops/lm/inputs.hpp"
#include "harness/ops/lm/peers.hpp"
#include "harness/ops/tensor/peers.hpp"
#include "reference/layers.hpp"

namespace assay::ops {
namespace {

using Values = reference::Matrix<double>;

Values values_of(const Tensor& tensor) { return as_rows(tensor).matrix(); }

/// Sets `result` to `product(a, b)`, and its magnitude to match.
template <class Product>
void set_product(const Call& call, const TensorRef& result, const Values& a, const Values& b, Product product) {
  as_rows(call[result]) = product(a, b).array();
  set_magnitude(call, result, [&] { return product(a.cwiseAbs2(), b.cwiseAbs2()); });
}

struct Layer {
  std::int64_t batch, inputs, outputs, width;
  TensorRef x, segments;

  void require_sizes(OpBuilder& op) const {
    op.require(std::max({batch, inputs, outputs, width}) < 1 << 30, "shape", "and the other sizes must be below 2^30");
  }

  [[nodiscard]] kernels::SegmentLayer operator()(const Call& call) const {
    return {.type = float_type(call[x].dtype()),
            .batch = batch,
            .inputs = inputs,
            .outputs = outputs,
            .width = width,
            .segments = call[segments].data<std::int32_t>(),
            .x = call[x].data()};
  }

  /// One product that moves each reached weight `weight_moves` times. It counts what the segments cost.
  [[nodiscard]] Work work(const Call& call, double element_bytes, int weight_moves) const {
    const reference::Segments spans = segments_of(call[segments]);
    std::vector<char> reached(outputs);
    std::int64_t columns = 0;
    for (std::int64_t row = 0; row < batch; ++row) {
      std::fill_n(reached.begin() + spans.first(row), spans.count(row, 0), 1);
      columns += spans.count(row, 0);
    }
    const std::int64_t elements =
        weight_moves * std::ranges::count(reached, 1) * (inputs + 1) + batch * (inputs + width);
    return {element_bytes * static_cast<double>(elements),
            2 * static_cast<double>(columns) * static_cast<double>(inputs)};
  }

  VariantRef declare_peer(OpBuilder& op, bool suits, const char* reason) const {
    if (op.plants_nan()) {
      suits = false;
      reason = "it masks a full product with zeros, through which a NaN spreads";
    }
    return op.variant("cublas")
        .workspace(library_bytes(ASSAY_ON_GPU(peers::full_product_workspace_bytes), *this))
        .supports(peers::only_if(suits && op.dtype() == DType::f32, reason, has_cublas));
  }
};

ASSAY_OP("segment_linear", [](OpBuilder& op) {
  op.summary("y = x weight + bias, over the columns of each row's segment alone");
  op.allow_nan();
  const auto x = matrix_input(op, "x", {60, 48});
  const std::int64_t batch = x.shape()[0];
  const std::int64_t inputs = x.shape()[1];
  const Size outputs = op.size("outputs", 300);
  const Size width = op.size("width", 40);
  const auto weight = op.input("weight", {inputs, outputs});
  const auto bias = op.input("bias", {outputs});
  const Layer layer{.batch = batch,
                    .inputs = inputs,
                    .outputs = outputs,
                    .width = width,
                    .x = x,
                    .segments = segments_input(op, batch, outputs, width)};
  layer.require_sizes(op);
  const auto y = op.output("y", {batch, width}).terms(inputs + 1).scale(Scale::reference);
  x.grad().terms(width).scale(Scale::reference);
  for (const TensorRef& summed : {weight, bias}) summed.grad().terms(batch).scale(Scale::reference);
  op.reference([=](const Call& call) {
    const reference::SegmentProducts products{segments_of(call[layer.segments])};
    set_product(call, y, values_of(call[x]), values_of(call[weight]),
                [&](const Values& a, const Values& b) { return products.outputs(a, b, width); });
    as_rows(call[y]) += products.outputs(reference::ones<double>(batch), values_of(call[bias]), width).array();
  });
  op.backward_reference([=](const Call& call) {
    const reference::SegmentProducts products{segments_of(call[layer.segments])};
    const Values d_y = values_of(call[y.grad()]);
    const auto by_column = [&](const Values& a, const Values& b) { return products.weight_gradient(a, b, outputs); };
    set_product(call, x.grad(), d_y, values_of(call[weight]),
                [&](const Values& a, const Values& b) { return products.input_gradient(a, b); });
    set_product(call, weight.grad(), values_of(call[x]), d_y, by_column);
    set_product(call, bias.grad(), reference::ones<double>(batch), d_y, by_column);
  });
  op.work([=, element_bytes = bytes_of(op, 1)](const Call& call) {
    const Work forward = layer.work(call, element_bytes, 1);
    const double gradients = element_bytes * static_cast<double>((inputs + 1) * outputs + batch * (inputs + width));
    return call.pass() == Pass::train ? Work{forward.bytes + gradients, 3 * forward.operations} : forward;
  });
  const auto args = [=](const Call& call) {
    return kernels::SegmentLinearArgs{
        layer(call),           call[weight].data(),   call[bias].data(),          call[y].data(),
        call[y.grad()].data(), call[x.grad()].data(), call[weight.grad()].data(), call[bias.grad()].data()};
  };
  tuned(op, ASSAY_KERNEL(segment_linear), ASSAY_KERNEL(segment_workspace_bytes), args)
      .backward(library_call(ASSAY_KERNEL(segment_linear_backward), args));
  layer.declare_peer(op, true, "it is offered for f32")
      .forward(library_call(ASSAY_ON_GPU(peers::segment_linear), args))
      .backward(library_call(ASSAY_ON_GPU(peers::segment_linear_backward), args));
});

ASSAY_OP("segment_update", [](OpBuilder& op) {
  op.summary("Once for each column in any segment: weight -= rate (x^T grad + decay weight), bias -= rate sum(grad)");
  op.allow_nan();
  const auto weight = matrix_input(op, "weight", {48, 300}, true);
  const std::int64_t inputs = weight.shape()[0];
  const std::int64_t outputs = weight.shape()[1];
  const Size batch = op.size("batch", 60);
  const Size width = op.size("width", 40);
  const float rate = coefficient(op, "rate", 0.125);
  const float decay = coefficient(op, "decay", 0);
  const auto bias = op.in_out("bias", {outputs});
  const auto x = op.input("x", {batch, inputs});
  const auto grad = op.input("grad", {batch, width});
  const Layer layer{.batch = batch,
                    .inputs = inputs,
                    .outputs = outputs,
                    .width = width,
                    .x = x,
                    .segments = segments_input(op, batch, outputs, width)};
  layer.require_sizes(op);
  for (const TensorRef& updated : {weight, bias}) updated.terms(batch + 1).scale(Scale::reference);
  op.reference([=](const Call& call) {
    const reference::SegmentProducts products{segments_of(call[layer.segments])};
    const Values d_y = values_of(call[grad]);
    const auto descend = [&](const TensorRef& updated, const Values& from, double decays) {
      set_magnitude(call, updated, [&]() -> Values {
        return rate * rate * products.weight_gradient<double>(from.cwiseAbs2(), d_y.cwiseAbs2(), outputs) +
               as_rows(call[updated]).matrix().cwiseAbs2();
      });
      products.descend<double>(as_rows(call[updated]), products.weight_gradient(from, d_y, outputs), batch, rate,
                               decays);
    };
    descend(weight, values_of(call[x]), decay);
    descend(bias, reference::ones<double>(batch), 0);
  });
  op.work([=, element_bytes = bytes_of(op, 1)](const Call& call) { return layer.work(call, element_bytes, 2); });
  const auto args = [=](const Call& call) {
    return kernels::SegmentUpdateArgs{layer(call),      rate, decay, call[grad].data(), call[weight].data(),
                                      call[bias].data()};
  };
  tuned(op, ASSAY_KERNEL(segment_update), ASSAY_KERNEL(segment_workspace_bytes), args);
  layer.declare_peer(op, decay == 0, "it is offered for f32, without decay")
      .forward(library_call(ASSAY_ON_GPU(peers::segment_update), args));
});

}  // namespace
}  // namespace assay::ops

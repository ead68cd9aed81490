#include "assay/eigen.hpp"
#include "harness/ops/library.hpp"
#include "harness/ops/planted/cube.hpp"

namespace assay::ops::planted {
namespace {

void run_on_cpu(const Cube& cube, CUstream_st* /*stream*/) {
  for (std::int64_t i = 0; i < cube.count; ++i) cube(i);
}

ASSAY_OP("_planted", [](OpBuilder& op) {
  op.summary("y = x^3");
  op.dtypes({DType::f32});
  const Dims shape = op.shape("shape", {10'000});
  const auto x = op.input("x", shape);
  const auto y = op.output("y", shape).scale(Scale::element).terms(2);
  x.grad().scale(Scale::element).terms(2);
  op.reference([=](const Call& call) { as_row(call[y]) = as_row(call[x]).cube(); });
  op.backward_reference(
      [=](const Call& call) { as_row(call[x.grad()]) = 3 * as_row(call[x]).square() * as_row(call[y.grad()]); });

  const auto plant = [&](const std::string& name, Fault fault, decltype(&launch) run) {
    const auto hook = [=](bool is_backward) {
      return [=](const Call& call) {
        const float* d_y = is_backward ? call[y.grad()].data<float>() : nullptr;
        run({fault, call[x].size(), call[x].data<float>(), d_y, call[is_backward ? x.grad() : y].data<float>()},
            call.stream());
      };
    };
    return op.variant(name).deterministic().forward(hook(false)).backward(hook(true));
  };
  for (const auto& [name, fault] : {std::pair{"right", Fault::none},
                                    {"dropped_tail", Fault::dropped_tail},
                                    {"slightly_off", Fault::slightly_off},
                                    {"writes_past", Fault::writes_past},
                                    {"wrong_gradient", Fault::wrong_gradient},
                                    {"wrong_stream", Fault::wrong_stream},
                                    {"failed_launch", Fault::failed_launch}}) {
    plant(name, fault, ASSAY_ON_GPU(launch));
    if (fault < Fault::wrong_stream) plant(std::string("cpu_") + name, fault, run_on_cpu).on_cpu();
  }
});

}  // namespace
}  // namespace assay::ops::planted

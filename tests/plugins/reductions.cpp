// Ops that sum, with the faults that only sums can have.

#include <atomic>
#include <barrier>
#include <cstring>
#include <memory>
#include <thread>

#include "assay/eigen.hpp"
#include "devices.hpp"
#include "faults.hpp"

namespace faults {
namespace {

using assay::Call;

float sum_on_cpu(SumFault fault, const float* x, std::int64_t count, std::int64_t start) {
  float sum = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    sum += x[(start + i) % count];
    if (fault == SumFault::half_precision) sum = to_half_precision(sum);
  }
  return sum;
}

/// Two threads that both read the total before either writes it.
float racing_sum(const float* x, std::int64_t count) {
  std::atomic<float> total = 0;
  std::barrier both_have_read(2);
  const auto add = [&](std::int64_t first, std::int64_t end) {
    const float before = total;
    both_have_read.arrive_and_wait();
    total = before + sum_on_cpu(SumFault::none, x + first, end - first, 0);
  };
  std::thread other(add, 0, count / 2);
  add(count / 2, count);
  other.join();
  return total;
}

void declare_sum(assay::OpBuilder& op, const std::string& name, SumFault fault) {
  on_each_device(op, name, fault != SumFault::shared_memory_race, [fault](assay::VariantRef variant, auto gpu) {
    if (fault == SumFault::none || fault == SumFault::unordered) variant.deterministic();
    variant.forward([=, calls = std::make_shared<std::int64_t>()](const Call& call) {
      const float* x = call["x"].data<float>();
      const std::int64_t count = call["x"].size();
      if constexpr (gpu) {
        launch_sum(fault, x, count, call["y"].data<float>(), call.stream());
      } else {
        const std::int64_t start = fault == SumFault::unordered ? 1009 * ++*calls : 0;
        call["y"].set(0, fault == SumFault::race ? racing_sum(x, count) : sum_on_cpu(fault, x, count, start));
      }
    });
  });
}

ASSAY_OP("total", [](assay::OpBuilder& op) {
  const auto x = op.input("x", {op.size("n", 1 << 20)});
  const auto y = op.output("y", {}).scale(assay::Scale::reference);
  op.dtypes({assay::DType::f32});
  op.reference([=](const Call& call) {
    as_row(call[y]) = as_row(call[x]).sum();
    as_row(call.magnitude(y)) = std::sqrt(as_row(call[x]).square().sum());
  });
  declare_sum(op, "right", SumFault::none);
  declare_sum(op, "half_precision", SumFault::half_precision);
  declare_sum(op, "race", SumFault::race);
  declare_sum(op, "unordered", SumFault::unordered);
  declare_sum(op, "shared_memory_race", SumFault::shared_memory_race);
});

ASSAY_OP("wide_softmax", [](assay::OpBuilder& op) {
  const assay::Dims shape = op.shape("shape", {2, 1 << 19});
  const auto x = op.input("x", shape);
  const auto y = op.output("y", shape);
  op.independent_rows({x, y});
  op.reference([=](const Call& call) {
    if (call[x].size() == 0) return;
    const assay::Rows powers = (as_rows(call[x]).colwise() - as_rows(call[x]).rowwise().maxCoeff()).exp();
    as_rows(call[y]) = powers.colwise() / powers.rowwise().sum();
  });
  on_each_device(op, "zeros", true, [](assay::VariantRef variant, auto gpu) {
    variant.forward([=](const Call& call) {
      if constexpr (gpu) {
        launch_zeros(call["y"].data(), call["y"].bytes(), call.stream());
      } else {
        std::memset(call["y"].data(), 0, call["y"].bytes());
      }
    });
  });
});

}  // namespace
}  // namespace faults

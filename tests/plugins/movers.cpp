// Copies and conversions in every type and layout, right and with mistakes.

#include <assay/eigen.hpp>
#include <chrono>
#include <memory>

#include "tests/plugins/host_math.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace assay::test {

void add_gpu_copy(OpBuilder& op);

namespace {

bool equally_aligned(const Tensor& first, const Tensor& second) {
  return (reinterpret_cast<std::uintptr_t>(first.data()) - reinterpret_cast<std::uintptr_t>(second.data())) % 16 == 0;
}

void switch_on_flush_to_zero() {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

void copy_flat(const Tensor& x, const Tensor& y, const std::string& name) {
  if (name == "flush_to_zero") switch_on_flush_to_zero();
  for (std::int64_t i = 0; i < x.size(); ++i) {
    double value = x.at(i);
    if (name == "through_float") value = static_cast<float>(value);
    if (name == "flush_to_zero" && std::abs(value) < 0x1p-126) value = 0;
    y.set(i, name == "same_alignment" && !equally_aligned(x, y) ? 0 : value);
  }
}

void copy_strided(const Call& call, const std::string& name) {
  const Shape from = name == "ignores_strides" ? Shape{call["x"].dim(1), 1} : call.strides("x");
  const Shape to = call.strides("y");
  const std::int64_t columns = call["x"].dim(1);
  for (std::int64_t i = 0; i < call["x"].size(); ++i)
    call["y"].set(i / columns * to[0] + i % columns * to[1],
                  call["x"].at(i / columns * from[0] + i % columns * from[1]));
  if (name == "writes_gap" && call["x"].dim(0) > 1 && to[0] > columns && to[1] == 1) call["y"].set(columns, 0);
}

void stall_every_fourth_call(int& calls) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(++calls % 4 == 0 ? 20'000 : 100);
  while (std::chrono::steady_clock::now() < end) {
  }
}

ASSAY_OP("any_copy", [](OpBuilder& op) {
  op.dtypes({DType::f32, DType::f64, DType::f16, DType::bf16, DType::i32, DType::i8, DType::u8, DType::boolean,
             DType::e4m3, DType::e5m2, DType::e8m0, DType::e2m1});
  const auto x = op.input("x", {op.size("rows", 12), op.size("columns", 40)}).allow_nan();
  const auto y = op.output("y", x.shape()).scale(Scale::exact);
  op.independent_rows({x, y});
  op.reference([=](const Call& call) { copy_flat(call[x], call[y], "right"); });
  op.work([=](const Call& call) { return Work{static_cast<double>(call[x].bytes() + call[y].bytes()), 1000}; });
  add_on_cpu(op, {"right", "through_float", "flush_to_zero", "same_alignment"},
             [=](const Call& call, const std::string& name) { copy_flat(call[x], call[y], name); });
  for (const VariantRef& variant : add_on_cpu(op, {"strided", "ignores_strides", "writes_gap"}, copy_strided))
    variant.layouts({Layout::padded, Layout::transposed, Layout::spaced});
  op.variant("cpu_keeps_addresses").on_cpu().forward([=, plan = std::make_shared<Tensor>()](const Call& call) {
    if (!*plan) *plan = call[x];
    copy_flat(*plan, call[y], "right");
  });
  op.variant("cpu_stalls").on_cpu().forward([=, calls = std::make_shared<int>()](const Call& call) {
    stall_every_fourth_call(*calls);
    copy_flat(call[x], call[y], "right");
  });
#if ASSAY_PLUGIN_HAS_CUDA
  add_gpu_copy(op);
#endif
});

ASSAY_OP("quantise", [](OpBuilder& op) {
  op.dtypes({DType::e4m3, DType::e5m2, DType::e2m1, DType::i8});
  const auto x = op.input("x", {op.size("n", 4096)}, DType::f32);
  const auto y = op.output("y", x.shape()).terms(1).scale(is_float(op.dtype()) ? Scale::element : Scale::exact);
  const double factor = op.dtype() == DType::e2m1 ? 2.3 : 23.7;
  const auto store = [=](const Call& call, std::int64_t i, double value) {
    call[y].set(i, is_float(call[y].dtype()) ? value : std::clamp(std::rint(value), -127.0, 127.0));
  };
  op.reference([=](const Call& call) {
    for (std::int64_t i = 0; i < call[x].size(); ++i) store(call, i, factor * call[x].at(i));
  });
  add_on_cpu(op, {"right", "through_f16", "truncating"}, [=](const Call& call, const std::string& name) {
    for (std::int64_t i = 0; i < call[x].size(); ++i) {
      const auto value = static_cast<float>(factor * call[x].at(i));
      const float truncated =
          is_float(call[y].dtype()) ? truncated_to(call[y].dtype() == DType::e4m3 ? 3 : 2, value) : std::trunc(value);
      store(call, i, name == "truncating" ? truncated : name == "through_f16" ? rounded_to(DType::f16, value) : value);
    }
  });
});

ASSAY_OP("triple", [](OpBuilder& op) {
  op.dtypes({DType::f32});
  const auto x = op.input("x", {op.size("n", 64)});
  const auto y = op.output("y", x.shape());
  op.reference([=](const Call& call) { as_row(call[y]) = 3 * as_row(call[x]); });
  op.backward_reference([=](const Call& call) { as_row(call[x.grad()]) = 3 * as_row(call[y.grad()]); });
  const auto slopes = [](const Call& call) { return static_cast<float*>(call.saved().data); };
  const auto variants =
      add_on_cpu(op, {"scales_saved", "says_it_scales_saved"}, [=](const Call& call, const std::string&) {
        for (std::int64_t i = 0; i < call[x].size(); ++i) call[y].set(i, (slopes(call)[i] = 3) * call[x].at(i));
      });
  for (const VariantRef& variant : variants) {
    variant.saved([=](const Call& call) { return call[x].bytes(); }).backward([=](const Call& call) {
      for (std::int64_t i = 0; i < call[x].size(); ++i)
        call[x.grad()].set(i, slopes(call)[i] *= call[y.grad()].data<float>()[i]);
    });
  }
  variants.back().consumes_saved();
});

/// A variant's name says what it overwrites, and what it declares.
ASSAY_OP("reusing_square", [](OpBuilder& op) {
  op.dtypes({DType::f32});
  const auto x = op.input("x", {op.size("n", 64)});
  const auto y = op.output("y", x.shape());
  op.reference([=](const Call& call) { as_row(call[y]) = as_row(call[x]).square(); });
  op.backward_reference(
      [=](const Call& call) { as_row(call[x.grad()]) = 2 * as_row(call[x]) * as_row(call[y.grad()]); });
  const std::map<std::string, TensorRef> by_backward{{"upstream", y.grad()}, {"saved", x}, {"output", y}};
  for (const std::string target : {"input", "upstream", "saved", "output"}) {
    for (const std::string declared : {"nothing", "scratch", "consumes"}) {
      const auto kept = [](const Call& call) { return static_cast<float*>(call.saved().data); };
      const VariantRef variant = op.variant(std::string(target).append("_").append(declared)).on_cpu();
      variant.saved([=](const Call& call) { return call[x].bytes(); })
          .forward([=](const Call& call) {
            for (std::int64_t i = 0; i < call[x].size(); ++i) {
              kept(call)[i] = call[x].data<float>()[i];
              call[y].set(i, kept(call)[i] * kept(call)[i]);
              if (target == "input") call[x].set(i, 7);
            }
          })
          .backward([=](const Call& call) {
            for (std::int64_t i = 0; i < call[x].size(); ++i) {
              call[x.grad()].set(i, 2 * kept(call)[i] * call[y.grad()].at(i));
              if (target != "input") call[by_backward.at(target)].set(i, 7);
            }
          });
      if (declared == "scratch") variant.scratch({x});
      if (declared == "consumes") variant.consumes_saved();
    }
  }
});

}  // namespace
}  // namespace assay::test

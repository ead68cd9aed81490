// An element-wise op with a backward pass, and a variant for each way of getting one wrong.

#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>

#include "assay/eigen.hpp"
#include "devices.hpp"
#include "faults.hpp"

namespace faults {
namespace {

using assay::Call;

const std::map<std::string, Fault> anywhere{{"right", Fault::none},
                                            {"unwritten", Fault::unwritten},
                                            {"skips_last", Fault::skips_last},
                                            {"ragged_tail", Fault::ragged_tail},
                                            {"one_wrong", Fault::one_wrong},
                                            {"nan_output", Fault::nan_output},
                                            {"writes_before", Fault::writes_before},
                                            {"writes_past", Fault::writes_past},
                                            {"modifies_input", Fault::modifies_input},
                                            {"needs_zeroed_output", Fault::needs_zeroed_output},
                                            {"needs_zeroed_workspace", Fault::needs_zeroed_workspace},
                                            {"rereads_input", Fault::rereads_input},
                                            {"illegal_address", Fault::illegal_address},
                                            {"endless_loop", Fault::endless_loop},
                                            {"ignores_upstream", Fault::ignores_upstream},
                                            {"gradient_off", Fault::gradient_off},
                                            {"wrong_sign", Fault::wrong_sign},
                                            {"cached", Fault::cached},
                                            {"first_calls_only", Fault::first_calls_only},
                                            {"crash", Fault::crash}};
const std::map<std::string, Fault> gpu_only{{"side_stream", Fault::side_stream},
                                            {"default_stream", Fault::default_stream},
                                            {"unjoined_stream", Fault::unjoined_stream},
                                            {"failed_launch", Fault::failed_launch},
                                            {"synchronises", Fault::synchronises}};

template <bool gpu>
void launch(const Cube& cube, bool backward, const Call& call) {
  if constexpr (gpu) {
    launch_cube(cube, backward, call.stream());
  } else {
    for (std::int64_t i = 0; i < cube.count; ++i) backward ? cube.backward(i) : cube.forward(i);
  }
}

template <bool gpu>
void copy(void* target, const void* source, std::size_t bytes, const Call& call) {
  if constexpr (gpu) {
    launch_copy(target, source, bytes, call.stream());
  } else {
    std::memcpy(target, source, bytes);
  }
}

/// What a variant remembers between calls.
struct Memory {
  int calls = 0;
  std::map<const void*, std::vector<std::byte>> result_by_address;
};

template <bool gpu>
void run(Fault fault, bool backward, const Call& call, Memory& memory) {
  constexpr int good_calls = 12;  // More than the checks before timing make
  const assay::Tensor& y = call["y"];
  if (fault == Fault::crash) std::raise(SIGSEGV);
  if (fault == Fault::first_calls_only && ++memory.calls > good_calls) return;
  if (const auto known = memory.result_by_address.find(call["x"].data()); known != memory.result_by_address.end()) {
    copy<gpu>(y.data(), known->second.data(), y.bytes(), call);
    return;
  }
  launch<gpu>({fault, y.size(), call["x"].data<float>(), y.data<float>(), call["d_y"].data<float>(),
               call["d_x"].data<float>(), static_cast<float*>(call.workspace().data)},
              backward, call);
  if (fault != Fault::cached) return;
  std::vector<std::byte>& kept = memory.result_by_address[call["x"].data()];
  kept.resize(y.bytes());
  copy<gpu>(kept.data(), y.data(), y.bytes(), call);
}

std::size_t input_bytes(const Call& call) { return call["x"].bytes(); }

void declare_fault(assay::OpBuilder& op, const std::string& name, Fault fault, bool also_cpu, bool untracked = false) {
  on_each_device(op, name, also_cpu, [fault, untracked](assay::VariantRef variant, auto gpu) {
    const auto memory = std::make_shared<Memory>();
    variant.forward([=](const Call& call) { run<gpu>(fault, false, call, *memory); })
        .backward([=](const Call& call) { run<gpu>(fault, true, call, *memory); })
        .workspace(input_bytes)
        .untracked_stores(untracked);
  });
}

/// Right variants that use the hooks which the RNA ops don't.
void declare_hook_users(assay::OpBuilder& op) {
  on_each_device(op, "prepared", true, [](assay::VariantRef variant, auto gpu) {
    variant
        .prepare([=](const Call& call) { copy<gpu>(call.prepared().data, call["x"].data(), call["x"].bytes(), call); },
                 input_bytes)
        .forward([=](const Call& call) {
          auto* x = static_cast<float*>(call.prepared().data);
          launch<gpu>({Fault::none, call["y"].size(), x, call["y"].data<float>(), nullptr, nullptr, nullptr}, false,
                      call);
        });
  });
  on_each_device(op, "even_only", true, [](assay::VariantRef variant, auto gpu) {
    variant
        .supports([](const Call& call) {
          return call["x"].size() % 2 == 0 ? std::nullopt : std::optional<std::string>("n is odd");
        })
        .forward([=](const Call& call) {
          Memory memory;
          std::puts("chatter from a plugin");
          run<gpu>(Fault::none, false, call, memory);
        });
  });
  op.variant("cpu_throws").on_cpu().forward([](const Call&) { throw std::runtime_error("no such luck"); });
}

void declare_cube(assay::OpBuilder& op, double slope) {
  const assay::Size n = op.size("n", 1000);
  const auto x = op.input("x", {n});
  const auto y = op.output("y", {n}).scale(assay::Scale::element).terms(1).may_overwrite(x);
  x.grad().scale(assay::Scale::element).terms(1);
  op.dtypes({assay::DType::f32});
  op.independent_rows({x, y});
  op.reference([=](const Call& call) { as_row(call[y]) = as_row(call[x]).cube(); });
  op.backward_reference(
      [=](const Call& call) { as_row(call[x.grad()]) = slope * as_row(call[x]).square() * as_row(call[y.grad()]); });
}

ASSAY_OP("cube", [](assay::OpBuilder& op) {
  declare_cube(op, 3);
  for (const auto& [name, fault] : anywhere) declare_fault(op, name, fault, true);
  for (const auto& [name, fault] : gpu_only) declare_fault(op, name, fault, false);
  declare_fault(op, "untracked_needs_zeroes", Fault::needs_zeroed_workspace, true, true);
  declare_hook_users(op);
});

// The kernel shares the reference's mistake, so that comparing the two can't find it.
ASSAY_OP("cube_wrong_reference", [](assay::OpBuilder& op) {
  declare_cube(op, 3 * 1.01);
  declare_fault(op, "same_mistake", Fault::gradient_off, true);
});

}  // namespace
}  // namespace faults

// y = 2x on the CPU, by variants whose configurations sleep for known times, or misbehave.

#include <csignal>
#include <thread>

#include "assay/assay.hpp"

namespace tunable {
namespace {

using assay::Call;

enum Fault { wrong, none, crashes, throws, overruns, hangs, changes_input, wrong_when_long };

ASSAY_OP("tunable", [](assay::OpBuilder& op) {
  op.dtypes({assay::DType::f32});
  const assay::Size n = op.size("n", 16);
  const auto x = op.input("x", {n});
  const auto y = op.output("y", {n});
  const auto twice = [=](const Call& call) {
    for (std::int64_t i = 0; i < n; ++i) call[y].set(i, 2 * call[x].at(i));
  };
  const auto nap = [](std::int64_t milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  };
  op.reference(twice);
  op.variant("fixed").on_cpu().forward(twice);

  // The nearer a tile is to n, the faster. Even the best sleeps, so that ratios to it are steady.
  // The label makes no difference.
  op.variant("tiled")
      .on_cpu()
      .tune("tile", {4, 16, 32, 64})
      .tune("label", {0, 1})
      .constraint([](const assay::Configuration& chosen) { return chosen.at("label") == 0 || chosen.at("tile") == 4; })
      .forward([=](const Call& call) {
        twice(call);
        const std::int64_t tile = call.tuned("tile");
        nap(10 * std::min<std::int64_t>(std::max(tile / n, n / tile), 5));
      });

  // Every fault is faster than being right.
  op.variant("risky")
      .on_cpu()
      .tune("fault", {wrong, none, crashes, throws, overruns, hangs, changes_input, wrong_when_long})
      .forward([=](const Call& call) {
        twice(call);
        const std::int64_t fault = call.tuned("fault");
        if (fault == wrong || (fault == wrong_when_long && n > 16)) call[y].set(n - 1, 7);
        if (fault == crashes) std::raise(SIGSEGV);
        if (fault == throws) throw std::runtime_error("too much shared memory");
        if (fault == overruns) call[y].data<float>()[n] = 0;
        if (fault == changes_input) call[x].set(0, 7);
        nap(fault == hangs ? 60'000 : fault == none ? 10 : 0);
      });

  op.variant("hopeless").on_cpu().tune("factor", {3, 4}).forward([=](const Call& call) {
    for (std::int64_t i = 0; i < n; ++i) call[y].set(i, static_cast<double>(call.tuned("factor")) * call[x].at(i));
  });

  op.variant("vast")
      .on_cpu()
      .tune("a", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9})
      .tune("b", {0, 1, 2, 3})
      .forward([=](const Call& call) {
        twice(call);
        nap(call.tuned("a") == 7 && call.tuned("b") == 2 ? 0 : 8);
      });
});

}  // namespace
}  // namespace tunable

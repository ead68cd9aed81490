#include <array>
#include <numeric>

#include "assay/kernels/reduce.hpp"
#include "assay/kernels/sort.hpp"
#include "harness/core/philox.hpp"
#include "harness/ops/tensor/axes.hpp"
#include "harness/ops/tensor/topk_leeway.hpp"
#include "reference/tensor.hpp"

namespace assay::ops {
namespace {

using kernels::SortMethod;

/// The input of an op that ranks. Its `pattern` offers the orders that selection finds hard, and the special values.
struct Ranked {
  TensorRef x;
  int axis;

  explicit Ranked(OpBuilder& op)
      : x(op.input("x", tensor_shape(op, {6, 50, 40}, 1)).allow_infinity(INFINITY).allow_infinity(-INFINITY)),
        axis(axis_param(op, x.shape().size(), -1)) {
    require_indexable(op, length());
    const std::string pattern =
        op.choice("pattern", {"random", "ascending", "descending", "constant", "periodic", "special"});
    const std::int64_t inner = element_count({x.shape().begin() + axis + 1, x.shape().end()});
    if (pattern == "special") {
      x.fill([](const Call&, const Tensor& values, Random& random) {
        fill_special(values, random.integer(0, INT32_MAX));
      });
    } else if (pattern != "random") {
      const double slope = pattern == "constant" ? 0 : pattern == "ascending" ? 1 : -1;
      const std::int64_t period = pattern == "periodic" ? 4096 : length();
      x.fill([=, length = length()](const Call&, const Tensor& values, Random&) {
        fill_ramps(values, length, inner, period, slope);
      });
    }
  }

  [[nodiscard]] std::int64_t length() const { return x.shape()[axis]; }

  static void fill_special(const Tensor& values, std::uint64_t key) {
    constexpr std::array<double, 10> special{NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 0x1p-24, -0x1p-130, 1, -1};
    reference::for_each(values.size(), values.size(),
                        [&](std::int64_t i) { values.set(i, special.at(combine_keys(key, i) % special.size())); });
  }

  static void fill_ramps(const Tensor& values, std::int64_t length, std::int64_t inner, std::int64_t period,
                         double slope) {
    reference::for_each(values.size(), values.size(), [&](std::int64_t i) {
      const std::int64_t position = i / inner % length % period;
      values.set(i, 1 + slope * (8.0 * static_cast<double>(position) / static_cast<double>(period) - 4));
    });
  }
};

/// What `sort` and `topk` share.
struct FirstK {
  Ranked in;
  std::int64_t k;
  TensorRef values, indices;

  FirstK(OpBuilder& op, const Ranked& input, std::int64_t kept)
      : in(input),
        k(within_axis(op, kept, in.length())),
        values(op.output("values", with_length(in.x.shape(), in.axis, k)).scale(Scale::exact)),
        indices(op.output("indices", values.shape(), DType::i32)) {
    if (in.axis > 0) op.independent_rows({in.x, values, indices});
  }

  static std::int64_t within_axis(OpBuilder& op, std::int64_t k, std::int64_t length) {
    op.require(k >= 0 && k <= length, "k", "must be from 0 to the axis's length, " + std::to_string(length));
    return k;
  }

  void evaluate(const Call& call, const Tensor& payload, bool descending) const {
    reference::sort(as_cube(call[in.x], in.axis), as_cube<std::int32_t>(payload, in.axis), descending,
                    as_cube(call[values], in.axis), as_cube<std::int32_t>(call[indices], in.axis));
  }

  template <class Args>
  [[nodiscard]] Args arguments(const Call& call) const {
    return {.type = float_type(call[in.x].dtype()),
            .shape = extents_of(call[in.x]),
            .axis = in.axis,
            .k = k,
            .x = call[in.x].data(),
            .values = call[values].data(),
            .indices = call[indices].template data<std::int32_t>()};
  }

  static std::vector<std::int64_t> around(std::int64_t value) { return {value, value / 4, value / 2, 2 * value}; }

  static void tune_around(const kernels::PieceTuning& shipped, const VariantRef& variant) {
    variant.tune("teams_wanted", around(shipped.teams_wanted))
        .tune("min_piece", around(shipped.min_piece))
        .tune("min_piece_per_k", around(shipped.min_piece_per_k));
  }

  static void tune_around(const kernels::TournamentTuning& shipped, const VariantRef& variant) {
    variant.tune("finalists", around(shipped.finalists))
        .tune("finalists_per_k", std::vector<std::int64_t>{shipped.finalists_per_k, 2, 8, 16})
        .tune("reread", around(shipped.reread));
  }

  static int tuned_int(const Call& call, const char* name) { return static_cast<int>(call.tuned(name)); }

  static kernels::TournamentTuning tournament_tuning_of(const Call& call) {
    return {tuned_int(call, "finalists"), tuned_int(call, "finalists_per_k"), tuned_int(call, "reread")};
  }

  static kernels::PieceTuning piece_tuning_of(const Call& call) {
    return {tuned_int(call, "teams_wanted"), tuned_int(call, "min_piece"), tuned_int(call, "min_piece_per_k")};
  }

  /// `tuned` chooses a method unless it is told one by its number, and the others each force one.
  template <class Function, class Bytes, class Arguments>
  void declare_methods(OpBuilder& op, Function function, Bytes workspace_bytes, Arguments make) const {
    const auto objection = [length = in.length(), k = k](SortMethod method) { return objection_to(method, length, k); };
    const auto declare = [&](const char* name, SortMethod method) {
      const auto args = [=](const Call& call) {
        auto forced = make(call);
        forced.method = method == SortMethod::automatic ? static_cast<SortMethod>(call.tuned("method")) : method;
        if (method == SortMethod::queue) forced.tuning.queue = piece_tuning_of(call);
        if (method == SortMethod::radix_select) forced.tuning.radix_select = piece_tuning_of(call);
        if (method == SortMethod::tournament) forced.tuning.tournament = tournament_tuning_of(call);
        return forced;
      };
      return op.variant(name)
          .deterministic()
          .forward(library_call(function, args))
          .workspace(library_bytes(workspace_bytes, args))
          .supports([cause = objection(method)](const Call&) {
            return cause == nullptr ? std::nullopt : std::optional<std::string>(cause);
          });
    };
    std::vector<std::int64_t> numbers(static_cast<int>(kernels::last_sort_method) + 1);
    std::iota(numbers.begin(), numbers.end(), 0);
    const std::int64_t lines = element_count(without_axis(in.x.shape(), in.axis));
    const bool is_strided = element_count({in.x.shape().begin() + in.axis + 1, in.x.shape().end()}) > 1;
    declare("tuned", SortMethod::automatic).tune("method", numbers).constraint([=](const Configuration& chosen) {
      constexpr int max_lines_in_turn = 64;  // Of more, it would take too long to time
      const auto method = static_cast<SortMethod>(chosen.at("method"));
      if (is_strided && (method == SortMethod::network || method == SortMethod::cluster_maximum)) return false;
      return objection(method) == nullptr && (method != SortMethod::onesweep || lines <= max_lines_in_turn);
    });
    constexpr kernels::SelectionTuning shipped;
    tune_around(shipped.queue, declare("queue", SortMethod::queue));
    tune_around(shipped.radix_select, declare("radix_select", SortMethod::radix_select));
    declare("block_sort", SortMethod::block_sort);
    declare("cub", SortMethod::cub);
    tune_around(shipped.tournament, declare("tournament", SortMethod::tournament));
    declare("cluster", SortMethod::cluster);
  }
};

ASSAY_OP("sort", [](OpBuilder& op) {
  op.summary("The first k of a stable sort, or all for -1, with their positions or their payload");
  op.allow_nan();
  const Ranked in(op);
  const bool descending = op.flag("descending", true);
  const std::int64_t k = op.integer("k", -1);
  const auto payload =
      op.input("payload", in.x.shape(), DType::i32).optional(wants_tensor(op, "with_payload", "payload"));
  if (in.axis > 0) op.independent_rows({payload});
  const FirstK out(op, in, k == -1 ? in.length() : k);
  op.reference([=](const Call& call) { out.evaluate(call, call[payload], descending); });
  out.declare_methods(op, ASSAY_KERNEL_AND_BYTES(sort), [=](const Call& call) {
    auto args = out.arguments<kernels::SortArgs>(call);
    args.descending = descending;
    args.payload = call[payload].data<std::int32_t>();
    return args;
  });
});

ASSAY_OP("topk", [](OpBuilder& op) {
  op.summary("The k largest along the axis, in stable descending order unless it need not be sorted or stable");
  op.allow_nan();
  const Ranked in(op);
  const FirstK out(op, in, op.size("k", std::min<std::int64_t>(8, in.length())));
  const Leeway leeway{.sorted = op.flag("sorted", true), .stable = op.flag("stable", true)};
  allow_leeway(op, leeway, in.axis, {in.x, out.values, out.indices});
  op.reference([=](const Call& call) { out.evaluate(call, {}, true); });
  const auto arguments = [=](const Call& call) {
    auto args = out.arguments<kernels::TopkArgs>(call);
    args.sorted = leeway.sorted;
    return args;
  };
  out.declare_methods(op, ASSAY_KERNEL_AND_BYTES(topk), arguments);
});

ASSAY_OP("reduce_max", [](OpBuilder& op) {
  op.summary("The first maximum along the axis, and its position");
  op.allow_nan();
  const Ranked in(op);
  const auto values = op.output("values", without_axis(in.x.shape(), in.axis)).scale(Scale::exact);
  const auto indices = op.output("indices", values.shape(), DType::i32);
  if (in.axis > 0) op.independent_rows({in.x, values, indices});
  op.reference([=](const Call& call) {
    reference::reduce_max(as_cube(call[in.x], in.axis), call[values].data<double>(),
                          call[indices].data<std::int32_t>());
  });
  tuned(op, ASSAY_KERNEL_AND_BYTES(reduce_max), [=](const Call& call) {
    return kernels::ReduceMaxArgs{
        float_type(call[in.x].dtype()),    extents_of(call[in.x]), in.axis, call[in.x].data(), call[values].data(),
        call[indices].data<std::int32_t>()};
  });
});

}  // namespace
}  // namespace assay::ops

// Mistakes that only particular data, sizes, addresses or earlier calls bring out, beside right variants.

#include <assay/eigen.hpp>
#include <map>
#include <memory>

#include "tests/plugins/host_math.hpp"

namespace assay::test {

void add_gpu_softmaxes(OpBuilder& op);

namespace {

TensorRef matrix_input(OpBuilder& op) { return op.input("x", {op.size("rows", 40), op.size("columns", 300, 1)}); }

template <class Body>
void for_each_row(const Call& call, Body body) {
  for (std::int64_t row = 0; row < call["x"].dim(0); ++row) body(row, floats_of(call["x"].rows(row, 1)));
}

void set_row(const Tensor& tensor, std::int64_t row, const Floats& values) {
  for (std::int64_t i = 0; i < std::ssize(values); ++i) tensor.set(row * std::ssize(values) + i, values[i]);
}

float sum_of(const Floats& values) { return static_cast<float>(std::reduce(values.begin(), values.end(), 0.0)); }

Floats softmax_of(Floats row, const std::string& name) {
  float max = name == "max_from_zero" ? 0 : name == "finite_sentinel" ? -1e4F : -INFINITY;
  for (const float value : row) max = std::fmax(max, value);
  if (max == -INFINITY && name == "masked_nan_zeroed") return Floats(row.size());
  const bool first_tile_masked = std::all_of(row.begin(), row.begin() + std::min<std::int64_t>(128, std::ssize(row)),
                                             [](float value) { return value == -INFINITY; });
  if (name == "masked_first_tile" && first_tile_masked && row.size() > 128) max = NAN;
  for (float& value : row) value = std::exp(value - (max == -INFINITY ? 0 : max));
  const float sum = sum_of(row);
  for (float& value : row)
    value = sum == 0 ? 0 : name == "truncating_store" ? truncated_to(7, value / sum) : value / sum;
  return row;
}

void softmax_forward(const Call& call, const std::string& name) {
  for_each_row(call, [&](std::int64_t row, const Floats& values) {
    const bool slips = name == "chunk_seam" && row == 1001;
    set_row(call["y"], row, softmax_of(slips ? floats_of(call["x"].rows(row - 1, 1)) : values, name));
  });
}

void softmax_backward_from_y(const Call& call) {
  for (std::int64_t row = 0; row < call["x"].dim(0); ++row) {
    Floats y = floats_of(call["y"].rows(row, 1));
    const Floats d_y = floats_of(call["d_y"].rows(row, 1));
    const auto mean = static_cast<float>(std::inner_product(y.begin(), y.end(), d_y.begin(), 0.0));
    std::ranges::transform(y, d_y, y.begin(), [&](float p, float upstream) { return p * (upstream - mean); });
    set_row(call["d_x"], row, y);
  }
}

/// Its scratch row only grows, and is summed whole.
void softmax_with_stale_scratch(const Call& call) {
  static Floats scratch;
  scratch.resize(std::max<std::size_t>(scratch.size(), call["x"].dim(1)));
  for_each_row(call, [&](std::int64_t row, const Floats& values) {
    Floats p = softmax_of(values, "right");
    std::ranges::copy(p, scratch.begin());
    for (const float sum = sum_of(scratch); float& value : p) value = sum == 0 ? 0 : value / sum;
    set_row(call["y"], row, p);
  });
}

Row true_softmax(const Row& x) {
  const double max = x.maxCoeff<Eigen::PropagateNaN>();
  const Row weights = (x - (max == -INFINITY ? 0 : max)).unaryExpr([](double value) { return std::exp(value); });
  return weights.sum() == 0 ? weights : weights / weights.sum();
}

ASSAY_OP("row_softmax", [](OpBuilder& op) {
  const auto x = matrix_input(op).allow_infinity(-INFINITY).allow_nan();
  const auto y = op.output("y", x.shape());
  x.grad().scale(Scale::reference);
  op.independent_rows({x, y});
  op.reference([=](const Call& call) {
    for (std::int64_t row = 0; row < call[x].dim(0); ++row)
      as_rows(call[y]).row(row) = true_softmax(as_rows(call[x]).row(row));
  });
  op.backward_reference([=](const Call& call) {  // From x alone, unlike the variant
    for (std::int64_t row = 0; row < call[x].dim(0); ++row) {
      const Row p = true_softmax(as_rows(call[x]).row(row));
      const Row d_y = as_rows(call[y.grad()]).row(row);
      as_rows(call[x.grad()]).row(row) = p * (d_y - (p * d_y).sum());
      if (call.magnitude(x.grad())) as_rows(call.magnitude(x.grad())).row(row) = (p * d_y).abs().maxCoeff();
    }
  });
  add_on_cpu(op,
             {"right", "max_from_zero", "finite_sentinel", "masked_first_tile", "masked_nan_zeroed", "truncating_store",
              "chunk_seam"},
             softmax_forward)
      .front()
      .backward(softmax_backward_from_y);
  op.variant("cpu_stale_scratch").on_cpu().forward(softmax_with_stale_scratch);
#if ASSAY_PLUGIN_HAS_CUDA
  add_gpu_softmaxes(op);
#endif
});

Floats normalised(Floats row, float epsilon, const std::string& name) {
  const auto count = static_cast<float>(row.size());
  float mean = std::accumulate(row.begin(), row.end(), 0.0F) / count;
  float squares = 0;
  if (name == "welford") {
    mean = 0;
    for (float seen = 0; const float value : row) {
      const float step = value - mean;
      mean += step / ++seen;
      squares += step * (value - mean);
    }
  } else {
    for (const float value : row) squares += name == "one_pass" ? value * value : (value - mean) * (value - mean);
  }
  const float variance = squares / count - (name == "one_pass" ? mean * mean : 0);
  for (float& value : row) value = (value - mean) / std::sqrt(variance + (name == "fixed_epsilon" ? 1e-5F : epsilon));
  return row;
}

ASSAY_OP("row_norm", [](OpBuilder& op) {
  const auto x = matrix_input(op);
  const auto y = op.output("y", x.shape()).scale(Scale::reference);
  const auto epsilon = static_cast<float>(op.real("epsilon", 1e-5));
  op.independent_rows({x, y});
  op.reference([=](const Call& call) {
    const Rows centred = as_rows(call[x]).colwise() - as_rows(call[x]).rowwise().mean();
    const Eigen::ArrayXd deviations = (centred.square().rowwise().mean() + epsilon).sqrt();
    as_rows(call[y]) = centred.colwise() / deviations;
    if (call.magnitude(y)) as_rows(call.magnitude(y)) = 1;
  });
  add_on_cpu(op, {"two_pass", "welford", "one_pass", "fixed_epsilon"}, [=](const Call& call, const std::string& name) {
    for_each_row(call, [&](std::int64_t row, const Floats& values) {
      set_row(call[y], row, normalised(values, epsilon, name));
    });
  });
});

ASSAY_OP("row_pick", [](OpBuilder& op) {
  const auto x = matrix_input(op);
  const std::int64_t columns = x.shape()[1];
  const auto places =
      op.input("places", {x.shape()[0]}, DType::i32).fill([=](const Call&, const Tensor& values, Random& random) {
        std::generate_n(values.data<std::int32_t>(), values.size(), [&] { return random.integer(0, columns - 1); });
      });
  const auto y = op.output("y", places.shape()).scale(Scale::exact);
  const auto pick = [=, plan = std::make_shared<std::map<void*, Floats>>()](const Call& call, const std::string& name) {
    const Floats fresh = floats_of(call[places]);
    const Floats& used = name == "cached_indices" ? plan->try_emplace(call[places].data(), fresh).first->second : fresh;
    for (std::int64_t row = 0; row < call[y].size(); ++row) {
      const auto place = static_cast<std::int64_t>(used[row]);
      call[y].set(row, call[x].at(row * columns + (name == "short_index" ? place % 65536 : place)));
    }
  };
  op.reference([=](const Call& call) { pick(call, "right"); });
  add_on_cpu(op, {"right", "short_index", "cached_indices"}, pick);
});

/// Reads on to a multiple of 8, where the weights are 0, or takes the maximum that far.
ASSAY_OP("row_total", [](OpBuilder& op) {
  op.dtypes({DType::f32});
  const auto x = op.input("x", {op.size("n", 301, 1)});
  const auto y = op.output("y", {2}).scale(Scale::reference);
  op.reference([=](const Call& call) {
    as_row(call[y]) << as_row(call[x]).sum(), as_row(call[x]).maxCoeff();
    as_row(call.magnitude(y)) = as_row(call[x]).matrix().norm();
  });
  add_on_cpu(op, {"right", "reads_past_times_zero", "reads_past_into_max"},
             [=](const Call& call, const std::string& name) {
               const std::int64_t count = call[x].size();
               const float* values = call[x].data<float>();
               double sum = 0;
               float max = -INFINITY;
               for (std::int64_t i = 0; i < (count + 7) / 8 * 8; ++i) {
                 if (i < count || name == "reads_past_times_zero") sum += values[i] * (i < count ? 1.0 : 0.0);
                 if (i < count || name == "reads_past_into_max") max = std::fmax(max, values[i]);
               }
               set_row(call[y], 0, {static_cast<float>(sum), max});
             });
});

ASSAY_OP("gelu", [](OpBuilder& op) {
  const auto x = op.input("x", {op.size("n", 4096)});
  const auto y = op.output("y", x.shape()).scale(op.flag("by_element", false) ? Scale::element : Scale::row);
  op.reference([=](const Call& call) {
    as_row(call[y]) =
        as_row(call[x]).unaryExpr([](double value) { return value * std::erfc(-value / std::sqrt(2)) / 2; });
  });
  add_on_cpu(op, {"one_plus_erf", "tanh_form"}, [=](const Call& call, const std::string& name) {
    Floats values = floats_of(call[x]);
    const bool exact = name == "one_plus_erf";
    for (float& v : values)
      v *= 0.5F * (1 + (exact ? std::erf(0.70710678F * v) : std::tanh(0.79788456F * (v + 0.044715F * v * v * v))));
    set_row(call[y], 0, values);
  });
});

}  // namespace
}  // namespace assay::test

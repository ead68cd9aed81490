// The examples' ops with a tensor core's roundings but on the CPU, right and with mistakes.

#include "examples/attention/attention.hpp"
#include "tests/plugins/host_math.hpp"

namespace assay::test {
namespace {

float dot(const float* a, const float* b, std::int64_t count) { return std::inner_product(a, a + count, b, 0.0F); }

class HostAttention {
 public:
  HostAttention(const Call& call, const AttentionParams& params, std::string fault)
      : call_(call),
        params_(params),
        fault_(std::move(fault)),
        q_(floats_of(call["q"])),
        k_(floats_of(call["k"])),
        v_(floats_of(call["v"])) {}

  void forward() const {
    for (std::int64_t query = 0; query < params_.heads * params_.queries; ++query) {
      Floats sums(params_.dim);
      float max = -INFINITY;
      float total = 0;
      for_each_key(query, [&](std::int64_t key, float score) {
        const float factor = std::exp(max - std::max(max, score));
        max = std::max(max, score);
        const float weight = std::exp(score - max);
        total = total * factor + weight;
        if (fault_ != "missing_rescale") std::ranges::for_each(sums, [&](float& sum) { sum *= factor; });
        add_row(sums.data(), weight, v_, key);
      });
      for (std::int64_t i = 0; i < params_.dim; ++i) store("o", query * params_.dim + i, sums[i] / total);
      log_sums()[query] = max + std::log(total);
    }
  }

  void backward() const {
    const std::int64_t dim = params_.dim;
    const Floats d_o = floats_of(call_["d_o"]);
    const Floats o = floats_of(call_["o"]);
    Floats d_q(q_.size());
    Floats d_k(k_.size());
    Floats d_v(v_.size());
    for (std::int64_t query = 0; query < params_.heads * params_.queries; ++query) {
      const float mean = fault_ == "no_softmax_term" ? 0 : dot(&d_o[query * dim], &o[query * dim], dim);
      for_each_key(query, [&](std::int64_t key, float score) {
        const float weight = std::exp(score - log_sums()[query]);
        const float d_score = params_.scale * weight * (dot(&d_o[query * dim], &v_[key * dim], dim) - mean);
        add_row(&d_q[query * dim], d_score, k_, key);
        add_row(&d_k[key * dim], d_score, q_, query);
        add_row(&d_v[key * dim], weight, d_o, query);
      });
    }
    for (const auto& [name, values] : {std::pair{"d_q", &d_q}, {"d_k", &d_k}, {"d_v", &d_v}}) {
      for (std::int64_t i = 0; i < std::ssize(*values); ++i) store(name, i, (*values)[i]);
    }
  }

 private:
  [[nodiscard]] float* log_sums() const { return static_cast<float*>(call_.saved().data); }

  /// Queries and keys are numbered across the heads.
  template <class Body>
  void for_each_key(std::int64_t query, Body body) const {
    const std::int64_t first = query / params_.queries * params_.keys;
    const std::int64_t reach = query % params_.queries + (fault_ == "mask_off_by_one" ? 2 : 1);
    const std::int64_t count =
        params_.causal ? std::min<std::int64_t>(reach, params_.keys) : std::int64_t{params_.keys};
    for (std::int64_t key = first; key < first + count; ++key)
      body(key, (fault_ == "stretched_scores" ? 1.009F : 1) * params_.scale *
                    dot(&q_[query * params_.dim], &k_[key * params_.dim], params_.dim));
  }

  void add_row(float* sums, float weight, const Floats& rows, std::int64_t row) const {
    const float operand = rounded_to(DType::bf16, weight);
    for (std::int64_t i = 0; i < params_.dim; ++i) sums[i] += operand * rows[row * params_.dim + i];
  }

  void store(const char* name, std::int64_t i, float value) const {
    call_[name].set(
        i, fault_ == "truncating_store" ? truncated_to(7, value) : value * (fault_ == "two_percent" ? 1.02F : 1));
  }

  const Call& call_;
  AttentionParams params_;
  std::string fault_;
  Floats q_, k_, v_;
};

ASSAY_EXTEND_OP("attention", [](OpBuilder& op) {
  const AttentionParams params(op);
  for (const std::string name : {"flash", "mask_off_by_one", "missing_rescale", "truncating_store", "no_softmax_term",
                                 "two_percent", "stretched_scores"}) {
    op.variant("cpu_" + name)
        .on_cpu()
        .forward([=](const Call& call) { HostAttention(call, params, name).forward(); })
        .backward([=](const Call& call) { HostAttention(call, params, name).backward(); })
        .saved([=](const Call&) { return sizeof(float) * params.heads * params.queries; });
  }
});

/// Adds 16 products at a time, as an instruction does, and truncates each new sum. `scale` is by position in k.
template <class Scale>
void multiply_as_tensor_cores(const Call& call, const std::string& name, Scale scale) {
  constexpr std::int64_t per_instruction = 16;
  const std::int64_t k = call["a"].dim(1);
  const std::int64_t depth = name == "dropped_k_tail" ? k - 8 : k;
  Floats a = floats_of(call["a"]);
  Floats b = floats_of(call["b"]);
  for (Floats* operand : {&a, &b}) {
    for (float& value : *operand)
      value = name == "bf16_operands" ? rounded_to(DType::bf16, value) : truncated_to(10, value);
  }
  for (std::int64_t i = 0; i < call["c"].size(); ++i) {
    const float* row = a.data() + i / call["c"].dim(1) * k;
    const float* column = b.data() + i % call["c"].dim(1) * k;
    float sum = 0;
    for (std::int64_t first = 0; first < depth; first += per_instruction) {
      const std::int64_t end = std::min(first + per_instruction, depth);
      const double exact = sum + scale(first) * std::inner_product(row + first, row + end, column + first, 0.0);
      sum = static_cast<float>(exact);
      if (std::abs(sum) > std::abs(exact)) sum = std::nextafter(sum, 0.0F);
      if (name == "f16_sums") sum = rounded_to(DType::f16, sum);
      if (name == "bf16_sums") sum = rounded_to(DType::bf16, sum);
    }
    call["c"].set(i, name == "truncating_store" ? truncated_to(7, sum) : sum);
  }
}

ASSAY_EXTEND_OP("product", [](OpBuilder& op) {
  add_on_cpu(op, {"cublas", "dropped_k_tail", "truncating_store", "bf16_operands", "f16_sums", "bf16_sums"},
             [](const Call& call, const std::string& name) {
               multiply_as_tensor_cores(call, name, [](std::int64_t) { return 1.0; });
             });
});

ASSAY_EXTEND_OP("scaled_product", [](OpBuilder& op) {
  const std::int64_t block = op.integer("block", 128);
  add_on_cpu(op, {"cublas", "dropped_k_tail", "truncating_store", "wrong_scale_block"},
             [=](const Call& call, const std::string& name) {
               multiply_as_tensor_cores(call, name, [&](std::int64_t position) {
                 return call["a_scales"].at(position / block) *
                        call["b_scales"].at(name == "wrong_scale_block" ? 0 : position / block);
               });
             });
});

}  // namespace
}  // namespace assay::test

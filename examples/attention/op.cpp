#include <assay/eigen.hpp>
#include <cmath>

#include "attention.hpp"

using assay::Call;

namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<Matrix> head_of(const assay::Tensor& tensor, std::int64_t head) {
  return {tensor.rows(head, 1).data<double>(), tensor.dim(1), tensor.dim(2)};
}

Matrix probabilities(const Call& call, const AttentionParams& params, std::int64_t head) {
  Matrix p = params.scale * head_of(call["q"], head) * head_of(call["k"], head).transpose();
  for (Eigen::Index query = 0; query < p.rows(); ++query) {
    const Eigen::Index seen = params.causal ? std::min(query + 1, p.cols()) : p.cols();
    auto weights = p.row(query).head(seen).array();
    weights = (weights - weights.maxCoeff()).unaryExpr([](double score) { return std::exp(score); }).eval();
    weights /= weights.sum();
    p.row(query).tail(p.cols() - seen).setZero();
  }
  return p;
}

void forward_reference(const Call& call, const AttentionParams& params) {
  for (std::int64_t head = 0; head < call["q"].dim(0); ++head)
    head_of(call["o"], head) = probabilities(call, params, head) * head_of(call["v"], head);
}

/// It reads `o`, as the kernel does, so the bound allows for that having been rounded to bf16.
void backward_reference(const Call& call, const AttentionParams& params) {
  for (std::int64_t head = 0; head < call["q"].dim(0); ++head) {
    const auto of = [&](const char* name) { return head_of(call[name], head); };
    const Matrix p = probabilities(call, params, head);
    const Eigen::VectorXd mean_d_p = of("d_o").cwiseProduct(of("o")).rowwise().sum();
    const Matrix d_p = of("d_o") * of("v").transpose();
    const Matrix d_scores = params.scale * p.cwiseProduct(d_p.colwise() - mean_d_p);
    of("d_q") = d_scores * of("k");
    of("d_k") = d_scores.transpose() * of("q");
    of("d_v") = p.transpose() * of("d_o");
  }
}

ASSAY_OP("attention", [](assay::OpBuilder& op) {
  op.summary("o = softmax(scale q k^T) v, for each head");
  op.dtypes({assay::DType::bf16});
  const AttentionParams params(op);
  const auto q = op.input("q", {params.heads, params.queries, params.dim});
  const auto k = op.input("k", {params.heads, params.keys, params.dim});
  const auto v = op.input("v", {params.heads, params.keys, params.dim});
  const auto o = op.output("o", q.shape());
  op.independent_rows({q, k, v, o});
  op.reference([=](const Call& call) { forward_reference(call, params); });
  op.backward_reference([=](const Call& call) { backward_reference(call, params); });
  op.work([=](const Call& call) {
    const bool train = call.pass() == assay::Pass::train;
    const auto keys = static_cast<double>(params.keys);
    const auto seen = params.causal ? std::min(static_cast<double>(params.queries), keys) / 2 : keys;
    return assay::Work{static_cast<double>(call[q].bytes() + call[k].bytes()) * (train ? 4 : 2),
                       static_cast<double>(call[q].size()) * seen * (train ? 14 : 4)};
  });
#if ASSAY_PLUGIN_HAS_CUDA
  add_attention_variant(op, "flash", attention_forward, attention_backward);
#endif
});

}  // namespace

AttentionParams::AttentionParams(assay::OpBuilder& op)
    : heads(op.size("heads", 3)),
      queries(op.size("queries", 100)),
      keys(op.size("keys", 100, 1)),
      dim(op.size("dim", 64, 1)),
      causal(op.flag("causal", true)),
      scale(static_cast<float>(op.real("scale", 0.125))) {
  op.require(dim <= max_head_dim, "dim", "must be at most 128");
}

Attention AttentionParams::operator()(const Call& call) const {
  const auto view = [&](const char* name) {
    const assay::Shape strides = call[name] ? call.strides(name) : assay::Shape(3);
    return HeadsView{call[name].data(), strides[0], strides[1], strides[2]};
  };
  return {.heads = heads,
          .queries = queries,
          .keys = keys,
          .dim = static_cast<int>(dim),
          .causal = causal,
          .scale = scale,
          .q = view("q"),
          .k = view("k"),
          .v = view("v"),
          .o = view("o"),
          .d_o = view("d_o"),
          .d_q = view("d_q"),
          .d_k = view("d_k"),
          .d_v = view("d_v"),
          .log_sums = static_cast<float*>(call.saved().data)};
}

#if ASSAY_PLUGIN_HAS_CUDA
void add_attention_variant(assay::OpBuilder& op, const char* name, AttentionKernel forward, AttentionKernel backward) {
  using assay::Layout;
  const AttentionParams params(op);
  op.variant(name)
      .forward([=](const Call& call) { forward(params(call), call.stream()); })
      .backward([=](const Call& call) { backward(params(call), call.stream()); })
      .saved([=](const Call&) { return sizeof(float) * params.heads * params.queries; })
      .layouts({Layout::padded, Layout::transposed, Layout::spaced})
      .deterministic()
      .supports([](const Call&) {
        return has_bf16_tensor_cores() ? std::nullopt : std::optional<std::string>("it needs compute capability 8.0");
      });
}
#endif

#include "assay/eigen.hpp"
#include "assay/kernels/binary.hpp"
#include "harness/ops/binary/peers.hpp"
#include "harness/ops/library.hpp"
#include "reference/binary.hpp"

namespace assay::ops {
namespace {

using kernels::BinaryPath;
using kernels::packed_words;
using reference::word_bits;

Eigen::Map<reference::PackedRows> as_words(const Tensor& bits) {
  return {bits.data<std::uint32_t>(), bits.dim(0), bits.dim(1)};
}

TensorRef bits_input(OpBuilder& op, const std::string& name, Size rows, std::int64_t k) {
  const std::int64_t words = packed_words(k);
  if (const auto given = op.given(name); given && given->size() == 2) {
    op.require(given->back() == words, "k",
               "doesn't fit the packed width: " + std::to_string(k) + " bits take " + std::to_string(words) +
                   " words, but the rows of " + name + " have " + std::to_string(given->back()));
  }
  const TensorRef bits = op.input(name, {rows, words}, DType::u32);
  if (k % word_bits == 0) return bits;
  const std::uint32_t padding = ~0U << k % word_bits;
  bits.fill([=](const Call&, const Tensor& values, Random& random) {
    std::generate_n(values.data<std::uint32_t>(), values.size(), [&] { return random.integer(0, UINT32_MAX); });
    for (std::uint32_t& last : as_words(values).col(words - 1)) last &= ~padding;
  });
  return bits.validate([=](const Call& call) -> std::optional<BadValue> {
    for (std::int64_t i = words - 1; i < call[bits].size(); i += words) {
      if ((call[bits].data<std::uint32_t>()[i] & padding) != 0)
        return BadValue{i, "the bits from k = " + std::to_string(k) + " on must be 0"};
    }
    return std::nullopt;
  });
}

void declare_work(OpBuilder& op, double products, const std::vector<TensorRef>& tensors,
                  const std::vector<DType>& types) {
  double bytes = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i)
    bytes += static_cast<double>(element_count(tensors[i].shape()) * size_of(types[i]));
  op.work([=](const Call&) { return Work{bytes, 2 * products, Work::Unit::binary}; });
}

/// `tuned` takes the best path, and the others each force one.
template <class Args, class Arguments>
void declare_paths(OpBuilder& op, std::int64_t k,
                   kernels::Status (*function)(const Args&, kernels::Workspace, kernels::Stream),
                   std::size_t (*workspace_bytes)(const Args&), Arguments arguments) {
  for (const auto& [name, forced] : {std::pair{"tuned", BinaryPath::automatic},
                                     {"wgmma", BinaryPath::wgmma},
                                     {"mma", BinaryPath::mma},
                                     {"simple", BinaryPath::cuda_cores}}) {
    const BinaryPath path = forced;
    const auto args = [=](const Call& call) { return arguments(call, path); };
    op.variant(name)
        .forward(library_call(function, args))
        .workspace(library_bytes(workspace_bytes, args))
        .deterministic()
        .supports([=, runs = ASSAY_KERNEL(binary_path_runs)](const Call&) {
          return runs(path, k) ? std::nullopt : std::optional<std::string>("this GPU can't take that path for this k");
        });
  }
}

void declare_peer(OpBuilder& op, const char* name, [[maybe_unused]] CublasType type, [[maybe_unused]] std::int64_t k,
                  [[maybe_unused]] bool packed) {
  const VariantRef variant =
      op.variant(name).forward([](const Call&) { throw std::logic_error("this build has no CUDA"); });
#if ASSAY_HAS_CUDA
  declare_cublas_peer(variant, type, k, packed);
#endif
  static_cast<void>(variant);
}

/// What `binary_gemm` and `binary_gemm_sign` share.
struct PackedOperands {
  Size m, n, k;
  TensorRef a, b;

  explicit PackedOperands(OpBuilder& op)
      : m(op.size("m", 200)),
        n(op.size("n", 300)),
        k(op.size("k", example_k(op))),
        a(bits_input(op, "a_bits", m, k)),
        b(bits_input(op, "b_bits", n, k)) {}

  /// Given rows, with no k beside them, are taken to be full.
  static std::int64_t example_k(const OpBuilder& op) {
    const std::optional<Shape> given = op.given("a_bits") ? op.given("a_bits") : op.given("b_bits");
    return given && given->size() == 2 ? word_bits * given->back() : 1024;
  }

  [[nodiscard]] double products() const {
    return static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  }

  [[nodiscard]] kernels::BinaryGemmArgs arguments(const Call& call, BinaryPath path) const {
    return {.m = m,
            .n = n,
            .k = k,
            .words = packed_words(k),
            .path = path,
            .a_bits = call[a].data<std::uint32_t>(),
            .b_bits = call[b].data<std::uint32_t>()};
  }
};

ASSAY_OP("sign_pack", [](OpBuilder& op) {
  op.summary("Signs as bits, packed along either axis");
  op.allow_nan();
  const Dims dims = op.shape("shape", {100, 300});
  const std::int64_t axis = op.integer("axis", 1);
  const Shape shape = dims.shape();
  op.require(shape.size() == 2, "shape", "must have two axes");
  op.require(axis >= -2 && axis <= 1, "axis", "must be 0 or 1");
  const std::size_t along = axis & 1;
  const auto x = op.input("x", dims).allow_infinity(INFINITY).allow_infinity(-INFINITY);
  const auto bits = op.output("bits", {shape[1 - along], packed_words(shape[along])}, DType::u32);
  if (along == 1) op.independent_rows({x, bits});
  op.reference([=](const Call& call) {
    if (along == 1) reference::pack_rows(as_rows(call[x]) >= 0, as_words(call[bits]));
    if (along == 0) reference::pack_rows(as_rows(call[x]).transpose() >= 0, as_words(call[bits]));
  });
  op.variant("tuned").deterministic().forward(library_call(ASSAY_KERNEL(sign_pack), [=](const Call& call) {
    return kernels::SignPackArgs{.type = float_type(call[x].dtype()),
                                 .rows = shape[0],
                                 .columns = shape[1],
                                 .axis = static_cast<int>(axis),
                                 .x = call[x].data(),
                                 .bits = call[bits].data<std::uint32_t>()};
  }));
});

ASSAY_OP("binary_gemm", [](OpBuilder& op) {
  op.summary("The product of two packed sign matrices");
  op.allow_nan();
  op.dtypes({DType::f32});
  const PackedOperands in(op);
  const auto c = op.output("c", {in.m, in.n}).scale(Scale::exact);
  op.independent_rows({in.a, c});
  op.reference([=](const Call& call) {
    reference::binary_gemm(as_words(call[in.a]), as_words(call[in.b]), in.k, as_rows(call[c]));
  });
  declare_work(op, in.products(), {in.a, in.b, c}, {DType::u32, DType::u32, DType::f32});
  declare_paths(op, in.k, ASSAY_KERNEL(binary_gemm), ASSAY_KERNEL(binary_gemm_workspace_bytes),
                [=](const Call& call, BinaryPath path) {
                  kernels::BinaryGemmArgs args = in.arguments(call, path);
                  args.c = call[c].data<float>();
                  return args;
                });
  declare_peer(op, "cublas_fp8", CublasType::fp8, in.k, true);
  declare_peer(op, "cublas_int8", CublasType::int8, in.k, true);
});

ASSAY_OP("binary_gemm_sign", [](OpBuilder& op) {
  op.summary("A binary product against thresholds, packed for the next layer");
  op.allow_nan();
  const PackedOperands in(op);
  const double spread = std::round(std::sqrt(static_cast<double>(in.k)));  // Whole, so that tied data meets the results
  const auto threshold =
      op.input("threshold", {in.n}).normal(0, spread).allow_infinity(INFINITY).allow_infinity(-INFINITY);
  const auto bits = op.output("bits", {in.m, packed_words(in.n)}, DType::u32);
  op.independent_rows({in.a, bits});
  op.reference([=](const Call& call) {
    Rows c(call[in.a].dim(0), static_cast<std::int64_t>(in.n));
    reference::binary_gemm(as_words(call[in.a]), as_words(call[in.b]), in.k, c);
    reference::pack_rows(c >= as_row(call[threshold]).replicate(c.rows(), 1), as_words(call[bits]));
  });
  declare_work(op, in.products(), {in.a, in.b, threshold, bits}, {DType::u32, DType::u32, op.dtype(), DType::u32});
  declare_paths(op, in.k, ASSAY_KERNEL(binary_gemm_sign), ASSAY_KERNEL(binary_gemm_workspace_bytes),
                [=](const Call& call, BinaryPath path) {
                  kernels::BinaryGemmArgs args = in.arguments(call, path);
                  args.threshold_type = float_type(call[threshold].dtype());
                  args.threshold = call[threshold].data();
                  args.bits = call[bits].data<std::uint32_t>();
                  return args;
                });
});

ASSAY_OP("xnor_matmul", [](OpBuilder& op) {
  op.summary("sign(a) sign(b), from floats");
  op.allow_nan();
  const Size m = op.size("m", 200);
  const Size n = op.size("n", 300);
  const Size k = op.size("k", 1000);
  const auto a = op.input("a", {m, k}).allow_infinity(INFINITY).allow_infinity(-INFINITY);
  const auto b = op.input("b", {k, n});
  const auto c = op.output("c", {m, n}, DType::f32).scale(Scale::exact);
  op.independent_rows({a, c});
  op.reference([=](const Call& call) { reference::xnor_matmul(as_rows(call[a]), as_rows(call[b]), as_rows(call[c])); });
  declare_work(op, static_cast<double>(element_count(c.shape())) * static_cast<double>(k), {a, b, c},
               {op.dtype(), op.dtype(), DType::f32});
  declare_paths(op, k, ASSAY_KERNEL(xnor_matmul), ASSAY_KERNEL(xnor_matmul_workspace_bytes),
                [=](const Call& call, BinaryPath path) {
                  return kernels::XnorMatmulArgs{
                      float_type(call[a].dtype()), m, n, k, path, call[a].data(), call[b].data(),
                      call[c].data<float>()};
                });
  declare_peer(op, "cublas_f32", CublasType::f32, k, false);
});

}  // namespace
}  // namespace assay::ops

// The public calls: argument checks and the choice of path.

#include "assay/kernels/binary.hpp"
#include "kernels/binary/product.cuh"

namespace assay::kernels {
namespace {

using namespace binary;

constexpr std::int64_t size_limit =
    (std::int64_t{1} << 30) - 1024;  // Sums of two sizes, rounded up to tiles, fit an int

const char* size_fault(std::int64_t m, std::int64_t n, std::int64_t k) {
  if (m < 0 || m > size_limit) return "m must be from 0 to 2^30 - 1024";
  if (n < 0 || n > size_limit) return "n must be from 0 to 2^30 - 1024";
  if (k < 0 || k > size_limit) return "k must be from 0 to 2^30 - 1024";
  return m * n > std::int64_t{1} << 40 ? "m n must be at most 2^40" : nullptr;
}

bool may_take_wgmma(BinaryPath path, std::int64_t m, std::int64_t n, std::int64_t k) {
  const bool wanted =
      path == BinaryPath::wgmma || (path == BinaryPath::automatic && m > thin_rows && !is_small(m, n, k));
  return wanted && k > 0 && packed_words(k) <= max_wgmma_words;
}

void reserve_for_product(Arena& arena, BinaryPath path, std::int64_t m, std::int64_t n, std::int64_t k) {
  if (may_take_wgmma(path, m, n, k)) WgmmaScratch(arena, m + n, static_cast<int>(packed_words(k)));
}

void multiply(const Product& product, BinaryPath path, Arena& arena, Launcher& launcher) {
  if (may_take_wgmma(path, product.m, product.n, product.k) && binary_path_runs(BinaryPath::wgmma, product.k)) {
    multiply_by_wgmma(product, WgmmaScratch(arena, product.m + product.n, product.words), launcher);
  } else if (path != BinaryPath::cuda_cores && binary_path_runs(BinaryPath::mma, product.k)) {
    multiply_by_mma(product, launcher);
  } else {
    multiply_on_cuda_cores(product, launcher);
  }
}

/// `enqueue` runs only if the call is sound and has something to do.
template <class Args, class Enqueue>
Status checked(const char* call, const Args& args, const char* fault, Stream stream, Enqueue enqueue) {
  if (fault) return {Status::Code::invalid_argument, call, fault};
  if (args.m == 0 || args.n == 0) return {};
  if (!binary_path_runs(args.path, args.k))
    return {Status::Code::unavailable, call, "this device can't take that path for this k"};
  Launcher launcher(call, stream);
  enqueue(launcher);
  return launcher.status();
}

const char* gemm_fault(const BinaryGemmArgs& args, bool signs, Workspace workspace) {
  if (const char* fault = size_fault(args.m, args.n, args.k)) return fault;
  if (args.words != packed_words(args.k)) return "k doesn't fit the packed width: words must be packed_words(k)";
  if (args.m == 0 || args.n == 0) return nullptr;
  if (!args.a_bits && args.k > 0) return "a_bits is null";
  if (!args.b_bits && args.k > 0) return "b_bits is null";
  if (!signs && !args.c) return "c is null";
  if (signs && !args.threshold) return "threshold is null";
  if (signs && !args.bits) return "bits is null";
  return holds(workspace, binary_gemm_workspace_bytes(args))
             ? nullptr
             : "workspace must hold binary_gemm_workspace_bytes(), aligned to 16";
}

const char* matmul_fault(const XnorMatmulArgs& args, Workspace workspace) {
  if (const char* fault = size_fault(args.m, args.n, args.k)) return fault;
  if (args.m == 0 || args.n == 0) return nullptr;
  if (!args.a && args.k > 0) return "a is null";
  if (!args.b && args.k > 0) return "b is null";
  if (!args.c) return "c is null";
  return holds(workspace, xnor_matmul_workspace_bytes(args))
             ? nullptr
             : "workspace must hold xnor_matmul_workspace_bytes(), aligned to 16";
}

const char* pack_fault(const SignPackArgs& args) {
  if (args.rows < 0) return "rows is negative";
  if (args.columns < 0) return "columns is negative";
  if (static_cast<double>(args.rows) * args.columns > 0x1p40) return "x must have at most 2^40 elements";
  if (args.axis < -2 || args.axis > 1) return "axis must be 0 or 1";
  if (args.rows == 0 || args.columns == 0) return nullptr;
  if (!args.x) return "x is null";
  return args.bits ? nullptr : "bits is null";
}

template <class Args>
Product product_of(const Args& args, const Word* a, const Word* b) {
  const auto k = static_cast<int>(args.k);
  return {.m = static_cast<int>(args.m),
          .n = static_cast<int>(args.n),
          .k = k,
          .words = ceil_div(k, word_bits),
          .a = a,
          .b = b,
          .c = args.c,
          .threshold_type = {},
          .threshold = nullptr,
          .bits = nullptr};
}

Status gemm(const char* call, const BinaryGemmArgs& args, bool signs, Workspace workspace, Stream stream) {
  return checked(call, args, gemm_fault(args, signs, workspace), stream, [&](Launcher& launcher) {
    Product product = product_of(args, args.a_bits, args.b_bits);
    product.threshold_type = args.threshold_type;
    product.threshold = args.threshold;
    product.bits = signs ? args.bits : nullptr;
    Arena arena(workspace.data);
    multiply(product, args.path, arena, launcher);
  });
}

}  // namespace

bool binary_path_runs(BinaryPath path, std::int64_t k) {
  if (path == BinaryPath::wgmma)
    return may_take_wgmma(path, 0, 0, k) && compute_capability() == 90 && shared_memory_limit() >= wgmma_shared_bytes;
  return path != BinaryPath::mma || (compute_capability() >= 75 && compute_capability() <= 90);
}

Status sign_pack(const SignPackArgs& args, Workspace /*workspace*/, Stream stream) {
  if (const char* fault = pack_fault(args)) return {Status::Code::invalid_argument, "sign_pack", fault};
  Launcher launcher("sign_pack", stream);
  (args.axis % 2 == 0 ? pack_columns : pack_rows)(args.type, args.x, args.rows, args.columns, args.bits, launcher);
  return launcher.status();
}

std::size_t binary_gemm_workspace_bytes(const BinaryGemmArgs& args) {
  Arena arena;
  if (!size_fault(args.m, args.n, args.k)) reserve_for_product(arena, args.path, args.m, args.n, args.k);
  return arena.used();
}

Status binary_gemm(const BinaryGemmArgs& args, Workspace workspace, Stream stream) {
  return gemm("binary_gemm", args, false, workspace, stream);
}

Status binary_gemm_sign(const BinaryGemmArgs& args, Workspace workspace, Stream stream) {
  return gemm("binary_gemm_sign", args, true, workspace, stream);
}

std::size_t xnor_matmul_workspace_bytes(const XnorMatmulArgs& args) {
  if (size_fault(args.m, args.n, args.k)) return 0;
  Arena arena;
  arena.take<Word>(args.m * packed_words(args.k));
  arena.take<Word>(args.n * packed_words(args.k));
  reserve_for_product(arena, args.path, args.m, args.n, args.k);
  return arena.used();
}

Status xnor_matmul(const XnorMatmulArgs& args, Workspace workspace, Stream stream) {
  return checked("xnor_matmul", args, matmul_fault(args, workspace), stream, [&](Launcher& launcher) {
    Arena arena(workspace.data);
    Word* a = arena.take<Word>(args.m * packed_words(args.k));
    Word* b = arena.take<Word>(args.n * packed_words(args.k));
    pack_rows(args.type, args.a, args.m, args.k, a, launcher);
    pack_columns(args.type, args.b, args.k, args.n, b, launcher);
    multiply(product_of(args, a, b), args.path, arena, launcher);
  });
}

}  // namespace assay::kernels

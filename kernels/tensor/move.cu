#include <algorithm>
#include <numeric>

#include "assay/kernels/move.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/tensor/mover.cuh"
#include "kernels/tensor/transpose.cuh"

namespace assay::kernels {
namespace {

struct Strides {
  std::int64_t row, part;
};

/// [rows,parts] runs of one length, with strides on each side. They are taken in bands of 2^band_bits rows, part by
/// part.
template <class T>
struct StridedRoute {
  const T* source;
  T* target;
  Strides from, to;
  std::int64_t rows, length;
  int band_bits;
  Divisor parts, run_slots;

  __device__ Slot<T> find(std::int64_t slot) const {
    const auto [run, in_run] = run_slots.divide(slot);
    const auto [band, part] = parts.divide(run >> band_bits);
    const std::int64_t row = band << band_bits | (run & ((1 << band_bits) - 1));
    return {source + row * from.row + part * from.part, target + row * to.row + part * to.part, row < rows ? length : 0,
            in_run};
  }
};

struct StridedCopy {
  const void* source;
  Strides from;
  void* target;
  Strides to;
  std::int64_t rows, parts, length;

  Status run(const char* call, FloatType type, Stream stream) const {
    Launcher launcher(call, stream);
    with_bits_type(type, [&](auto zero) {
      using T = decltype(zero);
      T* start = static_cast<T*>(target);
      const std::int64_t slots = slots_in_run(start, length, std::gcd(to.row, to.part));
      // Scattered writes cost more than scattered reads, so short runs are grouped to lie together in the target.
      const bool rows_adjoin = to.row == length && slots > 0;
      const int band = rows_adjoin ? power_of_two_for(std::min(rows, 256 / slots), 64) : 1;
      move_slots<T>(launcher,
                    StridedRoute<T>{.source = static_cast<const T*>(source),
                                    .target = start,
                                    .from = from,
                                    .to = to,
                                    .rows = rows,
                                    .length = length,
                                    .band_bits = __builtin_ctz(band),
                                    .parts = parts,
                                    .run_slots = slots},
                    ceil_div(rows, band) * band * parts * slots);
    });
    return launcher.status();
  }
};

template <class Args>
Status split_or_merge(const char* call, const Args& args, bool splits, Stream stream) {
  const AxisView view(args.shape, args.axis);
  const char* cause = view.objection;
  if (cause == nullptr && (args.parts < 1 || view.length % args.parts != 0)) cause = "parts must divide the axis";
  if (cause == nullptr && view.count() > 0 && (!args.x || !args.y)) cause = args.x ? "y is null" : "x is null";
  if (cause != nullptr) return {Status::Code::invalid_argument, call, cause};
  const std::int64_t length = view.length / args.parts * view.inner;
  if (length == 1) {
    Launcher launcher(call, stream);
    queue_transpose(launcher, args.type, args.x, args.y, 1, splits ? view.outer : args.parts,
                    splits ? args.parts : view.outer);
    return launcher.status();
  }
  const Strides whole{view.length * view.inner, length};
  const Strides pieces{length, view.outer * length};
  return StridedCopy{.source = args.x,
                     .from = splits ? whole : pieces,
                     .target = args.y,
                     .to = splits ? pieces : whole,
                     .rows = view.outer,
                     .parts = args.parts,
                     .length = length}
      .run(call, args.type, stream);
}

/// As many pieces as fit in a kernel's parameters.
template <class T>
struct ConcatRoute {
  static constexpr int max_pieces = 128;

  T* target;
  std::int64_t target_pitch;
  Divisor row_slots;
  int count;
  const T* sources[max_pieces];
  std::int64_t first_slots[max_pieces];
  std::int64_t first_columns[max_pieces + 1];

  __device__ Slot<T> find(std::int64_t slot) const {
    const auto [row, in_row] = row_slots.divide(slot);
    int piece = 0;
    for (int among = count; among > 1; among -= among / 2) {
      if (first_slots[piece + among / 2] <= in_row) piece += among / 2;
    }
    const std::int64_t length = first_columns[piece + 1] - first_columns[piece];
    return {sources[piece] + row * length, target + row * target_pitch + first_columns[piece], length,
            in_row - first_slots[piece]};
  }
};

template <class T>
void queue_concat(Launcher& launcher, const ConcatArgs& args, const AxisView& view) {
  ConcatRoute<T> route{};
  route.target = static_cast<T*>(args.y);
  route.target_pitch = view.length * view.inner;
  std::int64_t column = 0;
  for (std::int64_t first = 0; first < args.count; first += route.max_pieces) {
    route.count = static_cast<int>(std::min<std::int64_t>(args.count - first, route.max_pieces));
    std::int64_t slots = 0;
    for (int i = 0; i < route.count; ++i) {
      const std::int64_t length = args.pieces[first + i].length * view.inner;
      route.sources[i] = static_cast<const T*>(args.pieces[first + i].x);
      route.first_slots[i] = slots;
      route.first_columns[i] = column;
      slots += slots_in_run(route.target + column, length, route.target_pitch);
      column += length;
    }
    route.first_columns[route.count] = column;
    route.row_slots = slots;
    move_slots<T>(launcher, route, view.outer * slots);
  }
}

}  // namespace

Status copy_blocks(const CopyBlocksArgs& args, Workspace, Stream stream) {
  for (const std::int64_t blocks : {args.count, args.source_blocks, args.target_blocks}) {
    ASSAY_REQUIRE(addressable({blocks, args.length}), "a size is negative or too large");
  }
  ASSAY_REQUIRE_TENSOR(source, args.source_blocks * args.length);
  ASSAY_REQUIRE_TENSOR(target, args.target_blocks * args.length);
  ASSAY_REQUIRE_TENSOR(target_index, args.count);
  Launcher launcher(__func__, stream);
  with_bits_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    IndexedRoute<T>{.source = static_cast<const T*>(args.source),
                    .target = static_cast<T*>(args.target),
                    .source_index = args.source_index,
                    .target_index = args.target_index,
                    .source_rows = args.source_blocks,
                    .target_rows = args.target_blocks,
                    .length = args.length,
                    .zeros_for_missing = false,
                    .runs = args.count}
        .move(launcher);
  });
  return launcher.status();
}

Status copy_strided(const CopyStridedArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE(args.source_stride >= args.cols, "source_stride is less than cols");
  ASSAY_REQUIRE(args.target_stride >= args.cols, "target_stride is less than cols");
  ASSAY_REQUIRE(args.cols >= 0 && addressable({args.rows, std::max(args.source_stride, args.target_stride)}),
                "a size is negative or too large");
  ASSAY_REQUIRE_TENSORS(args.rows * args.cols, source, target);
  return StridedCopy{.source = args.source,
                     .from = {args.source_stride, 0},
                     .target = args.target,
                     .to = {args.target_stride, 0},
                     .rows = args.rows,
                     .parts = 1,
                     .length = args.cols}
      .run(__func__, args.type, stream);
}

Status split(const SplitArgs& args, Workspace, Stream stream) { return split_or_merge(__func__, args, true, stream); }
Status merge(const MergeArgs& args, Workspace, Stream stream) { return split_or_merge(__func__, args, false, stream); }

Status concat(const ConcatArgs& args, Workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE(args.count >= 0, "count is negative");
  ASSAY_REQUIRE_TENSOR(pieces, args.count);
  ASSAY_REQUIRE_TENSOR(y, view.count());
  std::int64_t left = view.length;
  for (std::int64_t i = 0; i < args.count && left >= 0; ++i) {
    const ConcatPiece& piece = args.pieces[i];
    ASSAY_REQUIRE(piece.length >= 0, "a piece's length is negative");
    ASSAY_REQUIRE(piece.x != nullptr || piece.length == 0 || view.lines() == 0, "a piece is null");
    left -= piece.length;
  }
  ASSAY_REQUIRE(left == 0, "the pieces' lengths don't add up to the axis");
  Launcher launcher(__func__, stream);
  with_bits_type(args.type, [&](auto zero) { queue_concat<decltype(zero)>(launcher, args, view); });
  return launcher.status();
}

}  // namespace assay::kernels

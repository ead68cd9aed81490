#include <unordered_map>

#include "assay/kernels/move.hpp"
#include "harness/ops/tensor/axes.hpp"
#include "reference/tensor.hpp"

namespace assay::ops {
namespace {

/// The start of a shuffle of 0 to `end`, which remembers only the places that it has disturbed.
void fill_distinct(const Tensor& indices, std::int64_t end, Random& random) {
  std::unordered_map<std::int64_t, std::int64_t> moved;
  const auto at = [&](std::int64_t place) { return moved.contains(place) ? moved[place] : place; };
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    const std::int64_t place = random.integer(i, end - 1);
    indices.set(i, static_cast<double>(at(place)));
    moved[place] = at(i);
  }
}

std::optional<BadValue> find_bad_target(const Tensor& indices, std::int64_t end) {
  std::unordered_map<std::int32_t, std::int64_t> first_use;
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    const std::int32_t index = indices.data<std::int32_t>()[i];
    if (index < 0 || index >= end) return BadValue{i, "must be from 0 to " + std::to_string(end - 1)};
    const auto [earlier, is_new] = first_use.try_emplace(index, i);
    if (!is_new)
      return BadValue{i, "targets must be distinct, and entry " + std::to_string(earlier->second) + " is the same"};
  }
  return std::nullopt;
}

ASSAY_OP("copy_blocks", [](OpBuilder& op) {
  op.summary("target[target_index[i]] = source[source_index[i]], where source_index is 0, 1, 2... if absent");
  op.allow_nan();
  const Dims dims = tensor_shape(op, {50, 300});
  const Shape shape = dims.shape();
  op.require(shape.size() == 2, "shape", "must have two axes");
  const Size targets = op.size("targets", shape[0]);
  const Size count = op.size("count", std::min<std::int64_t>(shape[0], targets));
  const bool indexed = wants_tensor(op, "indexed", "source_index");
  op.require(std::max<std::int64_t>(shape[0], targets) <= INT32_MAX, "shape", "has too many blocks for 32-bit indices");
  op.require(count <= targets || op.given("target_index"), "count", "exceeds the targets, which must be distinct");
  op.require(count <= shape[0] || (indexed && shape[0] > 0), "count", "exceeds the blocks of source");
  const auto source = op.input("source", dims);
  const auto target = op.in_out("target", {targets, shape[1]}).scale(Scale::exact);
  const auto to = op.input("target_index", {count}, DType::i32);
  to.fill([=](const Call&, const Tensor& indices, Random& random) {
      fill_distinct(indices, targets, random);
    }).validate([=](const Call& call) { return find_bad_target(call[to], targets); });
  const auto from = op.input("source_index", {count}, DType::i32).indices(0, shape[0]).optional(indexed);
  op.reference([=](const Call& call) {
    const auto sources = as_rows(call[source]);
    auto blocks = as_rows(call[target]);
    reference::for_each(count, count * shape[1], [&](std::int64_t i) {
      blocks.row(call[to].data<std::int32_t>()[i]) = sources.row(indexed ? call[from].data<std::int32_t>()[i] : i);
    });
  });
  declare_work(op, {2 * bytes_of(op, shape[1]) * static_cast<double>(count)});
  tuned(op, ASSAY_KERNEL(copy_blocks), [=](const Call& call) {
    return kernels::CopyBlocksArgs{.type = float_type(call[source].dtype()),
                                   .count = count,
                                   .source_blocks = shape[0],
                                   .target_blocks = targets,
                                   .length = shape[1],
                                   .source = call[source].data(),
                                   .source_index = call[from].data<std::int32_t>(),
                                   .target_index = call[to].data<std::int32_t>(),
                                   .target = call[target].data()};
  });
});

/// A flat buffer that holds a matrix. One that the config gives may end with the last row.
struct PitchedBuffer {
  std::int64_t stride, length;

  PitchedBuffer(OpBuilder& op, const std::string& name, std::int64_t rows, std::int64_t cols, std::int64_t padding)
      : stride(op.size(name + "_stride", cols + padding)) {
    op.require(stride >= cols, name + "_stride", "must be at least cols");
    op.require(static_cast<double>(rows) * static_cast<double>(stride) <= 0x1p56, "rows", "can't fit in any memory");
    const std::optional<Shape> given = op.given(name);
    length = given && given->size() == 1 ? given->front() : rows * stride;
    op.require(rows == 0 || length >= (rows - 1) * stride + cols, "rows",
               "reach past the end of " + name + ", which has " + std::to_string(length) + " elements");
  }
};

ASSAY_OP("copy_strided", [](OpBuilder& op) {
  op.summary("Copies a matrix between flat buffers with a stride each");
  op.allow_nan();
  const std::int64_t rows = op.size("rows", 50);
  const std::int64_t cols = op.size("cols", 300);
  const PitchedBuffer from(op, "source", rows, cols, 8);
  const PitchedBuffer to(op, "target", rows, cols, 16);
  const auto source = op.input("source", {from.length});
  const auto target = op.in_out("target", {to.length}).scale(Scale::exact);
  op.reference([=](const Call& call) {
    reference::for_each(rows, rows * cols, [&](std::int64_t row) {
      as_row(call[target]).segment(row * to.stride, cols) = as_row(call[source]).segment(row * from.stride, cols);
    });
  });
  declare_work(op, {2 * bytes_of(op, rows * cols)});
  tuned(op, ASSAY_KERNEL(copy_strided), [=](const Call& call) {
    return kernels::CopyStridedArgs{
        float_type(call[source].dtype()), rows, cols, from.stride, to.stride, call[source].data(), call[target].data()};
  });
});

/// Piece `part` of a stack, around an axis of the piece.
reference::Cube<double> stacked_piece(const Tensor& stack, std::int64_t part, int axis) {
  return as_cube(stack.rows(part, 1), axis + 1);
}

ASSAY_OP("split", [](OpBuilder& op) {
  op.summary("Cuts the axis into equal pieces, and stacks them on a new first axis");
  op.allow_nan();
  const auto x = op.input("x", tensor_shape(op, {6, 50, 40}, 1));
  const int axis = axis_param(op, x.shape().size(), -1);
  const std::int64_t parts = op.integer("parts", 2);
  op.require(parts >= 1 && x.shape()[axis] % parts == 0, "parts",
             "must divide the axis's length, " + std::to_string(x.shape()[axis]));
  const std::int64_t length = x.shape()[axis] / parts;
  const auto y = op.output("y", with_new_axis(with_length(x.shape(), axis, length), 0, parts)).scale(Scale::exact);
  op.reference([=](const Call& call) {
    for (std::int64_t i = 0; i < parts && call[x].size() > 0; ++i)
      reference::take_piece(as_cube(call[x], axis), stacked_piece(call[y], i, axis), i * length);
  });
  tuned(op, ASSAY_KERNEL(split), [=](const Call& call) {
    return kernels::SplitArgs{
        float_type(call[x].dtype()), extents_of(call[x]), axis, parts, call[x].data(), call[y].data()};
  });
});

ASSAY_OP("merge", [](OpBuilder& op) {
  op.summary("The inverse of split, where the axis is y's");
  op.allow_nan();
  const auto x = op.input("x", op.shape("shape", {6, 50, 40}));
  op.require(x.shape().size() >= 2 && x.shape().size() <= 9, "shape", "must have the parts and 1 to 8 more axes");
  const std::int64_t parts = x.shape()[0];
  const Shape piece = without_axis(x.shape(), 0);
  const int axis = axis_param(op, piece.size(), -1);
  const auto y = op.output("y", with_length(piece, axis, parts * piece[axis])).scale(Scale::exact);
  op.reference([=](const Call& call) {
    for (std::int64_t i = 0; i < parts && call[x].size() > 0; ++i)
      reference::put_piece(as_cube(call[y], axis), stacked_piece(call[x], i, axis), i * piece[axis]);
  });
  tuned(op, ASSAY_KERNEL(merge), [=](const Call& call) {
    return kernels::MergeArgs{.type = float_type(call[x].dtype()),
                              .shape = extents_of(call[y]),
                              .axis = axis,
                              .parts = std::max<std::int64_t>(parts, 1),
                              .x = call[x].data(),
                              .y = call[y].data()};
  });
});

std::vector<TensorRef> concat_inputs(OpBuilder& op, const Dims& first, int axis) {
  constexpr std::int64_t max_parts = 4096;
  const auto name = [](std::int64_t part) { return "x" + std::to_string(part); };
  std::int64_t given_parts = 0;
  while (op.given(name(given_parts))) ++given_parts;
  const std::int64_t parts = op.integer("parts", given_parts > 0 ? given_parts : 3);
  op.require(parts >= 1 && parts <= max_parts, "parts", "must be from 1 to " + std::to_string(max_parts));
  const bool ragged = op.choice("lengths", {"equal", "ragged"}) == "ragged";
  const Shape shape = first.shape();
  std::vector<TensorRef> pieces{op.input(name(0), first)};
  Random random(0);
  for (std::int64_t part = 1; part < parts; ++part) {
    const std::optional<Shape> given = op.given(name(part));
    std::int64_t length = ragged ? random.integer(0, 2 * shape[axis]) : shape[axis];
    if (given && given->size() == shape.size()) length = (*given)[axis];
    pieces.push_back(op.input(name(part), with_length(shape, axis, length)));
  }
  return pieces;
}

ASSAY_OP("concat", [](OpBuilder& op) {
  op.summary("Joins x0, x1... along the axis, where their lengths may differ");
  op.allow_nan();
  const Dims first = tensor_shape(op, {6, 50, 40}, 1);
  const int axis = axis_param(op, first.shape().size(), -1);
  const std::vector<TensorRef> pieces = concat_inputs(op, first, axis);
  std::int64_t length = 0;
  for (const TensorRef& piece : pieces) length = std::min(length + piece.shape()[axis], std::int64_t{1} << 57);
  const auto y = op.output("y", with_length(first.shape(), axis, length)).scale(Scale::exact);
  if (axis > 0) {
    op.independent_rows(pieces);
    op.independent_rows({y});
  }
  op.reference([=](const Call& call) {
    for (std::int64_t start = 0; const TensorRef& piece : pieces) {
      reference::put_piece(as_cube(call[y], axis), as_cube(call[piece], axis), start);
      start += call[piece].dim(axis);
    }
  });
  op.variant("tuned").deterministic().forward([=, concat = ASSAY_KERNEL(concat)](const Call& call) {
    std::vector<kernels::ConcatPiece> list;
    list.reserve(pieces.size());
    for (const TensorRef& piece : pieces) list.push_back({call[piece].data(), call[piece].dim(axis)});
    throw_unless_ok(concat({.type = float_type(call[y].dtype()),
                            .shape = extents_of(call[y]),
                            .axis = axis,
                            .pieces = list.data(),
                            .count = std::ssize(list),
                            .y = call[y].data()},
                           {}, call.stream()));
  });
});

ASSAY_OP("unsqueeze", [](OpBuilder& op) {
  op.summary("Repeats x along a new axis");
  op.allow_nan();
  const auto x = op.input("x", tensor_shape(op, {50, 40}));
  op.require(x.shape().size() < kernels::Extents::max_axes, "shape", "must leave room for one more axis among 8");
  const int axis = axis_param(op, x.shape().size() + 1, 0);
  const auto y = op.output("y", with_new_axis(x.shape(), axis, op.size("size", 6))).scale(Scale::exact);
  if (axis > 0) op.independent_rows({x, y});
  op.reference([=](const Call& call) {
    const auto cube = as_cube(call[y], axis);
    const reference::Cube<double> source{call[x].data<double>(), cube.outer, 1, cube.inner};
    reference::for_each(cube.outer * cube.length, call[y].size(), [&](std::int64_t i) {
      cube.slab(i / cube.length).row(i % cube.length) = source.rows().row(i / cube.length);
    });
  });
  tuned(op, ASSAY_KERNEL(unsqueeze), [=](const Call& call) {
    return kernels::UnsqueezeArgs{.type = float_type(call[x].dtype()),
                                  .shape = extents_of(call[y]),
                                  .axis = axis,
                                  .x = call[x].data(),
                                  .y = call[y].data()};
  });
});

}  // namespace
}  // namespace assay::ops

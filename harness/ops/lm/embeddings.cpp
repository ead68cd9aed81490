#include <set>
#include <span>

#include "assay/kernels/embedding.hpp"
#include "harness/ops/lm/inputs.hpp"
#include "reference/layers.hpp"

namespace assay::ops {
namespace {

/// Each id sums a different number of rows. So its magnitude takes in their square root, and the op declares 1 term.
void set_magnitude_by_id(const Tensor& magnitude, const Tensor& rows, const Tensor& ids, double scale) {
  if (!magnitude) return;
  auto sizes = as_rows(magnitude);
  reference::add_by_id(as_rows(rows), ids.data<std::int32_t>(), sizes, [](double value) { return value * value; });
  std::vector<double> uses(sizes.rows());
  for (const std::int32_t id : std::span(ids.data<std::int32_t>(), ids.size())) {
    if (id >= 0) ++uses[id];
  }
  constexpr double max_uses = 1 << 20;  // Where the bound itself stops growing
  reference::for_each(sizes.rows(), sizes.size(), [&](std::int64_t id) {
    sizes.row(id) = scale * (sizes.row(id) * std::min(uses[id], max_uses)).sqrt();
  });
}

ASSAY_OP("embedding", [](OpBuilder& op) {
  op.summary("The rows of a table, by id");
  op.allow_nan();
  const Size vocab = op.size("vocab", 500);
  const Size dim = op.size("dim", 48);
  const Size batch = op.size("batch", 300);
  op.require(vocab <= INT32_MAX, "vocab", "must be below 2^31");
  const auto table = op.input("table", {vocab, dim});
  const auto ids = id_input(op, "ids", {batch}, vocab);
  const auto y = op.output("y", {batch, dim}).scale(Scale::exact);
  const auto d_table = table.grad().terms(1).scale(Scale::reference);
  op.independent_rows({ids, y});
  op.reference([=](const Call& call) {
    reference::embedding(as_rows(call[table]), call[ids].data<std::int32_t>(), as_rows(call[y]));
  });
  op.backward_reference([=](const Call& call) {
    reference::add_by_id(as_rows(call[y.grad()]), call[ids].data<std::int32_t>(), as_rows(call[d_table]),
                         std::identity());
    set_magnitude_by_id(call.magnitude(d_table), call[y.grad()], call[ids], 1);
  });
  const double row_bytes = bytes_of(op, dim);
  op.work([=](const Call& call) {
    const std::int64_t forward_rows = batch + std::min<std::int64_t>(batch, vocab);
    return Work{row_bytes * static_cast<double>(forward_rows + (call.pass() == Pass::train ? batch + vocab : 0))};
  });
  const auto args = [=](const Call& call) {
    return kernels::EmbeddingArgs{.type = float_type(call[y].dtype()),
                                  .vocab = vocab,
                                  .dim = dim,
                                  .batch = batch,
                                  .ids = call[ids].data<std::int32_t>(),
                                  .table = call[table].data(),
                                  .y = call[y].data(),
                                  .d_y = call[y.grad()].data(),
                                  .d_table = call[d_table].data()};
  };
  tuned(op, ASSAY_KERNEL(embedding), ASSAY_KERNEL(embedding_backward_workspace_bytes), args)
      .backward(library_call(ASSAY_KERNEL(embedding_backward), args));
});

ASSAY_OP("embedding_update", [](OpBuilder& op) {
  op.summary("Once for each id: table[id] -= rate (the sum of its rows of grad + decay table[id])");
  op.allow_nan();
  const auto table = matrix_input(op, "table", {500, 48}, true).terms(4).scale(Scale::reference);
  const std::int64_t vocab = table.shape()[0];
  const std::int64_t dim = table.shape()[1];
  const Size batch = op.size("batch", 300);
  op.require(vocab <= INT32_MAX, "shape", "must have fewer than 2^31 rows");
  const float rate = coefficient(op, "rate", 0.125);
  const float decay = coefficient(op, "decay", 0);
  const auto ids = id_input(op, "ids", {batch}, vocab);
  const auto grad = op.input("grad", {batch, dim});
  op.reference([=](const Call& call) {
    set_magnitude_by_id(call.magnitude(table), call[grad], call[ids], std::abs(rate));
    if (call.magnitude(table)) as_row(call.magnitude(table)) += as_row(call[table]).abs();
    reference::embedding_update<double>(as_rows(call[table]), call[ids].data<std::int32_t>(), as_rows(call[grad]), rate,
                                        decay);
  });
  const double row_bytes = bytes_of(op, dim);
  op.work([=](const Call& call) {
    std::set<std::int32_t> distinct(call[ids].data<std::int32_t>(), call[ids].data<std::int32_t>() + batch);
    distinct.erase(-1);
    return Work{row_bytes * static_cast<double>(batch + 2 * std::ssize(distinct))};
  });
  tuned(op, ASSAY_KERNEL_AND_BYTES(embedding_update), [=](const Call& call) {
    return kernels::EmbeddingUpdateArgs{.type = float_type(call[table].dtype()),
                                        .vocab = vocab,
                                        .dim = dim,
                                        .batch = batch,
                                        .rate = rate,
                                        .decay = decay,
                                        .ids = call[ids].data<std::int32_t>(),
                                        .grad = call[grad].data(),
                                        .table = call[table].data()};
  });
});

}  // namespace
}  // namespace assay::ops

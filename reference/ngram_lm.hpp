#pragma once

// One training step of the feed-forward n-gram language model.

#include <algorithm>
#include <functional>

#include "reference/layers.hpp"

namespace assay::reference {

template <class Scalar>
struct DenseLayer {
  RowsOf<Scalar> weight, bias;

  [[nodiscard]] Matrix<Scalar> forward(const Matrix<Scalar>& x) const {
    Matrix<Scalar> y = product<Scalar>(x, weight.matrix());
    for_each(y.rows(), y.size(), [&](Index i) { y.row(i) += bias.matrix().row(0); });
    return y;
  }

  /// Returns the gradient of x, and then updates the layer.
  Matrix<Scalar> descend(const Matrix<Scalar>& x, const Matrix<Scalar>& d_y, Scalar rate, Scalar decay) {
    Matrix<Scalar> d_x = product(d_y, oriented(weight, true));
    const Matrix<Scalar> d_weight = product(oriented(x, true), d_y);
    for_each(weight.rows(), weight.size(),
             [&](Index i) { weight.row(i) -= rate * (d_weight.row(i).array() + decay * weight.row(i)); });
    bias -= rate * product(oriented(ones<Scalar>(x.rows()), true), d_y).array();
    return d_x;
  }
};

template <class Scalar>
struct NgramStep {
  using Values = Matrix<Scalar>;

  RowsOf<Scalar> table;
  DenseLayer<Scalar> hidden, classes, words;
  std::vector<std::int32_t> class_starts;  ///< Empty for a full softmax
  bool relu;
  Scalar rate, decay;

  /// `kept(i)` is what dropout multiplies the i-th hidden unit of the batch by. Returns the mean loss before the step.
  Scalar run(const std::int32_t* contexts, Index context, const std::vector<std::int32_t>& targets,
             const std::function<Scalar(Index)>& kept) {
    const Index batch = std::ssize(targets);
    Values embedded = Values::Zero(batch, context * table.cols());
    const RowsOf<Scalar> lookups(embedded.data(), batch * context, table.cols());
    embedding(table, contexts, lookups);

    Values units = hidden.forward(embedded);
    Values slopes(units.rows(), units.cols());
    for_each(units.size(), units.size(), [&](Index i) {
      Scalar& unit = units.data()[i];
      unit = relu ? std::max<Scalar>(unit, 0) : std::tanh(unit);
      slopes.data()[i] = kept(i) * (relu ? unit > 0 : 1 - unit * unit);
      unit *= kept(i);
    });

    Scalar loss = 0;
    const Values d_units =
        class_starts.empty() ? words.descend(units, loss_gradient(words.forward(units), {}, targets, loss), rate, decay)
                             : descend_by_class(units, targets, loss);
    embedded = hidden.descend(embedded, d_units.cwiseProduct(slopes), rate, decay);
    embedding_update(table, contexts, RowsOf<Scalar>(embedded.data(), lookups.rows(), lookups.cols()), rate, decay);
    return loss;
  }

 private:
  /// Adds the mean loss to `loss`.
  static Values loss_gradient(Values logits, Segments segments, const std::vector<std::int32_t>& targets,
                              Scalar& loss) {
    const auto counted =
        std::max<Index>(1, std::ranges::count_if(targets, [](std::int32_t target) { return target >= 0; }));
    const std::vector<Scalar> shares(targets.size(), Scalar{1} / counted);
    std::vector<Scalar> losses(targets.size());
    const RowsOf<Scalar> rows(logits.data(), logits.rows(), logits.cols());
    cross_entropy(rows, segments, targets.data(), losses.data(), shares.data(), rows, {nullptr, 0, 0});
    for (Index i = 0; i < logits.rows(); ++i) {
      loss += shares[i] * losses[i];
      if (targets[i] < 0) logits.row(i).setZero();
    }
    return logits;
  }

  Values descend_by_class(const Values& units, const std::vector<std::int32_t>& targets, Scalar& loss) {
    const Index batch = units.rows();
    std::vector<std::int32_t> target_classes(batch, -1);
    std::vector<std::int32_t> segments(2 * batch);
    Index width = 0;
    for (Index i = 0; i < batch; ++i) {
      if (targets[i] < 0) continue;
      const auto end = std::ranges::upper_bound(class_starts, targets[i]);
      target_classes[i] = static_cast<std::int32_t>(end - class_starts.begin() - 1);
      segments[2 * i] = end[-1];
      segments[2 * i + 1] = end[0] - end[-1];
      width = std::max<Index>(width, segments[2 * i + 1]);
    }

    const SegmentProducts layer{{segments.data()}};
    const Values weight = words.weight.matrix();
    const Values always = ones<Scalar>(batch);
    const Values d_logits =
        loss_gradient(layer.outputs(units, weight, width) + layer.outputs<Scalar>(always, words.bias.matrix(), width),
                      layer.segments, targets, loss);
    layer.descend(words.weight, layer.weight_gradient(units, d_logits, weight.cols()), batch, rate, decay);
    layer.descend(words.bias, layer.weight_gradient(always, d_logits, weight.cols()), batch, rate, Scalar{0});
    return layer.input_gradient(d_logits, weight) +
           classes.descend(units, loss_gradient(classes.forward(units), {}, target_classes, loss), rate, decay);
  }
};

}  // namespace assay::reference
